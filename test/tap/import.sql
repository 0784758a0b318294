\i test/fixtures/orders.sql
SELECT no_plan();
SET timezone = 'UTC';

CREATE TABLE source (
  position integer, kind text, entity_id text, type text, data jsonb DEFAULT '{}',
  version integer, meta jsonb, recorded_at timestamptz, id uuid DEFAULT gen_random_uuid());
INSERT INTO source VALUES
  (70, 'order', 'a', 'Paid', '{}', 3, NULL, '2020-01-03'),
  (10, 'order', 'b', 'Placed', '{"total": 2}', 1, '{"by": "x"}', '2020-01-05'),
  (20, 'log', 'a', 'Anything', '[1e400, 0.10]', 1, NULL, '2020-01-01'),
  (30, 'order', 'a', 'Placed', '{"total": 1}', 1, NULL, '2020-01-02'),
  (40, 'order', 'b', 'Deleted', '{}', 2, NULL, '2020-01-05'),
  (50, 'order', 'a', 'Paid', '{}', 2, NULL, '2020-01-02'),
  (60, 'order', 'b', 'Placed', '{"total": 3}', 3, NULL, '2020-01-06');
CREATE VIEW bare AS SELECT position, kind, entity_id, type, data::text FROM source;
CREATE VIEW stored AS SELECT * FROM order_events UNION ALL SELECT * FROM log_events;

-- The error of an import after a change to the source, which is undone with it.
CREATE FUNCTION after(change text, source text DEFAULT 'source') RETURNS jsonb LANGUAGE sql
RETURN failure(format('%s; SELECT journal.import(%L); SELECT 1 / 0', change, source));

SELECT journal.define_event('log', 'Strict', '{"required": ["x"]}');
SELECT ok(error->>'state' = state AND error->>'message' LIKE '%at position ' || at || ': %'
          AND (state NOT LIKE 'JN%' OR error->'detail'->'position' = to_jsonb(at)), change || ' gives ' || (error->>'message'))
FROM (VALUES
  (50, $$kind = 'nothing'$$, 'JN014'), (50, 'kind = NULL', 'JN013'), (50, 'data = NULL', 'JN013'),
  (50, $$entity_id = ''$$, 'JN010'), (50, $$type = 'Unknown'$$, 'JN004'), (20, $$type = ''$$, 'JN013'),
  (20, $$type = 'Strict', data = '{}'$$, 'JN013'), (50, $$meta = '1'$$, 'JN013'),
  (20, $$data = (repeat('[', 300) || repeat(']', 300))::jsonb$$, 'JN017'),
  (50, 'version = 3', 'JN007'), (50, 'version = 1', 'JN013'), (30, 'version = 0', 'JN013'), (30, 'version = 2', 'JN007'),
  (50, $$recorded_at = '2020-01-01'$$, 'JN013'), (70, $$recorded_at = now() + '2 days'$$, 'JN013'),
  (30, $$recorded_at = '-infinity'$$, 'JN013'),
  (30, $$type = 'Paid'$$, 'JN002'), (50, $$type = 'Placed'$$, 'JN003'),
  (60, $$data = '{"total": 1.234}'$$, 'JN012'), (30, $$data = '{"total": "many"}'$$, '22P02'),
  (60, $$data = '{"total": -1}'$$, '23514')) cases (at, change, state),
  after(format('UPDATE source SET %s WHERE position = %s', change, at)) error;
SELECT is(after('UPDATE source SET position = 40 WHERE position = 50')->>'message',
  'INVALID_DATA: at position 40: two rows have this position', 'positions are unique');
SELECT is(after('UPDATE source SET position = NULL WHERE position = 50')->>'state', 'JN013', 'and not NULL');
SELECT matches(after($$CREATE VIEW v AS SELECT position, kind, entity_id, type, left(data, 2) AS data FROM bare$$, 'v')->>'message',
  '^at position 10: invalid input syntax for type json', 'text that is no JSON');
SELECT is(after('ALTER TABLE source RENAME data TO payload')->'detail'->>'column', 'data', 'a missing column');
SELECT is(after('ALTER TABLE source ALTER recorded_at TYPE timestamp')->'detail'->>'column', 'recorded_at', 'a time with no zone');
SELECT is(after($$SELECT journal.define_meta('{"required": ["by"]}')$$)->>'state', 'JN013', 'meta is checked');
SELECT is(after($$SELECT journal.define_meta('{"required": ["by"]}'), journal.bind('{"by": "import"}')$$)->>'state',
  '22012', 'and may be bound');
SELECT is(after($$CALL surgery('INSERT INTO orders VALUES (''a'', 1, ''placed'')')$$)->>'state', 'JN006', 'a row with no history');
SELECT is(failure('SELECT journal.import(NULL)')->>'state', 'JN013', 'no source');
SELECT is(failure('SELECT journal.import(0::oid)')->>'state', '42P01', 'a source that is gone');
SELECT is_empty('SELECT id FROM orders UNION ALL SELECT entity_id FROM stored', 'a failed import leaves nothing');

SELECT journal.define_effect('mail', 'order');
SELECT is(journal.import('source'), 7::bigint, 'import runs no rule, and counts what it wrote');
SELECT results_eq('SELECT kind, entity_id, version::integer, type, data::text, meta, recorded_at, id FROM stored ORDER BY raw_seq',
  $$ SELECT kind, entity_id, version, type, data::text, coalesce(meta, '{}'), recorded_at, id FROM source ORDER BY position $$,
  'order, ids and times are kept');
SELECT results_eq('SELECT id, total, status, label, version FROM orders ORDER BY id',
  $$ VALUES ('a', 1.00, 'paid', 'none', 3), ('b', 3.00, 'placed', 'none', 3) $$, 'the reducers built the rows');
SELECT is((SELECT count(DISTINCT command_id) FROM stored), 1::bigint, 'one command id');
SELECT is_empty('TABLE journal.jobs', 'and no job');

-- Again
SELECT is(journal.append('order', 'b', 'Paid'), 4::bigint, 'a history goes on');
SELECT is(journal.import(source), 0::bigint, 'a second run skips all of ' || source) FROM unnest('{source,bare}'::regclass[]) source;
SELECT is(after(format('UPDATE source SET %s = %s WHERE position = 50', name, value))->'detail',
  jsonb_build_object('code', 'CONFLICT', 'kind', 'order', 'entity_id', 'a', 'version', 2, 'position', 50, 'column', name),
  'a source that now differs in ' || name)
FROM (VALUES ('id', 'gen_random_uuid()'), ('type', $$'Noted'$$), ('data', $$'{"x": 1}'$$), ('meta', $$'{"x": 1}'$$),
             ('recorded_at', $$'2020-01-02 01:00'$$)) cases (name, value);
SELECT is(after('DELETE FROM source WHERE position = 30', 'bare')->>'state', 'JN001', 'a source that has lost a row');
SELECT is(after($$INSERT INTO source VALUES (80, 'order', 'b', 'Noted')$$, 'bare')->>'state', 'JN001',
  'a source and a writer that both went on');
INSERT INTO source VALUES (80, 'order', 'a', 'Noted', '{}'), (90, 'order', 'c', 'Placed', '{"total": 1}');
SELECT is(journal.import('bare'), 2::bigint, 'a source that has grown');
CREATE VIEW tail AS SELECT 1 AS position, 'order' AS kind, 'b' AS entity_id, 5 AS version, 'Noted' AS type, '{}'::json AS data;
SELECT is(journal.import('tail'), written, 'later events alone, by version') FROM unnest('{1,0}'::bigint[]) written;

SELECT journal.define_event('log', 'Anything', erased => $$ '[]' $$), journal.forget('log', 'a');
SELECT is(journal.import('bare'), 0::bigint, 'a forgotten history is skipped');
SELECT is((SELECT data FROM log_events), '[]', 'and stays forgotten');

-- Histories across batches and a sort on disk
SET work_mem = '64kB';
CREATE VIEW many AS
SELECT n AS position, 'order' AS kind, n % 3 AS entity_id, CASE WHEN n < 3 THEN 'Placed' ELSE 'Noted' END AS type,
       jsonb_build_object('total', 1, 'pad', repeat('x', CASE WHEN n % 1000 = 0 THEN 600000 ELSE 1 END)) AS data
FROM generate_series(0, 5999) n;
SET debug_discard_caches = 0;
SELECT is(journal.import('many'), written, 'long histories') FROM unnest('{6000,0}'::bigint[]) written;
SELECT results_eq($$ SELECT notes, version FROM orders WHERE id = '1' $$, 'VALUES (1999, 2000)', 'and their rows');
SELECT ok(bool_and((journal.verify('order', id)).ok), 'every row verifies') FROM orders;
RESET debug_discard_caches;

-- Foreign keys, partitions and keys of other types
CREATE TABLE owners (id uuid PRIMARY KEY, pet bigint, version integer);
CREATE TABLE pets (id bigint PRIMARY KEY, owner uuid REFERENCES owners, version integer) PARTITION BY HASH (id);
CREATE TABLE all_pets PARTITION OF pets FOR VALUES WITH (MODULUS 1, REMAINDER 0);
ALTER TABLE owners ADD FOREIGN KEY (pet) REFERENCES pets;
SELECT journal.define_entity('owner', 'owners'), journal.define_entity('pet', 'pets'),
  journal.define_event('owner', 'Set', on_create => '', on_update => 'pet = event.data::bigint'),
  journal.define_event('pet', 'Set', on_create => $$ owner = (event.data->>0)::uuid $$);
CREATE TABLE household (position, kind, entity_id, type, data) AS VALUES
  (1, 'owner', 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', 'Set', '0'),
  (2, 'pet', '007', 'Set', '["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"]'),
  (3, 'owner', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'Set', '7');
SELECT is(after($$UPDATE household SET data = '8' WHERE position = 3$$, 'household')->>'state', '23503', 'foreign keys are checked');
SELECT is(journal.import('household'), 3::bigint, 'in both directions');
SELECT results_eq('SELECT pet, version FROM owners', 'VALUES (7::bigint, 2)', 'two spellings are one history');

-- Projections
CREATE TABLE seen (n serial, what text);
CREATE FUNCTION see(event journal.event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO seen (what) VALUES (concat_ws(' ', event.kind, event.entity_id, event.version));
  IF event.type = 'Placed' THEN PERFORM journal.append('log', 'p', 'Echo'); END IF;
END $$;
SELECT journal.define_projection('seen', '{order,log}', 'see', backfill => false);
CREATE TABLE mixed (position, kind, entity_id, type, data) AS VALUES
  (1, 'order', 'q', 'Placed', '{"total": 1}'), (2, 'log', 'p', 'T', '{}'), (3, 'order', 'p', 'Placed', '{"total": 1}'),
  (4, 'order', 'q', 'Paid', '{}');
SELECT is(journal.import('mixed'), written, 'an import with a projection') FROM unnest('{4,0}'::bigint[]) written;
SELECT is(ARRAY(SELECT what FROM seen ORDER BY n), '{order q 1, log p 1, order p 1, order q 2, log p 2, log p 3}',
  'which gets each event once, in position order, and then what it appended');
SELECT journal.drop_projection('seen');

-- Roles
CREATE ROLE import_owner;
CREATE ROLE import_writer;
GRANT CREATE ON SCHEMA public TO import_owner;
GRANT ALL ON orders, source TO import_writer;
ALTER TABLE orders OWNER TO import_owner, ALTER label SET DEFAULT current_user;
SET ROLE import_writer;
SELECT is(failure($$ SELECT journal.import('source') $$)->>'state', '42501', 'only the owner imports');
SET ROLE import_owner;
SELECT is(failure($$ SELECT journal.import('tail') $$)->>'state', '42501', 'and only what it may read');
CREATE VIEW whose AS
SELECT 1 AS position, 'order' AS kind, current_user AS entity_id, 'Placed' AS type, '{"total": 1}'::jsonb AS data;
CREATE TABLE policed AS TABLE whose;
ALTER TABLE policed ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT is(failure($$ SELECT journal.import('policed') $$)->>'state', '42501', 'a policy does not hide source rows silently');
RESET ROLE;
SELECT is(journal.import('whose'), 1::bigint, 'a superuser imports');
SELECT results_eq($$ SELECT label FROM orders WHERE id = 'import_owner' $$, $$ VALUES ('import_owner') $$,
  'but reads as the view''s owner and writes as the table''s');
SELECT finish();
