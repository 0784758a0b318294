\i test/fixtures/orders.sql
SELECT no_plan();

SELECT is(place('a', 25), 1::bigint, 'a create is version 1');
SELECT is(journal.append('order', 'a', 'Paid', expected_version => 1), 2::bigint, 'an update is version 2');
SELECT results_eq('SELECT total, status, label, version FROM orders',
  $$ VALUES (25.00, 'paid', 'none', 2) $$, 'the row has the reducers'' values and the defaults');
SELECT is(journal.version('order', 'a'), 2::bigint, 'version');
SELECT is(journal.version('order', 'nobody'), 0::bigint, 'version of no history');
SELECT is(journal.lock('order', 'a'), 2::bigint, 'lock returns the version');
SELECT is(journal.lock('order', 'nobody'), 0::bigint, 'lock of no history');
SELECT lives_ok($$ SELECT journal.lock_all('order', '{z,a,a,nobody}') $$, 'lock_all takes repeats and new ids');

-- Batches
SELECT is(journal.append_batch('order', 'a', '[]', expected_version => 99), 2::bigint,
  'an empty batch never conflicts');
SELECT is(journal.write('order', 'a', '[]') - 'row', '{"version": 2, "events": []}', 'an empty write');
CREATE TABLE answer AS SELECT journal.write('order', 'b', '[
  {"type": "Placed", "data": {"total": 1}}, {"type": "Noted"}, {"type": "Deleted"},
  {"type": "Placed", "data": {"total": 2.5}}]', 0, '{"actor": "ann"}') AS json;
SELECT is(json->'row', (SELECT to_jsonb(o) FROM orders o WHERE id = 'b'), 'write returns the stored row') FROM answer;
SELECT is(json->'row'->'notes', '0', 'a create after a delete starts from the defaults') FROM answer;
SELECT is(json->'version', '4', 'and continues the version') FROM answer;
SELECT is(json->'events', (SELECT json_agg(e)::jsonb FROM journal.load('order', 'b') e),
  'write returns the events as load does') FROM answer;
SELECT is(journal.write('order', 'b', '[{"type": "Deleted"}]')->'row', 'null', 'no row after a delete');
SELECT is(journal.replay('order', 'b'), NULL, 'replay of a deleted entity');
SELECT is(journal.replay('order', 'b', 2),
  '{"id": "b", "total": 1.00, "status": "placed", "notes": 1, "version": 2}', 'replay through a version');
SELECT is(place('b'), 6::bigint, 'a later create continues the version');

SELECT place('c');
SELECT journal.append('order', 'c', 'Expired');
SELECT is(place('c'), 3::bigint, 'a conditional delete that held allows a create');
SELECT journal.append_batch('order', 'c', '[{"type": "Paid"}, {"type": "Expired"}]');
SELECT is((SELECT version FROM orders WHERE id = 'c'), 5, 'one that does not hold patches nothing');
CALL surgery($$ DELETE FROM orders WHERE id = 'c' $$);
SELECT throws_ok($$ SELECT place('c') $$, 'JN001', NULL, 'and does not excuse a missing row');

-- Reducers see the row as it was
CREATE TABLE pairs (id integer PRIMARY KEY, a text, b text, list integer[], doc jsonb, version bigint);
SELECT journal.define_entity('pair', 'pairs');
SELECT journal.define_event('pair', 'Set', on_create => $$ (a, b) = ('x', 'y'), list = '{1,2}', doc = '{}' $$,
  on_update => $$ a = b, b = pairs.a, list[2] = version, doc['seen'] = to_jsonb(event.version) -- swap $$);
SELECT journal.append_batch('pair', 7, '[{"type": "Set"}, {"type": "Set"}]');
SELECT results_eq('SELECT a, b, list, doc FROM pairs', $$ VALUES ('y', 'x', '{1,1}'::int[], '{"seen": 2}'::jsonb) $$,
  'assignments are simultaneous, and take subscripts');

-- Ids
SELECT is(journal.version('pair', '007'), 2::bigint, 'an integer id is read through the key''s type');
SELECT is(journal.version('pair', 7.0), 2::bigint, 'also from a numeric');
CREATE TABLE things (id uuid PRIMARY KEY, version integer);
SELECT journal.define_entity('thing', 'things');
SELECT journal.define_event('thing', 'Touched', on_create => '', on_update => '');
SELECT journal.append('thing', 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', 'Touched');
SELECT is(journal.append('thing', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid, 'Touched'), 2::bigint,
  'two spellings of a uuid are one history');
SELECT is(journal.append('log', repeat('é', 512), 'x'), 1::bigint, 'an id of 1,024 bytes');

-- The event
SELECT journal.append_batch('log', 's', '[{"type": "a", "data": [1, 0.10, 1e400]}, {"type": "b: ü"}]');
SELECT journal.append('log', 's', 'c', '9007199254740993');
SELECT results_eq($$ SELECT version, type, left(data::text, 16), meta FROM journal.load('log', 's') $$,
  $$ VALUES (1::bigint, 'a', '[1, 0.10, 100000', '{}'::jsonb), (2, 'b: ü', '{}', '{}'), (3, 'c', '9007199254740993', '{}') $$,
  'a stream keeps any JSON, digit for digit, and makes up no meta');
SELECT results_eq($$ SELECT count(DISTINCT id), count(DISTINCT command_id), bool_and(command_id = correlation_id),
    bool_and(id::text ~ '^.{14}7.{4}[89ab]'), count(cause_seq) FROM journal.load('log', 's') $$,
  $$ VALUES (3::bigint, 2::bigint, true, true, 0::bigint) $$, 'version 7 ids, and one command id per call');
SELECT results_eq($$ SELECT version FROM journal.load('log', 's', 1, max_count => 1) $$, ARRAY[2::bigint], 'a slice');
SELECT results_eq($$ SELECT version FROM journal.load('log', 's', through_version => 1) $$, ARRAY[1::bigint], 'a prefix');
CALL surgery($$ UPDATE log_events SET recorded_at = '2999-01-01' WHERE entity_id = 's' AND version = 3 $$);
SELECT journal.append('log', 's', 'd');
SELECT is((SELECT recorded_at FROM journal.load('log', 's', 3)), '2999-01-01', 'recorded_at never decreases');

-- Meta
BEGIN;
SELECT journal.bind('{"actor": "ann", "via": "web"}', (SELECT min(seq) FROM journal.load('log', 's')));
SELECT journal.append('log', 'm', 'x', meta => '{"via": "api"}');
SAVEPOINT inner_work;
SELECT journal.bind('{"actor": "bob"}');
ROLLBACK TO inner_work;
SELECT is(journal.meta(), '{"actor": "ann", "via": "web"}', 'a rolled-back bind is undone');
SAVEPOINT inner_work;
SELECT journal.bind('{"actor": "bob"}');
RELEASE inner_work;
SELECT is(journal.meta(), '{"actor": "bob"}', 'a released one stays');
COMMIT;
SELECT is(journal.meta(), '{}', 'bind ends with the transaction');
SELECT results_eq($$ SELECT meta, cause_seq, correlation_id FROM journal.load('log', 'm') $$,
  $$ SELECT '{"actor": "ann", "via": "api"}'::jsonb, seq, correlation_id FROM journal.load('log', 's', 0, 1) $$,
  'meta is merged over the bound one, and the cause''s chain is joined');

-- Verify and repair
SELECT place('r', 5);
UPDATE orders SET label = 'mine' WHERE id = 'r';
SELECT ok(ok, 'verify ignores the application''s columns') FROM journal.verify('order', 'r');
CALL surgery($$ UPDATE orders SET total = 6 WHERE id = 'r' $$);
SELECT results_eq($$ SELECT ok, expected->'total', actual->'total' FROM journal.verify('order', 'r') $$,
  $$ VALUES (false, '5'::jsonb, '6'::jsonb) $$, 'verify finds a wrong value');
SELECT is(journal.repair('order', 'r') - '{id,status,notes}'::text[], '{"total": 5, "label": "mine", "version": 1}',
  'repair corrects it, and leaves the application''s column');
SELECT is(journal.repair('order', 'c')->>'version', '5', 'repair restores a missing row');
SELECT journal.append('order', 'r', 'Deleted');
CALL surgery($$ INSERT INTO orders VALUES ('r', 1, 'zombie', 0, NULL, 9) $$);
SELECT is(journal.repair('order', 'r'), NULL, 'repair removes a row over a delete');
SELECT is_empty($$ SELECT FROM orders WHERE id = 'r' $$, 'and it is gone');
SELECT is((SELECT count(*) FROM order_events WHERE entity_id = 'r'), 2::bigint, 'repair writes no event');
SELECT results_eq($$ SELECT * FROM journal.verify('order', 'nobody') $$,
  $$ VALUES (true, NULL::jsonb, NULL::jsonb) $$, 'nothing agrees with nothing');

CREATE TABLE assorted (id uuid PRIMARY KEY, gone text, small integer DEFAULT -2147483648, never timestamptz DEFAULT 'infinity',
  at timestamptz DEFAULT '0044-03-15 12:00:00.5 BC', day date DEFAULT '2020-02-29', odd float8 DEFAULT 'NaN', nothing text,
  plain jsonb DEFAULT '"text"', loose json DEFAULT '[1, {"a": null}]', grid integer[] DEFAULT '{{1},{2}}', version bigint);
ALTER TABLE assorted DROP gone;
SELECT journal.define_entity('assorted', 'assorted'), journal.define_event('assorted', 'Made', on_create => '');
SET TimeZone = 'Asia/Kolkata';
SELECT journal.write('assorted', gen_random_uuid(), '[{"type": "Made", "data": {"a": [1.0]}}]') AS answer \gset
SELECT is(:'answer'::jsonb, jsonb_build_object('version', 1, 'row', to_jsonb(assorted), 'events', json_build_array(event)),
  'write gives its row and events as to_jsonb does')
FROM assorted, journal.load('assorted', assorted.id) event;
RESET TimeZone;

SELECT * FROM finish();
