-- The entity table stays an ordinary table. Each check runs on a table that is written directly, on
-- one that a BEFORE trigger sends through the executor, and on a partitioned one.
-- With enable_seqscan off, each of pgTAP's own queries would be compiled.
SET jit = off;
SELECT no_plan();

CREATE SCHEMA "Odd Schema";
CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE DOMAIN positive AS numeric(6,1) CHECK (VALUE > 0);
CREATE DOMAIN code AS text CHECK (VALUE ~ '^[a-z]');
CREATE TABLE owners (name text PRIMARY KEY);
INSERT INTO owners VALUES ('ann'), ('bob');
CREATE TABLE fired (n serial, what text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO fired (what) VALUES (concat_ws(' ', TG_ARGV[0], TG_OP, to_json(OLD)->>'Rev', to_json(NEW)->>'Rev'));
  RETURN coalesce(NEW, OLD);
END $$;
CREATE FUNCTION let_through() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW; END $$;
CREATE FUNCTION take_fired() RETURNS text[] LANGUAGE sql AS $$
  WITH taken AS (DELETE FROM fired RETURNING *) SELECT array_agg(what ORDER BY n) FROM taken $$;

CREATE FUNCTION exercise(kind text, partitioning text, setup text) RETURNS SETOF text LANGUAGE plpgsql AS $body$
DECLARE
  t constant text := format('"Odd Schema".%I', kind || ' "Rows"');
  big constant text := (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 4000) i);
  make constant text := format($$ SELECT journal.append(%L, %%L, 'Made', %%L) $$, kind);
  stored jsonb;
BEGIN
  EXECUTE format($$
    CREATE TABLE %1$s (
      junk text, "The Key" code PRIMARY KEY, serial bigint GENERATED ALWAYS AS IDENTITY,
      owner text REFERENCES owners, mood mood NOT NULL DEFAULT 'calm', weight positive CHECK (weight < 100),
      twice numeric GENERATED ALWAYS AS (weight * 2) STORED, tags text[] DEFAULT '{}', body text,
      seen timestamptz DEFAULT clock_timestamp(), "Rev" bigint) %2$s;
    ALTER TABLE %1$s DROP junk;
    CREATE INDEX ON %1$s USING gin (tags);
    CREATE INDEX ON %1$s USING brin (weight);
    CREATE INDEX ON %1$s (upper(owner)) WHERE mood = 'cross';
    CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON %1$s FOR EACH ROW EXECUTE FUNCTION note('row');
    CREATE TABLE %3$I (parent text REFERENCES %1$s ON DELETE CASCADE) $$, t, partitioning, kind || ' children');
  EXECUTE format(setup, t);
  PERFORM journal.define_entity(kind, t::regclass, version => 'Rev');
  PERFORM journal.define_event(kind, 'Made', on_create => $$
    owner = event.data->>'owner', weight = (event.data->>'weight')::numeric, body = event.data->>'body' $$);
  PERFORM journal.define_event(kind, 'Vexed', require => 'seen IS NOT NULL',
    on_update => $$ mood = (event.data->>'mood')::mood, tags = tags || event.type, weight = twice $$);
  PERFORM journal.define_event(kind, 'Gone', delete_when => 'true');
  EXECUTE format('CREATE TRIGGER note AFTER INSERT ON "Odd Schema".%I FOR EACH ROW EXECUTE FUNCTION note(event)',
                 kind || '_events');

  EXECUTE format(make, 'a', jsonb_build_object('owner', 'ann', 'weight', 2, 'body', big));
  RETURN NEXT is(take_fired(), '{event INSERT,row INSERT 1}', kind || ': triggers fire on both tables');
  EXECUTE format('ALTER TABLE %s ADD late integer NOT NULL DEFAULT 7', t);
  stored := journal.write(kind, 'a', '[{"type": "Vexed", "data": {"mood": "cross"}}]')->'row';
  RETURN NEXT is(take_fired(), '{event INSERT,row UPDATE 1 2}', kind || ': an update has OLD and NEW');
  RETURN NEXT is(stored - 'seen', jsonb_build_object('The Key', 'a', 'serial', 1, 'owner', 'ann', 'mood', 'cross', 'weight', 4,
    'twice', 8, 'tags', '{Vexed}'::text[], 'body', big, 'Rev', 2, 'late', 7),
    kind || ': identity, generated, domain, enum, array, toasted and added columns');
  RETURN NEXT ok((journal.verify(kind, 'a')).ok, kind || ': replay agrees');
  SET LOCAL enable_seqscan = off;
  RETURN NEXT isnt_empty(format($$ SELECT FROM %s WHERE tags @> '{Vexed}' $$, t), kind || ': a GIN index is kept');
  RETURN NEXT isnt_empty(format($$ SELECT FROM %s WHERE upper(owner) = 'ANN' AND mood = 'cross' $$, t),
    kind || ': a partial expression index is kept');

  RETURN NEXT throws_ok(format(make, 'b', '{"owner": "eve"}'), '23503', NULL, kind || ': foreign key');
  RETURN NEXT throws_ok(format(make, 'b', '{"weight": 100}'), '23514', NULL, kind || ': check constraint');
  RETURN NEXT throws_ok(format(make, 'b', '{"weight": -1}'), '23514', NULL, kind || ': domain');
  RETURN NEXT throws_ok(format(make, 'B', '{}'), '23514', NULL, kind || ': the key''s domain');
  RETURN NEXT throws_ok(format(make, 'b', '{"weight": 1.25}'), 'JN012', NULL, kind || ': a domain that rounds');
  RETURN NEXT throws_ok(format($$ SELECT journal.append(%L, 'a', 'Vexed') $$, kind), '23502', NULL, kind || ': not null');
  RETURN NEXT throws_ok(format($$ SELECT journal.append_batch(%L, 'b', '[{"type": "Made", "data": {"weight": 100}}, {"type": "Gone"}]') $$, kind),
    '23514', NULL, kind || ': a row is checked even if the batch deletes it');
  RETURN NEXT throws_ok(format('UPDATE %s SET body = body || 1', t), 'JN015', NULL, kind || ': a managed column is guarded');
  RETURN NEXT lives_ok(format('UPDATE %s SET seen = now(), body = body || %L', t, ''), kind || ': the others are not');

  EXECUTE format($$ INSERT INTO %I VALUES ('a') $$, kind || ' children');
  PERFORM take_fired();
  PERFORM journal.append_batch(kind, 'a', '[{"type": "Gone"}, {"type": "Made", "data": {"weight": 1}}, {"type": "Vexed", "data": {"mood": "calm"}}]');
  RETURN NEXT is((take_fired())[4:], '{row DELETE 2,row INSERT 5}', kind || ': delete and create in one batch');
  RETURN NEXT is_empty(format('TABLE %I', kind || ' children'), kind || ': a delete cascades');
END $body$;

SELECT exercise('direct', '', 'SELECT');
SELECT exercise('executor', '', 'CREATE TRIGGER pass BEFORE INSERT OR UPDATE ON %s FOR EACH ROW EXECUTE FUNCTION let_through()');
SELECT exercise('parted: 注文', 'PARTITION BY HASH ("The Key")', $$
  CREATE TABLE part0 PARTITION OF %1$s FOR VALUES WITH (MODULUS 2, REMAINDER 0) PARTITION BY LIST ("The Key");
  CREATE TABLE part00 PARTITION OF part0 DEFAULT;
  CREATE TABLE part1 PARTITION OF %1$s FOR VALUES WITH (MODULUS 2, REMAINDER 1) $$);
SELECT throws_ok('DELETE FROM part00; DELETE FROM part1', 'JN015', NULL, 'a partition is guarded');
CREATE TABLE part01 PARTITION OF part0 FOR VALUES IN ('z');
DROP TABLE "parted: 注文 children";
SELECT throws_ok('TRUNCATE part01', 'JN015', NULL, 'also a later one, against TRUNCATE');

\i test/fixtures/orders.sql

-- Statement and column triggers
CREATE FUNCTION count_new() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO fired (what) SELECT TG_TABLE_NAME || ' ' || count(*) FROM added;
  RETURN NULL;
END $$;
CREATE TRIGGER s1 BEFORE INSERT ON orders EXECUTE FUNCTION note('statement');
CREATE TRIGGER s2 AFTER INSERT ON orders REFERENCING NEW TABLE added EXECUTE FUNCTION count_new();
CREATE TRIGGER s3 AFTER INSERT ON order_events REFERENCING NEW TABLE added EXECUTE FUNCTION count_new();
SELECT take_fired();
SELECT journal.append_batch('order', 'a', '[{"type": "Placed", "data": {"total": 1}}, {"type": "Noted"}]');
SELECT is(take_fired(), '{statement INSERT,order_events 2,orders 1}', 'statement triggers fire once, with transition tables');
DROP TRIGGER s3 ON order_events;
CREATE TRIGGER s4 AFTER UPDATE OF status ON orders FOR EACH ROW EXECUTE FUNCTION note('status');
SELECT journal.append('order', 'a', 'Noted'), journal.append('order', 'a', 'Paid');
SELECT is(take_fired(), '{status UPDATE}', 'UPDATE OF fires for the columns that a reducer sets');
DROP TRIGGER s1 ON orders;
DROP TRIGGER s2 ON orders;
DROP TRIGGER s4 ON orders;

-- Triggers that write
CREATE FUNCTION follow_up() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF NEW.entity_id = 'rogue' THEN UPDATE orders SET total = 0 WHERE id = 'rogue'; END IF;
  UPDATE orders SET label = 'seen at ' || version WHERE id = NEW.entity_id;
  IF NEW.type = 'Placed' THEN PERFORM journal.append('order', NEW.entity_id, 'Noted'); END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER follow_up AFTER INSERT ON order_events FOR EACH ROW EXECUTE FUNCTION follow_up();
SELECT is(place('t'), 1::bigint, 'append returns its own version');
SELECT results_eq($$ SELECT label, version FROM orders WHERE id = 't' $$, $$ VALUES ('seen at 2', 2) $$,
  'a trigger on events sees the new row, and may append');
SELECT throws_ok($$ SELECT place('rogue') $$, 'JN015', NULL, 'but may not write around the journal');
DROP TRIGGER follow_up ON order_events;
SELECT throws_ok('CREATE TRIGGER pass BEFORE INSERT ON order_events FOR EACH ROW EXECUTE FUNCTION let_through()', 'JN011', NULL,
  'no trigger may change an event');

CREATE FUNCTION meddle(id text) RETURNS boolean LANGUAGE sql AS $$ UPDATE orders SET label = 'x' WHERE id = $1 RETURNING true $$;
CREATE FUNCTION reshape() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN ALTER TABLE orders DROP label; RETURN true; END $$;
SELECT journal.define_event('order', 'Meddled', require => 'meddle(id)', on_update => ''),
       journal.define_event('order', 'Reshaped', require => 'reshape()', on_update => '');
SELECT throws_ok($$ SELECT journal.append('order', 'a', 'Meddled') $$, 'JN005', NULL, 'a rule that changes the row');
SELECT throws_ok($$ SELECT journal.append('order', 'a', 'Reshaped') $$, '55006', NULL, 'a rule that changes the table');

-- Cascades, deferred constraints and publications
CREATE TABLE lines (id text PRIMARY KEY, "order" text REFERENCES orders ON DELETE CASCADE,
  place integer UNIQUE DEFERRABLE INITIALLY DEFERRED, version integer);
SELECT journal.define_entity('line', 'lines');
SELECT journal.define_event('line', 'Put', on_create => $$ "order" = 'a', place = (event.data->>'at')::int $$,
  on_update => $$ place = (event.data->>'at')::int $$);
SELECT lives_ok($$ SELECT journal.append('line', id, 'Put', jsonb_build_object('at', at))
  FROM (VALUES ('x', 1), ('y', 1), ('x', 2)) AS moves (id, at) $$, 'a deferred constraint waits');
SELECT throws_ok($$ SELECT journal.append('line', 'y', 'Put', '{"at": 2}'); SET CONSTRAINTS ALL IMMEDIATE $$, '23505', NULL,
  'and is checked in the end');
SELECT throws_ok($$ SELECT journal.append('order', 'a', 'Deleted') $$, 'JN015', NULL, 'a cascade cannot delete an entity');
SELECT lives_ok($$ SELECT journal.append('order', 't', 'Deleted') $$, 'unless it finds none');
SET client_min_messages = error;
CREATE PUBLICATION everything FOR TABLE orders;
ALTER TABLE orders REPLICA IDENTITY NOTHING;
SELECT throws_ok($$ SELECT journal.append('order', 'a', 'Noted') $$, '55000', NULL, 'a published table needs a replica identity');

SELECT * FROM finish();
