-- Where new jobs are stored: together, and in pages that have been emptied.
SELECT no_plan();
-- A worker's snapshot could keep vacuum from the removed jobs.
SET journal.workers = off;
SET debug_discard_caches = 0;
SELECT journal.define_stream('log', any_type => true), journal.define_effect('e', 'log') \gset
CREATE FUNCTION add_jobs(history text, count integer) RETURNS bigint LANGUAGE sql
RETURN (SELECT journal.append_batch('log', history, jsonb_agg('{"type": "x"}'::jsonb)) FROM generate_series(1, count));
CREATE VIEW pages AS SELECT DISTINCT entity_id, (ctid::text::point)[0] AS page FROM journal_private.jobs;

SELECT add_jobs('old', 4000) \gset
SELECT count(journal.discard(job_id)) FROM journal.jobs WHERE version % 20 = 0 \gset
VACUUM journal_private.jobs;
SELECT add_jobs('new', 100) \gset
SELECT cmp_ok(count(*), '<=', 5::bigint, 'new jobs leave the gaps between old ones alone') FROM pages WHERE entity_id = 'new';

SELECT count(journal.discard(job_id)) FROM journal.jobs WHERE entity_id = 'old' AND version % 10 > 0 \gset
VACUUM journal_private.jobs;
SELECT pg_relation_size('journal_private.jobs') AS size \gset
SELECT add_jobs('small', 1000), add_jobs(repeat('large', 40), 400) \gset
SELECT is(pg_relation_size('journal_private.jobs'), :size::bigint, 'pages with few jobs left are used again');
SELECT finish();
