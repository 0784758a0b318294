-- journal.subscriptions against poll, and what it reads to find out.
SELECT no_plan();
SELECT setseed(0.17), journal.define_stream('a', any_type => true), journal.define_stream('b', any_type => true) \gset
SET debug_discard_caches = 0;
SELECT count(journal.append(kind, floor(random() * 40)::integer, CASE WHEN random() < 0.1 THEN 'rare' ELSE 'usual' END)) AS events
FROM generate_series(1, 300), unnest('{a,b}'::text[]) kind \gset

SELECT count(journal.subscribe(partitions || ' ' || type || ' ' || spread, types => ARRAY[type], partitions => partitions))
FROM unnest('{1,2,7,64}'::integer[]) partitions, unnest('{rare,usual}'::text[]) type, unnest('{0,5,50,600}'::integer[]) spread \gset
SELECT count(journal.checkpoint(name, 600 - floor(random() * split_part(name, ' ', 3)::integer)::bigint, partition))
FROM journal.subscriptions \gset
RESET debug_discard_caches;

CREATE TABLE shown AS SELECT name, partition, behind FROM journal.subscriptions;
SET debug_discard_caches = 0;
SELECT results_eq('TABLE shown', $$
  SELECT name, partition, coalesce((SELECT 601 - seq FROM journal.poll(name, partition, 1)), 0) FROM shown $$,
  'each partition is behind by the event that poll would give');
RESET debug_discard_caches;
SELECT ok(count(*) FILTER (WHERE behind > 0) > 50 AND count(*) FILTER (WHERE behind = 0) > 50,
  'some are behind and some are not') FROM shown;

SET debug_discard_caches = 0;
SELECT count(journal.unsubscribe(name)) FROM shown WHERE partition = 0 \gset
SELECT journal.subscribe('wide', '{a}', partitions => 1024) \gset
RESET debug_discard_caches;
BEGIN;
SELECT pg_stat_get_xact_tuples_returned('a_events_pkey'::regclass) AS before \gset
SELECT is(count(*), 1024::bigint) FROM journal.subscriptions;
SELECT is(pg_stat_get_xact_tuples_returned('a_events_pkey'::regclass) - :before, 300::bigint,
  'partitions with no event share one scan');
COMMIT;
SELECT finish();
