-- subscribe, poll, checkpoint and snapshots in one session: results, errors and privileges.
SELECT no_plan();
\i test/fixtures/orders.sql
\i test/fixtures/as_role.sql
CREATE FUNCTION polled(name text, part integer DEFAULT 0, count integer DEFAULT 100) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(seq || type, ' ') FROM journal.poll(name, part, count));

SELECT place('a'), journal.append('log', 'a', 'x'), place('d'), journal.append('order', 'a', 'Paid') \gset
SELECT journal.subscribe('all'), journal.subscribe('orders', '{order}'), journal.subscribe('late', after_seq => 2),
  journal.subscribe('typed', types => '{x,Paid}'), journal.subscribe('split', partitions => 2) \gset
SELECT is(polled('all'), '1Placed 2x 3Placed 4Paid');
SELECT is(polled('all', count => 2), '1Placed 2x', 'poll does not move the cursor');
SELECT is(polled('orders'), '1Placed 3Placed 4Paid');
SELECT is(polled('late'), '3Placed 4Paid');
SELECT is(polled('typed'), '2x 4Paid');
SELECT is(ARRAY[polled('split', 0), polled('split', 1)], '{3Placed,1Placed 2x 4Paid}');
SELECT is(journal.partition_of('123456789', 1000), (x'CBF43926'::bigint % 1000)::integer, 'the hash is CRC-32');
SELECT results_eq($$ SELECT * FROM journal.poll('all') $$, 'SELECT * FROM journal.events ORDER BY seq');

SELECT is(journal.checkpoint('all', 3), 3::bigint);
SELECT is(journal.checkpoint('all', 1), 3::bigint, 'a checkpoint never goes back');
SELECT journal.subscribe('all'), journal.subscribe('typed', types => '{Paid,x,x}') \gset
SELECT is(polled('all'), '4Paid', 'subscribing again changes nothing');
SELECT journal.checkpoint('split', 3, 0) \gset
SELECT results_eq(
  $$ SELECT partition, checkpoint::int, behind::int, lag > '0' FROM journal.subscriptions WHERE name = 'split' $$,
  'VALUES (0, 3, 0, false), (1, 0, 4, true)', 'lag counts only what the partition would be given');

SELECT journal.define_event('log', 'x'), journal.define_event('log', 'y') \gset
SELECT journal.define_upcast('log', 'x', 'y', $$ event.data || '{"new": true}' $$), journal.subscribe('new', types => '{y}') \gset
SELECT results_eq($$ SELECT type, data FROM journal.poll('new') $$, $$ VALUES ('y', '{"new": true}'::jsonb) $$,
  'upcasts apply to events and to the filter');
SELECT is(polled('typed'), '2y 4Paid', 'a subscription to the old type loses no event to an upcast');
SELECT is((SELECT type FROM journal.events WHERE seq = 2), 'x', 'but not to the view');

CREATE FUNCTION entries_polled(name text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  before constant bigint := pg_stat_get_xact_tuples_returned('log_events_pkey'::regclass);
BEGIN
  PERFORM FROM journal.poll(name);
  RETURN pg_stat_get_xact_tuples_returned('log_events_pkey'::regclass) - before;
END $$;
SELECT journal.subscribe('rare', '{log}', '{rare}', after_seq => 4) \gset
SET debug_discard_caches = 0;
SELECT count(journal.append('log', 'b', 'common')) FROM generate_series(1, 1000) \gset
RESET debug_discard_caches;
BEGIN READ ONLY;
SELECT is(polled('rare'), NULL, 'a poll needs no write');
COMMIT;
SELECT is(ARRAY[entries_polled('rare'), entries_polled('rare')], '{1000,0}', 'what was passed is not read again');
SELECT journal.append('log', 'b', 'rare') \gset
SELECT is(ARRAY[polled('rare'), polled('rare')], '{1005rare,1005rare}');
SELECT is((SELECT checkpoint FROM journal.subscriptions WHERE name = 'rare'), 4::bigint);

SELECT is(failure('SELECT journal.' || call)->>'state', state, call) FROM (VALUES
  ($$ subscribe('all', '{log}') $$, 'JN011'), ($$ subscribe('all', partitions => 2) $$, 'JN011'),
  ($$ subscribe('') $$, 'JN011'), ($$ subscribe(repeat('n', 300)) $$, 'JN017'), ($$ subscribe(NULL) $$, 'JN013'),
  ($$ subscribe('s', '{}') $$, 'JN011'), ($$ subscribe('s', '{NULL}') $$, 'JN013'),
  ($$ subscribe('s', '{none}') $$, 'JN014'), ($$ subscribe('s', '{order}', '{Typo}') $$, 'JN011'),
  ($$ subscribe('s', partitions => 0) $$, 'JN013'), ($$ subscribe('s', partitions => 1025) $$, 'JN017'),
  ($$ subscribe('s', after_seq => -1) $$, 'JN013'), ($$ subscribe('s', after_seq => 1006) $$, 'JN013'),
  ($$ poll('s') $$, 'JN014'), ($$ poll('all', 1) $$, 'JN013'), ($$ poll('all', -1) $$, 'JN013'),
  ($$ poll('all', 0, 0) $$, 'JN013'), ($$ poll('all', wait => '-1s') $$, 'JN013'), ($$ poll('all', wait => NULL) $$, 'JN013'),
  ($$ checkpoint('s', 1) $$, 'JN014'), ($$ checkpoint('all', 1006) $$, 'JN013'), ($$ checkpoint('all', NULL) $$, 'JN013'),
  ($$ unsubscribe('s') $$, 'JN014'), ($$ unsubscribe('s', if_exists => true) $$, NULL), ($$ partition_of('a', 0) $$, 'JN013'),
  ($$ save_snapshot('none', 'a', 1, '{}') $$, 'JN014'), ($$ save_snapshot('log', 'a', 2, '{}') $$, 'JN013'),
  ($$ save_snapshot('log', 'a', 0, '{}') $$, 'JN013'), ($$ save_snapshot('log', 'a', 1, NULL) $$, 'JN013'),
  ($$ load_snapshot('log', '') $$, 'JN010')
) AS cases (call, state);

SELECT journal.save_snapshot('log', 'b', 10, '"ten"'), journal.save_snapshot('log', 'b', 5, '"five"'),
  journal.save_snapshot('log', 'b', 3, '"other"', revision => 2), journal.save_snapshot('order', 'a', 2, '"a"'),
  journal.save_snapshot('order', 'd', 1, '"d"') \gset
SELECT is(journal.load_snapshot('log', 'b')::text, '(10,"""ten""")', 'an older snapshot does not replace a newer one');
SELECT is((SELECT version FROM journal.load_snapshot('log', 'b', 2)), 3::bigint, 'revisions are apart');
SELECT is_empty($$ SELECT journal.load_snapshot('log', 'a') $$);

CREATE ROLE stranger;
CREATE ROLE monitor IN ROLE pg_monitor;
CREATE ROLE reader;
CREATE ROLE colleague IN ROLE reader;
CREATE ROLE tenant;
GRANT SELECT ON orders TO reader;
GRANT SELECT, INSERT, UPDATE ON orders, log_events TO tenant;
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
ALTER TABLE log_events ENABLE ROW LEVEL SECURITY;
CREATE POLICY everything ON orders TO reader USING (true);
CREATE POLICY own ON orders TO tenant USING (id = 'd');
CREATE POLICY most ON log_events TO tenant USING (entity_id = 'b' AND version <> 7 AND current_setting('app.open')::boolean);
SET app.open = false;

SET debug_discard_caches = 0;
SELECT is(as_role(role, 'SELECT ' || query), expected, format('%s: %s', role, query))
FROM (VALUES
  ('reader', $$ journal.subscribe('r', '{order,log}') $$, '42501'),
  ('reader', $$ journal.subscribe('r', '{order}') $$, ''),
  ('reader', $$ journal.subscribe('r all') $$, ''),
  ('reader', $$ polled('r all') $$, '1Placed 3Placed 4Paid'),
  ('colleague', $$ journal.checkpoint('r', 1) $$, '1'),
  ('stranger', $$ polled('r') $$, '42501'),
  ('stranger', $$ journal.checkpoint('r', 4) $$, '42501'),
  ('stranger', $$ journal.subscribe('r', '{order}') $$, '42501'),
  ('stranger', $$ journal.subscribe('r all') $$, '42501'),
  ('stranger', $$ journal.unsubscribe('r') $$, '42501'),
  ('stranger', 'count(*) FROM journal.subscriptions', '0'),
  ('reader', 'count(*) FROM journal.subscriptions', '2'),
  ('monitor', $$ (behind, lag) FROM journal.subscriptions WHERE name = 'r' $$, '(1004,)'),
  ('tenant', $$ journal.subscribe('t') $$, ''),
  ('tenant', $$ polled('t') $$, '3Placed'),
  ('tenant', $$ journal.checkpoint('t', 4) $$, '4'),
  ('tenant', $$ polled('t') $$, NULL),
  ('tenant', $$ set_config('app.open', 'true', false) $$, 'true'),
  ('tenant', $$ polled('t', count => 1) $$, '5common'),
  ('stranger', $$ journal.load_snapshot('order', 'a') $$, '42501'),
  ('reader', $$ state FROM journal.load_snapshot('order', 'a') $$, '"a"'),
  ('reader', $$ journal.save_snapshot('order', 'a', 2, '{}') $$, '42501'),
  ('tenant', $$ state FROM journal.load_snapshot('order', 'a') $$, NULL),
  ('tenant', $$ journal.save_snapshot('order', 'a', 2, '{}') $$, 'JN013'),
  ('tenant', $$ journal.save_snapshot('order', 'd', 1, '"mine"') $$, ''),
  ('tenant', $$ state FROM journal.load_snapshot('order', 'd') $$, '"mine"'),
  ('tenant', $$ state FROM journal.load_snapshot('log', 'b') $$, NULL),
  ('tenant', $$ state FROM journal.load_snapshot('log', 'b', 2) $$, '"other"'),
  ('tenant', $$ journal.save_snapshot('log', 'b', 20, '{}') $$, 'JN013')
) AS cases (role, query, expected);
RESET debug_discard_caches;

REVOKE SELECT ON orders FROM reader;
SELECT is(as_role('reader', $$ SELECT polled('r') $$), '42501', 'a named kind is never skipped in silence');
DROP OWNED BY reader;
DROP ROLE reader;
SELECT format('ALTER DATABASE %I OWNER TO stranger', current_database()) \gexec
SELECT is(as_role('stranger', $$ SELECT journal.unsubscribe('r') $$), '', 'the database''s owner clears what a dropped role left');

SELECT journal.drop_stream('log') \gset
DROP TABLE log_events;
SELECT is((SELECT array_agg(DISTINCT kind) FROM journal_private.snapshots), '{order}', 'snapshots go with their events');
SELECT is(polled('rare'), NULL);

SELECT finish();
