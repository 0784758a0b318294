// What forget of a history of ten costs in a small and in a large kind, live and archived.
import { elapsed, interleave, report, scaled, withCluster } from '../lib/bench.mjs';

const sizes = { small: scaled(100_000), large: scaled(5_000_000) };
const samples = 22;

async function fill(session, kind, events) {
  await session.query(`
    SELECT journal.define_stream('${kind}');
    SELECT journal.define_event('${kind}', 'Said', erased => $$ event.data - 'email' $$);
    CREATE VIEW ${kind}_source AS
    SELECT n AS position, '${kind}' AS kind, (n / 10)::text AS entity_id, 'Said' AS type,
           jsonb_build_object('email', n || '@example.com', 'n', n) AS data
    FROM generate_series(0, ${events - 1}) n;
    SELECT journal.import('${kind}_source')`);
}

// Each round and offset picks another history, and they are spread over the whole kind.
const forget = (session, kind, offset) => async (round) => {
  const id = round * Math.floor(sizes[kind] / 10 / samples) + offset;
  let plan;
  const ms = await elapsed(async () => {
    [{ Plan: plan }] = await session.value(`EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON)
      SELECT 1 / (journal.forget('${kind}', '${id}')->'erased' = '10')::integer`);
  });
  return { ms, buffers: plan['Shared Hit Blocks'] + plan['Shared Read Blocks'] };
};

await withCluster({ settings: { max_wal_size: '8GB', autovacuum: 'off' } }, async (cluster) => {
  const session = await cluster.connect();
  for (const [kind, events] of Object.entries(sizes)) await fill(session, kind, events);
  for (const [offset, state] of ['live', 'archived'].entries()) {
    for (const kind of state === 'archived' ? Object.keys(sizes) : []) {
      await session.query(`CALL journal.archive('${kind}', now())`);
    }
    await session.query('VACUUM ANALYZE');
    const { small, large } = await interleave(
      { small: forget(session, 'small', offset), large: forget(session, 'large', offset) },
      { rounds: samples - 1, warmups: 1 },
    );
    for (const unit of ['buffers', 'ms']) {
      report({
        work: `forget 10 ${state} events among ${sizes.large.toLocaleString('en')}, in ${unit}`,
        unit,
        ours: large.map((cost) => cost[unit]),
        against: `among ${sizes.small.toLocaleString('en')}`,
        baseline: small.map((cost) => cost[unit]),
        // The indexes of the large kind are a level deeper.
        target: 1 / 1.25,
      });
    }
  }
});
