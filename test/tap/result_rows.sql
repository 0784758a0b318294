-- Where a function's rows are kept until the query has read them.
SELECT no_plan();
SET debug_discard_caches = 0;
SELECT journal.define_stream('log', any_type => true) \gset
SELECT journal.append_batch('log', 'long', jsonb_agg(jsonb_build_object('type', 'x', 'data', jsonb_build_object('n', n))))
FROM generate_series(1, 2000) n \gset

CREATE FUNCTION memory_of_rows() RETURNS numeric[] LANGUAGE sql AS $$
  SELECT ARRAY[count(*), sum(total_bytes)] FROM pg_backend_memory_contexts WHERE name = 'journal rows' $$;
SELECT memory[1] AS contexts, memory[2] AS bytes
FROM (SELECT CASE WHEN version = 2000 THEN memory_of_rows() END AS memory
      FROM generate_series(0, 1990) after, journal.load('log', 'long', after, max_count => 10) OFFSET 0) calls
WHERE memory IS NOT NULL \gset
SELECT is(:contexts, 1, 'the calls of one query share a memory context');
SELECT cmp_ok(:bytes, '<', 500000, 'each call frees the rows of the one before');

SET work_mem = '64kB';
BEGIN;
DECLARE events SCROLL CURSOR FOR SELECT data->'n' AS n FROM journal.load('log', 'long');
FETCH LAST FROM events \gset last_
FETCH ABSOLUTE 7 FROM events \gset early_
COMMIT;
SELECT is(ARRAY[:last_n, :early_n], '{2000,7}', 'rows that spilled to disk can be read in any order');
SELECT finish();
