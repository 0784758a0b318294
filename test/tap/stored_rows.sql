-- A retried write gets its row exactly as it was, whatever the columns and whatever came since.
\i test/fixtures/orders.sql
SELECT no_plan();

CREATE TYPE mood AS ENUM ('calm');
CREATE TYPE pair AS (a integer, b text);
CREATE DOMAIN code AS text;
CREATE FUNCTION make(kind text, id text, key text DEFAULT 'k') RETURNS jsonb LANGUAGE sql
RETURN journal.write(kind, id, '[{"type": "Made"}]', idempotency_key => key);

CREATE FUNCTION retry_is_first(kind text, columns text, id text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  first jsonb;
BEGIN
  EXECUTE format('CREATE TABLE %I (gone integer, made boolean, %s)', kind, columns);
  EXECUTE format('ALTER TABLE %I DROP gone', kind);
  PERFORM journal.define_entity(kind, kind::regclass,
    version => substring(columns FROM 'version')::name);
  PERFORM journal.define_event(kind, 'Made', on_create => 'made = true');
  first := make(kind, id);
  RETURN is(make(kind, id)::text, first::text, kind);
END $$;

SELECT retry_is_first(kind, columns, id) FROM (VALUES
  ('text_id', 'id text PRIMARY KEY, version integer', E'a "b" \\ \n'),
  ('number_id', 'id bigint PRIMARY KEY, version bigint', '-9223372036854775808'),
  ('uuid_id', 'id uuid PRIMARY KEY', 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'),
  ('domain_id', 'id code PRIMARY KEY, version integer', '007'),
  ('two_ids', 'region text, n integer, PRIMARY KEY (region, n), version integer', '(north,42)'),
  ('all_types', $$ id integer PRIMARY KEY, nothing text, no boolean DEFAULT false, small smallint DEFAULT -1,
    whole integer DEFAULT -2147483648, exact numeric DEFAULT 1.500, huge numeric DEFAULT 1e400,
    nan numeric DEFAULT 'NaN', low numeric DEFAULT '-Infinity', float float8 DEFAULT 0.1,
    escaped varchar DEFAULT E'"\\\t\x01', padded char(3) DEFAULT 'a', at timestamptz DEFAULT now(),
    never timestamptz DEFAULT 'infinity', day date DEFAULT '2020-02-29', u uuid DEFAULT gen_random_uuid(),
    doc jsonb DEFAULT '{"a": [1.0, null]}', scalar jsonb DEFAULT '"s"', json_null jsonb DEFAULT 'null',
    nul json DEFAULT '"\u0000"', list integer[] DEFAULT '{{1},{2}}', m mood DEFAULT 'calm',
    p pair DEFAULT (1, 'x'), bytes bytea DEFAULT '\x00ff', long text DEFAULT repeat(md5(random()::text), 10000),
    twice integer GENERATED ALWAYS AS (id * 2) STORED $$, '7')) cases (kind, columns, id);

CREATE TABLE first AS SELECT make('text_id', 'before');
ALTER TABLE text_id ADD extra text DEFAULT 'x';
CREATE TABLE second AS SELECT make('text_id', 'between');
ALTER TABLE text_id RENAME extra TO other;
SELECT is(make('text_id', 'after')->'row'->>'other', 'x', 'a new key has the new columns') FROM generate_series(1, 2);
ALTER TABLE text_id DROP other;
SELECT is(make('text_id', 'before'), (TABLE first), 'a column that was added since is not in the answer');
SELECT is(make('text_id', 'between'), (TABLE second), 'one that was renamed and dropped still is');

BEGIN;
SAVEPOINT first_key;
SELECT journal.write('order', n::text, '[{"type": "Placed", "data": {"total": 1}}]', idempotency_key => 'k')
FROM generate_series(1, 3) n \g /dev/null
ROLLBACK TO first_key;
COMMIT;
CREATE FUNCTION placed(id text) RETURNS text LANGUAGE sql
RETURN journal.write('order', id, '[{"type": "Placed", "data": {"total": 1}}]', idempotency_key => 'k')->'row'->>'status';
SELECT is(placed('a'), 'placed', 'after the first keys of a kind were rolled back') FROM generate_series(1, 2);
SELECT placed('b') \gset
CALL surgery('TRUNCATE orders, order_events');
SELECT is_empty($$ SELECT FROM journal_private.row_layouts WHERE kind = 'order' $$, 'layouts go with the events');
SELECT is(placed('a'), 'placed', 'and come back') FROM generate_series(1, 2);

-- These two ids agree in the bits that the index has of them.
CREATE TABLE twins AS SELECT 'twin-1' AS one, 'twin-a' AS other;
SELECT placed(one), placed(other) FROM twins \gset
SELECT is(count(DISTINCT slot >> 32), 1::bigint, 'two histories share a part of the index')
FROM journal_private.write_keys, twins WHERE entity_id IN (one, other);
SELECT journal.purge('order', one) FROM twins \gset
SELECT results_eq($$ SELECT journal.recall('order', one, 'k'), journal.recall('order', other, 'k') FROM twins $$,
  'VALUES (NULL::bigint, 1::bigint)', 'and a purge of one spares the keys of the other');

-- The digests and the slot, as docs/internals/formats.md gives them. 7FEED0 ends the CRC-32C of "logfixed-".
CREATE FUNCTION part(text) RETURNS bytea LANGUAGE sql RETURN int4send(length($1)) || $1::bytea;
SELECT journal.append('log', 'fixed-5C', 'Said', '{"n": [1.50, true]}', idempotency_key => 'k') \gset
SELECT results_eq($$ SELECT int8send(slot) || int8send(key), int8send(request), answer
                     FROM journal_private.write_keys WHERE entity_id = 'fixed-5C' $$, $$
  SELECT '\x7FEED053' || substr(sha256(part(alias) || part('3:logfixed-5C') || part('k')), 1, 12),
         substr(sha256(part('k') || part('Said') || '{s' || part('n') || '[d' || part('1.5') || 't))'), 1, 8), '1,1'
  FROM journal_private.role_aliases $$, 'the stored form of a key');

-- Erasure
SELECT journal.define_stream('person') \gset
SELECT journal.define_event('person', 'Named', erased => $$ '{}'::jsonb $$) \gset
CREATE FUNCTION copy_is_erased(name text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  PERFORM journal.append('person', md5(name), 'Named', jsonb_build_object('name', name));
  EXECUTE format('ALTER TABLE orders ALTER label SET DEFAULT %L', 'for ' || name);
  PERFORM placed(md5(name));
  PERFORM journal.forget('person', md5(name));
  RETURN placed(md5(name)) IS NULL;
END $$;
SELECT ok(copy_is_erased(name), 'forget finds a value in the stored row of another kind: ' || name)
FROM unnest(ARRAY['Al', 'ann@example.com', 'Ann "Nan" O\Neil']) name;
SELECT is(placed('a'), 'placed', 'and leaves the other rows');

-- Damage
CREATE FUNCTION after_damage(damage text, retry text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  state text;
BEGIN
  EXECUTE retry;
  EXECUTE 'UPDATE journal_private.' || damage;
  state := failure(retry)->>'state';
  RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
  RETURN state;
END $$;
SELECT is(after_damage(format('write_keys SET answer = %L', answer), $$ SELECT placed('a') $$), state, 'the answer ' || answer)
FROM (VALUES ('', 'XX001'), ('1', 'XX001'), ('1,"1"', 'XX001'), ('1,1,1.00', 'XX001'), ('1,1,1.00,"pla', '22P02'),
             ('-9223372036854775808,1,1,1,1,1', 'XX001'), ('1,0,1,1,1,1', 'XX001')) cases (answer, state);
SELECT is(after_damage(format('row_layouts SET columns = %L', columns), $$ SELECT placed('a') $$), 'XX001', 'the layout ' || columns)
FROM unnest('{"{\"a\": null}", "{\"a\": true}", "{\"a\": [0]}", "{\"a\": -1}", "{\"a\": 9}", "{\"a\": \"b\"}", [0]}'::text[]) columns;
SELECT is(after_damage(format('answers SET histories = %L', histories),
    $$ SELECT journal.create('log', 'Said', idempotency_key => 'k') $$), 'XX001', 'a create that names no history')
FROM unnest(ARRAY[NULL, '{}']) histories;
CREATE FUNCTION echo(jsonb) RETURNS jsonb LANGUAGE sql RETURN $1;
SELECT journal.define_command('echo', 'echo') \gset
SELECT is(after_damage($$ answers SET readable = '{1/3:loga}' $$, $$ SELECT journal.run('echo', idempotency_key => 'k') $$),
  'XX001', 'half a range of versions');

BEGIN;
SELECT placed('unreadable') \gset
UPDATE journal_private.write_keys SET answer = '1,1,"bo@example.com' WHERE entity_id = 'unreadable';
SELECT is(journal.recall('order', 'unreadable', 'k'), 1::bigint, 'the version needs no readable row');
SELECT placed('headless') \gset
UPDATE journal_private.write_keys SET answer = 'bo@example.com' WHERE entity_id = 'headless';
SELECT ok(copy_is_erased('bo@example.com'), 'a row that cannot be read does not stop an erasure');
SELECT is_empty($$ SELECT FROM journal_private.write_keys WHERE answer ~ 'bo@' $$, 'and is erased if it may have the value');
COMMIT;

-- Trimming
SELECT journal.append('log', 'a', 'Said', idempotency_key => 'k') \gset
SELECT journal.define_retention('log', '0') \gset
CALL journal.trim('log', now()) \gset
SELECT is_empty('SELECT FROM log_events');
SELECT is(journal.append('log', 'a', 'Said', idempotency_key => 'k'), 1::bigint, 'a trimmed write is not made again');
SELECT is(journal.recall('log', 'a', 'k'), 1::bigint, 'and is recalled');

SELECT * FROM finish();
