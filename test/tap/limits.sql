-- Large input works, input past a limit is refused, and numbers stay exact.
SELECT no_plan();
SET journal.workers = off;

CREATE TABLE things (id text PRIMARY KEY, n numeric, doc jsonb, version bigint);
SELECT journal.define_entity('thing', 'things'), journal.define_stream('log', any_type => true);
SELECT journal.define_event('thing', 'Set', '{"properties": {"n": {"type": "number"}}}',
  on_create => $$ n = (event.data->>'n')::numeric, doc = event.data $$,
  on_update => $$ n = (event.data->>'n')::numeric, doc = event.data $$);
SELECT journal.define_event('thing', 'Counted', on_create => 'n = 1', on_update => 'n = n + 1');

CREATE FUNCTION text_of(bytes integer) RETURNS jsonb
RETURN jsonb_build_object('text', repeat(repeat('x', 1000), bytes / 1000));
CREATE FUNCTION nested(levels integer) RETURNS jsonb
RETURN (repeat('[', levels) || repeat(']', levels))::jsonb;

SELECT is(journal.append('thing', 'big', 'Set', text_of(10000000)), 1::bigint, 'a 10 MB event');
SELECT ok((SELECT data = text_of(10000000) FROM journal.load('thing', 'big')), 'loads whole');
SELECT ok((SELECT ok FROM journal.verify('thing', 'big')), 'and replays');

SET debug_discard_caches = 0;
SELECT is(journal.append_batch('thing', 'many', jsonb_agg('{"type": "Counted"}'::jsonb)),
  100000::bigint, 'a batch of 100,000') FROM generate_series(1, 100000);
SELECT is(journal.replay('thing', 'many')->>'n', '100000', 'replays');
RESET debug_discard_caches;
SELECT is((SELECT n FROM things WHERE id = 'many'), 100000::numeric, 'to its row');

-- A transaction cannot prune its own row versions, so each write passes more pages than the last.
CREATE TABLE plain AS SELECT 'hot' AS id, 0 AS n;
ALTER TABLE plain ADD PRIMARY KEY (id);
CREATE FUNCTION pages_for(statement text, times integer, relation regclass) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  before constant bigint := pg_stat_get_xact_blocks_fetched(relation);
BEGIN
  FOR i IN 1 .. times LOOP EXECUTE statement; END LOOP;
  RETURN pg_stat_get_xact_blocks_fetched(relation) - before;
END $$;
CREATE TABLE heated (LIKE plain INCLUDING ALL, version integer);
ALTER TABLE plain ADD version integer DEFAULT 0;
SELECT journal.define_entity('heated', 'heated'),
       journal.define_event('heated', 'Counted', on_create => 'n = 0', on_update => 'n = n + 1');
SET debug_discard_caches = 0;
SELECT cmp_ok(pages_for($$ SELECT journal.append('heated', 'hot', 'Counted') $$, 3000, 'heated'), '<',
  (1.5 * pages_for($$ UPDATE plain SET n = n + 1, version = version + 1 WHERE id = 'hot' $$, 3000, 'plain'))::bigint,
  'many writes to one entity in a transaction pass about as many pages as plain UPDATEs');
RESET debug_discard_caches;

-- Text that does not compress, so that index entries have their full size.
CREATE FUNCTION noise(bytes integer) RETURNS text
RETURN (SELECT left(string_agg(md5(n::text), ''), bytes) FROM generate_series(1, 40) n);
SELECT lives_ok($$
  SELECT journal.define_stream(noise(256), any_type => true, events_table => 'longest');
  SELECT journal.define_effect(noise(256), noise(256), ordered => true);
  SELECT journal.append(noise(256), noise(1024), noise(256), nested(256), idempotency_key => noise(1024));
  SELECT journal.save_snapshot(noise(256), noise(1024), 1, '{}') $$, 'everything at its limit at once');
SELECT lives_ok($$ SELECT journal.append('thing', 'digits', 'Counted', jsonb_agg(1e131071)) FROM generate_series(1, 2048) $$,
  'numbers with as many digits as may be');

CREATE TABLE drawn AS SELECT last_value FROM journal_private.seq;
SELECT throws_ok('SELECT journal.' || call, state, NULL, call) FROM (VALUES
  ($$append('log', noise(1025), 'X')$$, 'JN010'),
  ($$append('log', 'a', noise(257))$$, 'JN017'),
  ($$append('log', 'a', 'X', idempotency_key => noise(1025))$$, 'JN017'),
  ($$append('log', 'a', 'X', text_of(67200000))$$, 'JN017'),
  ($$append('log', 'a', 'X', meta => text_of(1050000))$$, 'JN017'),
  ($$append('log', 'a', 'X', nested(257))$$, 'JN017'),
  ($$append('log', 'a', 'X', meta => jsonb_build_object('a', nested(256)))$$, 'JN017'),
  ($$append('log', 'a', 'X', jsonb_build_object('a', (SELECT jsonb_agg(1e131071) FROM generate_series(1, 2049))))$$, 'JN017'),
  ($$append('log', 'a', 'X', meta => jsonb_build_object('a', (SELECT jsonb_agg(1e-16383) FROM generate_series(1, 16385))))$$, 'JN017'),
  ($$append_batch('log', 'a', to_jsonb(array_fill(true, '{1000001}')))$$, 'JN017'),
  ($$define_stream(noise(257), events_table => 'too_long')$$, 'JN017'),
  ($$define_event('log', noise(257))$$, 'JN017')) AS cases (call, state);
SELECT results_eq('SELECT last_value FROM journal_private.seq', 'TABLE drawn',
  'each was refused before it drew a seq');

-- From here on no seq fits a double.
SELECT setval('journal_private.seq', 9007199254740992);
CREATE TABLE given (reader text, seq bigint, data jsonb);
CREATE FUNCTION project(e journal.event) RETURNS void LANGUAGE sql
AS $$ INSERT INTO given VALUES ('projection', e.seq, e.data) $$;
CREATE FUNCTION handle(e journal.event, uuid) RETURNS void LANGUAGE sql
AS $$ INSERT INTO given VALUES ('effect', e.seq, e.data) $$;
CREATE FUNCTION put(input jsonb) RETURNS jsonb
RETURN journal.write('thing', input->>'n', jsonb_build_array(jsonb_build_object('type', 'Set', 'data', input)));
SELECT journal.define_projection('p', '{thing}', 'project', backfill => false),
       journal.define_effect('inside', 'thing', 'handle'), journal.define_effect('outside', 'thing'),
       journal.define_command('put', 'put'), journal.subscribe('s', after_seq => 9007199254740992);

CREATE TABLE numbers AS
SELECT 9007199254740992 + place AS seq, n::text AS id, jsonb_build_object('n', n) AS data
FROM unnest('{9007199254740993, 0.10, 1e400, -1e-400}'::numeric[]) WITH ORDINALITY AS t (n, place);
CREATE FUNCTION answer(data jsonb) RETURNS jsonb
RETURN journal.run('put', data, meta => data, idempotency_key => md5(data::text));

INSERT INTO given SELECT 'answer', (a #>> '{events,0,seq}')::bigint, a #> '{events,0,data}' FROM numbers, answer(data) a;
INSERT INTO given SELECT 'stored answer', (a #>> '{events,0,seq}')::bigint, a #> '{row,doc}' FROM numbers, answer(data) a;
CALL journal.drain();
SELECT count(journal.save_snapshot('thing', id, 1, data)) FROM numbers;
INSERT INTO given
SELECT 'claim', seq, data FROM journal.claim('outside') UNION ALL
SELECT 'poll', seq, data FROM journal.poll('s') UNION ALL
SELECT 'feed', seq, data FROM journal.events WHERE seq > 9007199254740992 UNION ALL
SELECT 'load', e.seq, e.data FROM numbers, journal.load('thing', numbers.id) e UNION ALL
SELECT 'meta', e.seq, e.meta FROM numbers, journal.load('thing', numbers.id) e UNION ALL
SELECT 'snapshot', seq, state FROM numbers, journal.load_snapshot('thing', id) UNION ALL
SELECT 'row', seq, jsonb_build_object('n', n) FROM numbers JOIN things USING (id) UNION ALL
SELECT 'as_of', seq, jsonb_build_object('n', n) FROM numbers JOIN journal.as_of(NULL::things, 'infinity') USING (id) UNION ALL
SELECT 'replay', seq, jsonb_build_object('n', journal.replay('thing', id)->'n') FROM numbers UNION ALL
SELECT 'history', seq, jsonb_build_object('n', state->'n') FROM numbers, journal.history('thing', id);

SELECT bag_eq(format('SELECT seq, data::text FROM given WHERE reader = %L', reader),
  'SELECT seq, data::text FROM numbers', 'digit for digit: ' || reader)
FROM unnest(ARRAY['answer', 'stored answer', 'projection', 'effect', 'claim', 'poll', 'feed', 'load',
                  'meta', 'snapshot', 'row', 'as_of', 'replay', 'history']) reader;

SELECT journal.checkpoint('s', 9007199254740993);
SELECT is((SELECT min(seq) FROM journal.poll('s')), 9007199254740994, 'a cursor above 2^53');

SELECT setval('journal_private.seq', 9223372036854775805);
SELECT is(journal.append('log', 'last', 'X'), 1::bigint, 'a seq next to the largest');
SELECT is((SELECT count(*) FROM journal.events WHERE seq > 9223372036854775805), 1::bigint, 'is in the feed');
SELECT throws_ok($$ SELECT journal.append_batch('log', 'last', '[{"type": "X"}, {"type": "X"}]') $$,
  '2200H', NULL, 'and the sequence never wraps');

SELECT finish();
