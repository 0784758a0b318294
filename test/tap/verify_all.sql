\i test/fixtures/orders.sql
SELECT no_plan();

SELECT is_empty($$ SELECT * FROM journal.verify_all('order') $$, 'an empty kind is sound');
CALL journal.repair_all('order') \gset
SELECT is(:repaired + :unrepaired, 0, 'and has nothing to repair');

SELECT count(journal.append_batch('order', id,
  '[{"type": "Placed", "data": {"total": 10}}, {"type": "Noted"}, {"type": "Noted"}, {"type": "Paid"}]'))
FROM unnest('{sound,value,behind,ahead,missing,undead,gone,hole,holes,late,tail,unknown,fails,twice}'::text[]) id \gset
SELECT journal.append('order', 'undead', 'Deleted') + journal.append('order', 'gone', 'Deleted') AS n \gset
UPDATE orders SET label = 'the application''s';
SELECT is_empty($$ SELECT * FROM journal.verify_all('order') $$, 'sound histories give no rows');

CALL surgery($$
  UPDATE orders SET total = 11 WHERE id = 'value';
  UPDATE orders SET version = 2 WHERE id = 'behind';
  UPDATE orders SET version = 9 WHERE id = 'ahead';
  DELETE FROM orders WHERE id = 'missing';
  INSERT INTO orders (id, total, status, version) VALUES ('undead', 1, 'paid', 5), ('old', 1, 'paid', 0), ('', 1, 'paid', 0);
  DELETE FROM order_events WHERE (entity_id, version) IN (('hole', 2), ('holes', 1), ('holes', 3), ('late', 1), ('tail', 4));
  UPDATE order_events SET type = 'Nothing' WHERE (entity_id, version) = ('unknown', 2);
  UPDATE order_events SET data = '{"total": "ten"}' WHERE (entity_id, version) = ('fails', 1);
  UPDATE order_events SET type = 'Placed', data = '{"total": 1}' WHERE (entity_id, version) = ('twice', 3);
  UPDATE order_events SET meta = '{"moved": true}' WHERE (entity_id, version) = ('sound', 1) $$);

CREATE VIEW problems AS SELECT * FROM journal.verify_all('order');
SELECT bag_eq('SELECT entity_id, problem FROM problems', $$ VALUES
  ('value', 'WRONG_VALUE'), ('behind', 'WRONG_VERSION'), ('ahead', 'HISTORY_GAP'), ('missing', 'MISSING_ROW'),
  ('undead', 'ROW_OVER_DELETE'), ('old', 'NO_HISTORY'), ('', 'NO_HISTORY'), ('hole', 'HISTORY_GAP'),
  ('holes', 'NO_HISTORY'), ('holes', 'HISTORY_GAP'), ('late', 'NO_HISTORY'), ('tail', 'HISTORY_GAP'),
  ('unknown', 'REPLAY_FAILED'), ('fails', 'REPLAY_FAILED'), ('twice', 'REPLAY_FAILED') $$,
  'every damage is found, and events out of heap order are none');
SELECT results_eq($$ SELECT expected, actual FROM problems WHERE entity_id = 'value' $$,
  $$ SELECT expected, actual FROM journal.verify('order', 'value') $$, 'a wrong row is shown as verify shows it');
SELECT results_eq($$ SELECT expected, actual FROM problems WHERE entity_id = 'hole' $$,
  $$ VALUES ('{"version": 2}'::jsonb, '{"version": 3}'::jsonb) $$, 'a hole names its versions');
SELECT is(actual, '{"version": 1, "type": "Placed", "error": "invalid input syntax for type numeric: \"ten\""}',
  'a failing reducer names its event and error') FROM problems WHERE entity_id = 'fails';

BEGIN READ ONLY;
SELECT count(*) AS found, pg_current_xact_id_if_assigned() IS NULL AS read_only FROM problems \gset
COMMIT;
SELECT ok(:found = 15 AND :'read_only', 'it writes nothing, also when a reducer fails');

CALL journal.repair_all('order', 2) \gset
SELECT is(ARRAY[:repaired, :unrepaired], '{4,11}', 'repair_all counts what it repaired and what it could not');
SELECT bag_eq(format($$ SELECT jsonb_path_query(%L, '$.repaired[*].entity_id') #>> '{}' $$, :'details'),
  ARRAY['value', 'behind', 'missing', 'undead'], 'and names them');
SELECT is(count(*), 11::bigint, 'the rest is still reported') FROM problems;
SELECT is(label, 'the application''s', 'unmanaged columns are left') FROM orders WHERE id = 'value';

-- Events that no longer fit their schema, in a stream
SELECT journal.define_event('log', 'Line', '{"required": ["text"]}') \gset
SELECT journal.append_batch('log', 'l', '[{"type": "Line", "data": {"text": 1}}, {"type": "Other"},
  {"type": "Line", "data": {"text": "a"}}, {"type": "Other"}, {"type": "Line", "data": {"text": 2}}]') \gset
SELECT is_empty($$ SELECT * FROM journal.verify_all('log') $$, 'a sound stream');
SELECT journal.define_event('log', 'Line', '{"properties": {"text": {"type": "string"}}}', replace => true) \gset
CALL surgery('DELETE FROM log_events WHERE version = 2');
SELECT bag_eq($$ SELECT problem, actual->>'version' AS version, actual->>'path' FROM journal.verify_all('log') $$,
  $$ VALUES ('INVALID_DATA', '1', '$.text'), ('HISTORY_GAP', '3', NULL), ('INVALID_DATA', '5', '$.text') $$,
  'misfits are reported on both sides of a hole');

-- Rows that depend on each other, a uuid key, partitions and the caller's time zone
CREATE TABLE items (
  id uuid PRIMARY KEY, parent uuid REFERENCES items DEFERRABLE INITIALLY DEFERRED, dropped text,
  seen timestamptz, version bigint NOT NULL) PARTITION BY HASH (id);
CREATE TABLE items_0 PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE items_1 PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER 1);
ALTER TABLE items DROP dropped;
SELECT journal.define_entity('item', 'items'), journal.define_event('item', 'Made',
  on_create => $$ parent = (event.data->>'parent')::uuid, seen = (event.data->>'seen')::timestamptz $$) \gset
SELECT count(journal.append('item', md5(n::text)::uuid, 'Made',
  jsonb_build_object('parent', md5(nullif(n + 1, 5)::text), 'seen', '2020-01-01 12:00')))
FROM generate_series(1, 4) n \gset
CALL surgery('DELETE FROM items');
SET TimeZone = 'Asia/Tokyo';
SELECT bag_eq($$ SELECT DISTINCT problem, expected->>'seen' FROM journal.verify_all('item') $$,
  $$ VALUES ('MISSING_ROW', '2020-01-01T21:00:00+09:00') $$, 'times are shown in the caller''s zone');
CALL journal.repair_all('item') \gset
SELECT is(ARRAY[:repaired, :unrepaired], '{4,0}', 'children that come before their parents are repaired');
SELECT is_empty($$ SELECT * FROM journal.verify_all('item') $$, 'and are then sound');

CALL surgery($$ DELETE FROM items; UPDATE item_events SET entity_id = 'nonsense' WHERE data->>'parent' IS NULL $$);
CALL journal.repair_all('item') \gset
SELECT is(ARRAY[:repaired, :unrepaired], '{0,4}', 'a row that a constraint refuses is reported, not raised');
SELECT is(:'details'::jsonb #> '{unrepaired,0}', '{"entity_id": "nonsense", "problem": "ID_MISMATCH"}',
  'so is an id that cannot be a key');
SELECT alike(:'details'::jsonb #>> '{unrepaired,1,error}', '%violates foreign key%', 'with the reason');

-- Roles
CREATE ROLE keeper;
CREATE ROLE ann;
CREATE ROLE stranger;
CREATE TABLE notes (id text PRIMARY KEY, tenant text, words integer, version integer NOT NULL);
CREATE FUNCTION unprivileged(n integer) RETURNS integer LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  IF current_user <> 'keeper' THEN RAISE 'run as %', current_user; END IF;
  RETURN n;
END $$;
ALTER TABLE notes OWNER TO keeper;
SELECT journal.define_entity('note', 'notes'), journal.define_event('note', 'Written', on_create => $$
  tenant = event.meta->>'tenant', words = unprivileged((event.data->>'words')::integer) $$) \gset
SELECT count(journal.append('note', tenant || n, 'Written', '{"words": 1}', meta => jsonb_build_object('tenant', tenant)))
FROM unnest('{ann,bob}'::text[]) tenant, generate_series(1, 3) n \gset
-- The planner calls this for every query of the table, as the role that runs the query.
SET ROLE keeper;
CREATE STATISTICS pg_temp.trap ON (words + unprivileged(1)) FROM notes;
RESET ROLE;
SELECT is_empty($$ SELECT * FROM journal.verify_all('note') $$, 'a superuser''s call runs the owner''s code as the owner');
DROP STATISTICS pg_temp.trap;

CALL surgery($$ UPDATE notes SET words = 7 WHERE id LIKE '%1'; DELETE FROM notes WHERE id LIKE '%2' $$);
ALTER TABLE notes ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY own ON notes USING (tenant = current_user);
ALTER TABLE log_events ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON log_events USING (version > 1);
GRANT ALL ON notes, log_events TO ann;
SELECT is(count(*), 4::bigint, 'a role that no policy binds sees all damage') FROM journal.verify_all('note');
SET ROLE ann;
SELECT bag_eq($$ SELECT entity_id, problem FROM journal.verify_all('note') $$,
  $$ VALUES ('ann1', 'WRONG_VALUE') $$, 'a tenant sees only that of its rows');
SELECT bag_eq($$ SELECT problem, actual->>'version' FROM journal.verify_all('log') $$,
  $$ VALUES ('INVALID_DATA', '5') $$, 'and of its events in a stream');
SELECT bag_eq($$ SELECT id, words FROM journal.as_of(NULL::notes, now()) $$,
  $$ VALUES ('ann1', 1), ('ann3', 1) $$, 'as_of shows a tenant only its rows');
SELECT is_empty($$ SELECT * FROM journal.history('note', 'bob1') $$, 'as does history');
SET ROLE stranger;
SELECT throws_ok($$ SELECT journal.verify_all('note') $$, '42501', NULL, 'verify_all needs SELECT');
SELECT throws_ok($$ SELECT journal.as_of(NULL::notes, now()) $$, '42501', NULL, 'as_of needs SELECT');
SELECT throws_ok($$ SELECT journal.history('note', 'ann1') $$, '42501', NULL, 'history needs SELECT');
SET ROLE keeper;
CALL journal.repair_all('note') \gset
RESET ROLE;
SELECT is(:repaired, 4, 'the owner repairs past forced policies');

SELECT throws_ok($$ SELECT journal.verify_all('nothing') $$, 'JN014', NULL, 'an unknown kind');
SELECT throws_ok($$ SELECT journal.verify_all(NULL) $$, 'JN013', NULL, 'a NULL kind');
SELECT throws_ok($$ CALL journal.repair_all('order', 0) $$, 'JN013', NULL, 'an empty batch');
SELECT throws_ok($$ CALL journal.repair_all('order') $$, '25001', NULL, 'repair_all inside a transaction');
SELECT is_empty('SELECT * FROM journal.progress', 'no progress is left behind');

SELECT * FROM finish();
