// verify_all and as_of: against PL/pgSQL, and as the journal grows.
import assert from 'node:assert/strict';
import {
  interleave,
  median,
  peakMemory,
  report,
  scaled,
  serverTime,
  withCluster,
} from '../lib/bench.mjs';

const schema = `
  CREATE TABLE accounts (id text PRIMARY KEY, balance numeric NOT NULL, status text NOT NULL, version integer);
  SELECT journal.define_entity('account', 'accounts');
  SELECT journal.define_event('account', 'Opened',
    on_create => $$ balance = (event.data->>'amount')::numeric, status = 'open' $$);
  SELECT journal.define_event('account', 'Booked',
    on_update => $$ balance = balance + (event.data->>'amount')::numeric $$);

  CREATE TYPE state AS (balance numeric, status text, version bigint);
  CREATE FUNCTION step(s state, type text, data jsonb, version bigint) RETURNS state
  LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
    IF version <> s.version + 1 THEN RETURN s; END IF;
    IF type = 'Booked' THEN RETURN ROW(s.balance + (data->'amount')::numeric, s.status, version); END IF;
    RETURN ROW((data->'amount')::numeric, 'open'::text, version);
  END $$;
  CREATE AGGREGATE fold(text, jsonb, bigint) (SFUNC = step, STYPE = state, INITCOND = '(,,0)')`;

// Plain inserts, because ten million writes would take most of the run. Each round of versions
// visits the histories in another order.
const fill = (events, histories) => `
  SET journal.allow_direct_writes = on;
  INSERT INTO account_events
  SELECT i + 1, id, 'account', 'account-' || (i * 7919 + i / ${histories} * 104729) % ${histories},
         i / ${histories} + 1, CASE WHEN i < ${histories} THEN 'Opened' ELSE 'Booked' END,
         jsonb_build_object('amount', i % 1000 * 0.01, 'currency', 'EUR', 'reference', id, 'note', repeat('n', 50)),
         '{"actor": "user-1"}', now(), id, id
  FROM (SELECT i, md5(i::text)::uuid AS id FROM generate_series(0::bigint, ${events - 1}) i) numbered;
  INSERT INTO accounts
  SELECT entity_id, sum((data->'amount')::numeric), 'open', count(*) FROM account_events GROUP BY 1`;

const againstRows = (states) => `
  SELECT count(*) FROM (${states}) folded FULL JOIN accounts a ON a.id = entity_id
  WHERE s IS DISTINCT FROM ROW(a.balance, a.status, a.version)::state`;
const verifyAll = `SELECT count(*) FROM journal.verify_all('account')`;
const asOf = `SELECT count(*) FROM journal.as_of(NULL::accounts, 'infinity') WHERE version < 1`;
const aggregates = {
  sortedPerGroup: againstRows(
    'SELECT entity_id, fold(type, data, version ORDER BY version) AS s FROM account_events GROUP BY 1',
  ),
  sortedOnce: againstRows(`
    SELECT entity_id, fold(type, data, version) AS s
    FROM (SELECT * FROM account_events ORDER BY entity_id USING ~<~, version) e GROUP BY 1`),
};

function measure(events, histories, queries, rounds) {
  // Parallel workers would spend time that is not counted.
  const settings = { max_parallel_workers_per_gather: 0, shared_buffers: '512MB', jit: 'off' };
  return withCluster(
    { settings: { ...settings, wal_level: 'minimal', max_wal_senders: 0 } },
    async (cluster) => {
      await cluster.sql(`${schema}; ${fill(events, histories)}`);
      await cluster.sql('VACUUM ANALYZE');
      const session = await cluster.connect();
      const contenders = Object.entries(queries).map(([name, query]) => [
        name,
        () => serverTime(session, async () => assert.equal(await session.value(query), '0')),
      ]);
      const times = await interleave(Object.fromEntries(contenders), { rounds });
      const fresh = await cluster.connect();
      await fresh.query(`SELECT journal.version('account', 'none')`);
      return { ...times, memory: await peakMemory(fresh, () => fresh.query(verifyAll)) };
    },
  );
}

const histories = scaled(100_000, 100);
const events = 10 * histories;
const count = (number) => number.toLocaleString('en');

const usual = await measure(events, histories, { verifyAll, asOf, ...aggregates }, 5);
report({
  work: `verify_all, ${count(events)} events in ${count(histories)} histories`,
  unit: 'ms',
  ours: usual.verifyAll,
  against: 'the best PL/pgSQL aggregate',
  baseline: [usual.sortedPerGroup, usual.sortedOnce].sort((a, b) => median(a) - median(b))[0],
  target: 4,
});
report({
  work: `as_of, ${count(events)} events`,
  unit: 'ms',
  ours: usual.asOf,
  against: 'verify_all',
  baseline: usual.verifyAll,
  target: 1,
});

for (const [factor, many, shape] of [
  [1, 1, 'in one history'],
  [10, 10 * histories, `in ${count(10 * histories)} histories`],
]) {
  const grown = await measure(factor * events, many, { verifyAll }, 3);
  const work = `verify_all, ${count(factor * events)} events ${shape}`;
  report({
    work,
    unit: 'ns an event',
    ours: (median(grown.verifyAll) * 1e6) / (factor * events),
    against: `${count(events)} events in ${count(histories)} histories`,
    baseline: (median(usual.verifyAll) * 1e6) / events,
    target: 1 / 2,
  });
  report({ work: `${work}: peak memory at work_mem = 4MB`, unit: 'MB', ours: grown.memory });
}
