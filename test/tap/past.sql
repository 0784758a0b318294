\i test/fixtures/orders.sql
SELECT no_plan();

-- Version n of each history is recorded on 2020-01-n.
SELECT journal.append_batch('order', 'a', '[{"type": "Placed", "data": {"total": 10}}, {"type": "Noted"},
    {"type": "Paid"}, {"type": "Deleted"}, {"type": "Placed", "data": {"total": 20}}]', meta => '{"by": "ann"}')
  + place('b', 5) + journal.append('order', 'b', 'Paid') + journal.append('order', 'b', 'Expired') AS n \gset
CALL surgery($$ UPDATE order_events SET recorded_at = timestamptz '2019-12-31Z' + version * interval '1 day' $$);

SELECT results_eq($$ SELECT version, type, changed FROM journal.history('order', 'a') $$, $$ VALUES
  (1::bigint, 'Placed', '{"total": 10, "status": "placed", "notes": 0}'::jsonb), (2, 'Noted', '{"notes": 1}'),
  (3, 'Paid', '{"status": "paid"}'), (4, 'Deleted', NULL),
  (5, 'Placed', '{"total": 20, "status": "placed", "notes": 0}') $$, 'history says what each event changed');
SELECT results_eq($$ SELECT recorded_at, meta, data, state FROM journal.history('order', 'a') $$,
  $$ SELECT recorded_at, meta, data, journal.replay('order', 'a', version) FROM journal.load('order', 'a') $$,
  'with the event as load gives it and the row as replay does');
SELECT is(changed, '{}', 'an event may change nothing') FROM journal.history('order', 'b') WHERE version = 3;
SELECT is_empty($$ SELECT * FROM journal.history('order', 'nobody') $$, 'no history');

SELECT is(journal.replay('order', 'a', 0), NULL, 'replay before the first version');
SELECT is(journal.replay('order', 'a', 99)->'version', '5', 'replay past the last version');
SELECT is(journal.replay('order', 'a', as_of => '2019-12-31Z'), NULL, 'replay before the first event');
SELECT is(journal.replay('order', 'a', as_of => '2020-01-03Z')->'version', '3', 'a time includes its own events');
SELECT is(journal.replay('order', 'a', as_of => '2020-01-02 23:59:59.999999Z')->'version', '2', 'and none later');
SELECT is(journal.replay('order', 'a', as_of => '2020-01-04Z'), NULL, 'replay while deleted');
SELECT is(journal.replay('order', 'a', 1, '2020-01-03Z')->'version', '1', 'the earlier of both limits holds');
SELECT is(journal.replay('order', 'a', 3, '2020-01-02Z')->'version', '2', 'either way');
SELECT is(ARRAY(SELECT version FROM journal.load('order', 'a', 1, 3)), '{2,3}', 'load between versions');
SELECT is(ARRAY(SELECT version FROM journal.load('order', 'a', 1, as_of => '2020-01-04Z')), '{2,3,4}', 'load by time');
SELECT is(ARRAY(SELECT version FROM journal.load('order', 'a', 2, max_count => 2)), '{3,4}', 'load a page');
SELECT is_empty($$ SELECT * FROM journal.load('order', 'a', 3, 2) $$, 'load of an empty range');

SELECT bag_eq($$ SELECT * FROM journal.as_of(NULL::orders, '2020-01-02Z') $$,
  $$ VALUES ('a', 10.00, 'placed', 1, NULL::text, 2), ('b', 5.00, 'paid', 0, NULL, 2) $$,
  'as_of gives typed rows, with unmanaged columns NULL');
SELECT is(ARRAY(SELECT id FROM journal.as_of(NULL::orders, '2020-01-04Z')), '{b}', 'without those deleted then');
SELECT is_empty($$ SELECT * FROM journal.as_of(NULL::orders, '-infinity') $$, 'before any event');
SELECT bag_eq($$ SELECT to_json(journal.as_of(NULL::orders, 'infinity'))::jsonb - 'label' $$,
  $$ SELECT to_json(o)::jsonb - 'label' FROM orders o $$, 'at the end it is the table');

ALTER TABLE orders DROP label, ADD extra integer DEFAULT 3;
CALL surgery($$ UPDATE order_events SET meta = '{}' WHERE version = 1 $$);
SELECT bag_eq($$ SELECT * FROM journal.as_of(NULL::orders, '2020-01-03Z') $$,
  $$ VALUES ('a', 10.00, 'paid', 1, 3, NULL::integer), ('b', 5.00, 'paid', 0, 3, NULL) $$,
  'after a dropped column, and with events out of heap order');

CALL surgery($$ UPDATE order_events SET data = '{"total": "x"}' WHERE (entity_id, version) = ('a', 5) $$);
SELECT throws_ok($$ SELECT journal.as_of(NULL::orders, now()) $$, 'JN008', NULL, 'as_of does not skip a failing reducer');
CALL surgery($$ DELETE FROM order_events WHERE (entity_id, version) = ('a', 2) $$);
SELECT throws_ok($$ SELECT journal.as_of(NULL::orders, '2020-01-03Z') $$, 'JN007', NULL, 'nor a hole');
SELECT throws_ok($$ SELECT journal.history('order', 'a') $$, 'JN007', NULL, 'nor does history');
SELECT is(count(*), 2::bigint, 'later damage does not matter') FROM journal.as_of(NULL::orders, '2020-01-01Z');

SELECT throws_ok($$ SELECT journal.as_of(NULL::orders, NULL) $$, 'JN013', NULL, 'a NULL time');
SELECT throws_ok($$ SELECT journal.as_of(NULL::order_events, now()) $$, 'JN014', NULL, 'an events table');
SELECT throws_ok($$ SELECT journal.as_of('orders'::text, now()) $$, 'JN014', NULL, 'a name in place of a type');

CREATE TABLE visits (id integer PRIMARY KEY, at timestamptz, version integer NOT NULL);
SELECT journal.define_entity('visit', 'visits'), journal.define_event('visit', 'Seen',
  on_create => $$ at = (event.data->>'at')::timestamptz $$, on_update => $$ at = at + interval '1 day' $$) \gset
SELECT journal.append_batch('visit', 1, '[{"type": "Seen", "data": {"at": "2020-01-01"}}, {"type": "Seen"}]') \gset
SET TimeZone = 'Asia/Tokyo';
SELECT is(ARRAY(SELECT state->>'at' FROM journal.history('visit', 1)),
  '{2020-01-01T09:00:00+09:00,2020-01-02T09:00:00+09:00}', 'history folds in UTC and shows the caller''s zone');

SELECT * FROM finish();
