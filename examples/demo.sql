-- The story that `make demo` tells. psql shows each statement before its result.
\set ON_ERROR_STOP on
\set ECHO queries
\pset footer off
\pset null ∅

\echo '1. An order is a row in an ordinary table. Each event type says how it changes that row.\n'
CREATE TABLE orders (id text PRIMARY KEY, total numeric(10,2) NOT NULL, status text NOT NULL,
                     version integer NOT NULL DEFAULT 0);
\o /dev/null
SELECT journal.define_entity('order', 'orders');
SELECT journal.define_event('order', 'OrderPlaced',
  on_create => $$ total = (event.data->>'total')::numeric, status = 'placed' $$);
SELECT journal.define_event('order', 'ItemAdded',
  require   => $$ status = 'placed' $$,
  on_update => $$ total = total + (event.data->>'price')::numeric $$);
SELECT journal.define_event('order', 'OrderPaid',
  require   => $$ status = 'placed' $$,
  on_update => $$ status = 'paid' $$);

\echo '\n2. Each write stores the event and the row together. Reading is a plain SELECT.\n'
SELECT journal.append('order', 'o-1', 'OrderPlaced', '{"total": 25}', meta => '{"by": "shop"}');
SELECT journal.append('order', 'o-1', 'ItemAdded', '{"price": 4.50}', expected_version => 1);
\o
SELECT * FROM orders;

\echo '3. A client that saw only version 1 is refused, and so is a write around the journal.\n'
\set ON_ERROR_STOP off
SELECT journal.append('order', 'o-1', 'OrderPaid', expected_version => 1);
\echo
UPDATE orders SET total = 0;
\set ON_ERROR_STOP on

\echo '\n4. The client looks again and pays. The history has every step.\n'
SELECT journal.append('order', 'o-1', 'OrderPaid', expected_version => 2) AS version;
SELECT version, type, data, meta FROM journal.load('order', 'o-1');
SELECT journal.replay('order', 'o-1', through_version => 1) AS as_first_placed;

\echo '5. The table''s owner lifts the guard and damages the row.\n'
BEGIN;
SET LOCAL journal.allow_direct_writes = on;
UPDATE orders SET total = 0;
COMMIT;

\echo '\n6. verify replays the events and finds the difference.\n'
\x on
SELECT * FROM journal.verify('order', 'o-1');
\x off

\echo '7. repair rebuilds the row from them.\n'
SELECT journal.repair('order', 'o-1');
SELECT ok FROM journal.verify('order', 'o-1');
