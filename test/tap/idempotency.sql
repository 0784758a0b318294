-- The worker would remove expired keys too.
SET journal.workers = off;
\i test/fixtures/orders.sql
SELECT no_plan();

SELECT is(journal.append('order', 'a', 'Placed', '{"total": 10}', 0, idempotency_key => 'k1'), 1::bigint, 'first use');
SELECT is(journal.append('order', 'a', 'Placed', '{"total": 10}', 0, idempotency_key => 'k1'), 1::bigint,
  'a retry gets the first answer, though its expected version is now wrong');
SELECT is(journal.append('order', 'a', 'Placed', '{"total": 10.00}', meta => '{"try": 3}', idempotency_key => 'k1'),
  1::bigint, 'numbers compare by value, and meta not at all');
CREATE TABLE first AS
SELECT journal.write('order', 'a', '[{"type": "Noted"}, {"type": "Noted"}]', meta => '{"by": "x"}', idempotency_key => 'k2');
SELECT journal.append('order', 'a', 'Paid');
UPDATE orders SET label = 'later';
SELECT is(journal.write('order', 'a', '[{"type": "Noted"}, {"type": "Noted", "data": {}}]', idempotency_key => 'k2'),
  (TABLE first), 'write gives its whole first answer after the row has moved on');
SELECT is(journal.append_batch('order', 'a', '[{"type": "Noted"}, {"type": "Noted"}]', idempotency_key => 'k2'),
  3::bigint, 'write, then append_batch');
SELECT is(journal.write('order', 'a', '[{"type": "Placed", "data": {"total": 10}}]', idempotency_key => 'k1'),
  jsonb_build_object('version', 1,
    'row', '{"id": "a", "total": 10, "status": "placed", "notes": 0, "label": "none", "version": 1}'::jsonb,
    'events', (SELECT json_agg(e)::jsonb FROM journal.load('order', 'a', 0, 1) e)),
  'append, then write: the row as it was then');
SELECT is(journal.version('order', 'a'), 4::bigint, 'no retry wrote anything');

SELECT is(failure(format($$ SELECT journal.append_batch('order', 'a', %L, idempotency_key => 'k1') $$, events))->>'state',
  'JN016', 'other events: ' || events)
FROM unnest(ARRAY[
  '[{"type": "Placed", "data": {"total": 11}}]', '[{"type": "Placed", "data": {"total": "10"}}]',
  '[{"type": "Placed", "data": {"total": [10]}}]', '[{"type": "Noted", "data": {"total": 10}}]',
  '[{"type": "Placed", "data": {"total": 10}}, {"type": "Noted"}]']) events;
SELECT journal.append('log', 'a', 'T', '1', idempotency_key => 'scalar');
SELECT is(failure($$ SELECT journal.append('log', 'a', 'T', '[1]', idempotency_key => 'scalar') $$)->>'state',
  'JN016', 'a scalar is not an array of it');

SELECT is(journal.append('order', 'b', 'Placed', '{"total": 1}', idempotency_key => 'k1'), 1::bigint, 'a key belongs to one id');
SELECT is(journal.append('log', 'a', 'T', idempotency_key => 'k1'), 2::bigint, 'and to one kind');
SELECT results_eq($$ SELECT journal.recall('order', 'a', key) FROM unnest('{k1,k2,k3}'::text[]) key $$,
  $$ VALUES (1::bigint), (3), (NULL) $$, 'recall');

SELECT is(failure($$ SELECT journal.append('order', 'c', 'Paid', idempotency_key => 'k') $$)->>'state', 'JN002', 'a failed write');
SELECT is(journal.append('order', 'c', 'Placed', '{"total": 1}', idempotency_key => 'k'), 1::bigint, 'does not use its key');
SELECT journal.append('order', 'c', 'Deleted', idempotency_key => 'delete');
SELECT place('c');
SELECT is(journal.write('order', 'c', '[{"type": "Deleted"}]', idempotency_key => 'delete') - 'events',
  '{"version": 2, "row": null}', 'a retried delete');
SELECT isnt_empty($$ SELECT FROM orders WHERE id = 'c' $$, 'spares the new row');
SELECT results_eq($$ SELECT journal.append('log', 'one statement', 'T', idempotency_key => 'k') FROM generate_series(1, 2) $$,
  $$ VALUES (1::bigint), (1) $$, 'twice in one statement');

SELECT journal.define_event('log', 'T', schema => 'false');
SELECT is(journal.append('log', 'a', 'T', idempotency_key => 'k1'), 2::bigint, 'a new schema does not take a write back');
SELECT is(failure($$ SELECT journal.append('log', 'a', 'T', idempotency_key => 'new') $$)->>'state', 'JN013', 'but binds a new key');
SELECT is(failure($$ SELECT journal.append('log', 'a', 'U', idempotency_key => '') $$)->>'state', 'JN013', 'an empty key');
SELECT is(failure($$ SELECT journal.append('log', 'a', 'U', idempotency_key => repeat('k', 1025)) $$)->>'state', 'JN017', 'a long key');
SELECT is(failure($$ SELECT journal.recall('log', 'a', NULL) $$)->>'state', 'JN013', 'recall needs a key');
SELECT is(journal.append('log', repeat('i', 1024), 'U', to_jsonb(repeat('d', 100000)), idempotency_key => repeat('k', 1024)),
  1::bigint, 'the longest id and key, and a large event') FROM generate_series(1, 2);

REINDEX TABLE CONCURRENTLY journal_private.answers;
REINDEX TABLE CONCURRENTLY journal_private.write_keys;
REINDEX TABLE CONCURRENTLY journal_private.gates;
SELECT is(journal.append('log', 'a', 'T', idempotency_key => 'k1'), 2::bigint, 'a retry after REINDEX');
SELECT is(journal.append('log', 'reindexed', 'U'), 1::bigint, 'and a new history');
SELECT journal.drop_stream('log');
DROP TABLE log_events;
SELECT journal.define_stream('log', true), journal.append('log', 'a', 'X'), journal.append('log', 'a', 'X');
SELECT is(journal.recall('log', 'a', 'k1'), NULL, 'a key goes with its events');
SELECT is(journal.append('log', 'a', 'T', idempotency_key => 'k1'), 3::bigint, 'and can be used anew') FROM generate_series(1, 2);

-- Expiry
SELECT is(current_setting('journal.idempotency_ttl'), '7d', 'keys are kept for a week');
SET journal.idempotency_ttl = '1s';
SET debug_discard_caches = 0;
SELECT count(journal.append('log', 'brief', 'T', idempotency_key => n::text)) FROM generate_series(1, 100) n;
RESET debug_discard_caches;
RESET journal.idempotency_ttl;
SELECT pg_sleep(1.05);
SELECT is(journal.recall('log', 'brief', '1'), NULL, 'an expired key is not recalled');
SELECT is(journal.append('log', 'brief', 'Other', idempotency_key => '100'), 101::bigint, 'and is free again');
SET debug_discard_caches = 0;
SELECT count(journal.append('log', 'lasting', 'T', idempotency_key => n::text)) FROM generate_series(1, 32) n;
RESET debug_discard_caches;
SELECT is_empty('SELECT FROM journal_private.write_keys WHERE expires_at < now()', 'keyed writes remove expired keys');
SELECT is(journal.recall('log', 'brief', '100'), 101::bigint, 'and no others');

-- Roles and tenants
CREATE ROLE key_app;
GRANT ALL ON orders, log_events TO key_app;
ALTER TABLE orders ALTER label SET DEFAULT current_setting('app.tenant'), ENABLE ROW LEVEL SECURITY;
CREATE POLICY tenant ON orders USING (label = current_setting('app.tenant'));
SET app.tenant = 'one';
SET ROLE key_app;
SELECT is(journal.recall('log', 'a', 'k1'), NULL, 'another role does not recall a key');
SELECT is(journal.append('log', 'a', 'T', idempotency_key => 'k1'), 4::bigint, 'and has its own');
SELECT is(journal.write('order', 't', '[{"type": "Placed", "data": {"total": 7}}]', idempotency_key => 'k')->'row'->>'label',
  'one', 'a tenant retries') FROM generate_series(1, 2);
SET app.tenant = 'two';
SELECT is(failure(format($$ SELECT journal.write('order', 't', '[{"type": "Placed", "data": {"total": %s}}]', idempotency_key => 'k') $$, total))->>'state',
  '42501', 'another tenant of the role gets neither answer nor mismatch') FROM generate_series(7, 8) total;
SELECT is(journal.recall('order', 't', 'k'), NULL, 'nor a version');
SET app.tenant = 'one';
RESET ROLE;
REVOKE SELECT ON orders FROM key_app;
ALTER TABLE log_events ENABLE ROW LEVEL SECURITY;
CREATE POLICY recent ON log_events USING (version <> 4);
SELECT journal.append('log', 'a', 'T');
SET ROLE key_app;
SELECT is(failure($$ SELECT journal.write('order', 't', '[{"type": "Placed", "data": {"total": 7}}]', idempotency_key => 'k') $$)->>'state',
  '42501', 'a role that lost SELECT does not get the row');
SELECT is(failure($$ SELECT journal.write('log', 'a', '[{"type": "T"}]', idempotency_key => 'k1') $$)->>'state',
  '42501', 'nor events that are now hidden');
SELECT is(journal.recall('log', 'a', 'k1'), NULL, 'nor their version');
RESET ROLE;
SELECT finish();
