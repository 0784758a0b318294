// Import beside a bare INSERT … SELECT into equal tables, and its time and memory as sources grow.
import assert from 'node:assert/strict';
import { interleave, peakMemory, report, scaled, serverTime, withCluster } from '../lib/bench.mjs';

const EVENTS = 10 * scaled(100_000, 1000);
const shown = (number) => number.toLocaleString('en-US');

/** A query of events that are scattered over their histories. */
const events = (kind, count, histories) => `
  SELECT n AS position, '${kind}' AS kind, 'order-' || n * 7919 % ${histories} AS entity_id,
         n / ${histories} + 1 AS version, CASE WHEN n < ${histories} THEN 'Opened' ELSE 'Added' END AS type,
         '{"sku": "0198c0de-7a11-7b22-8c33-9d44ae55bf66", "price": 19.99, "size": 42,
           "at": "2025-06-01T12:00:00Z", "note": "leave it with the neighbour if nobody is at home"}'::jsonb AS data,
         '{"actor": "user-4711"}'::jsonb AS meta, timestamptz '2020-01-01' + n * interval '1s' AS recorded_at,
         gen_random_uuid() AS id
  FROM generate_series(0::bigint, ${count - 1}) n`;

const SCHEMA = `
  CREATE TABLE orders (id text PRIMARY KEY, total numeric NOT NULL, version integer);
  SELECT journal.define_entity('order', 'orders'), journal.define_stream('cart', any_type => true);
  SELECT journal.define_event('order', 'Opened', on_create => $$ total = (event.data->>'price')::numeric $$);
  SELECT journal.define_event('order', 'Added', on_update => $$ total = total + (event.data->>'price')::numeric $$);
  CREATE TABLE bare_orders (LIKE orders INCLUDING ALL);`;

const BARE_EVENTS = `INSERT INTO bare_events
  SELECT position, id, kind, entity_id, version, type, data, meta, recorded_at, id, id FROM source`;
const BARE_ROWS = `INSERT INTO bare_orders
  SELECT entity_id, sum((data->>'price')::numeric), max(version) FROM source GROUP BY entity_id`;

const settings = { autovacuum: 'off', max_wal_size: '16GB', checkpoint_timeout: '1h' };
await withCluster({ settings }, async (cluster) => {
  await cluster.psql(SCHEMA);
  const admin = await cluster.connect();
  const empty = () =>
    admin.query(`SET LOCAL journal.allow_direct_writes = on;
      TRUNCATE orders, order_events, cart_events, bare_orders, bare_events, journal_private.gates`);

  for (const [kind, form, bare] of [
    ['order', 'entity', `${BARE_EVENTS}; ${BARE_ROWS}`],
    ['cart', 'stream', BARE_EVENTS],
  ]) {
    await cluster.psql(`CREATE TABLE source AS ${events(kind, EVENTS, EVENTS / 10)};
      DROP TABLE IF EXISTS bare_events; CREATE TABLE bare_events (LIKE ${kind}_events INCLUDING ALL);
      ALTER TABLE source ADD PRIMARY KEY (position); VACUUM ANALYZE source`);
    const contender = (sql, table) => async () => {
      await empty();
      const time = await serverTime(admin, () => admin.query(sql));
      assert.equal(Number(await admin.value(`SELECT count(*) FROM ${table}`)), EVENTS);
      return time;
    };
    const times = await interleave(
      {
        ours: contender(`SELECT journal.import('source')`, `${kind}_events`),
        baseline: contender(bare, 'bare_events'),
      },
      { rounds: 3 },
    );
    const work = `import of ${shown(EVENTS)} ${form} events, server time`;
    report({ work, unit: 'ms', ...times, against: 'a bare INSERT … SELECT', target: 1 / 1.5 });
    await admin.query('DROP TABLE source');
  }

  for (const [count, histories] of [
    [EVENTS, 1],
    [10 * EVENTS, EVENTS],
  ]) {
    await empty();
    await admin.query(`CREATE OR REPLACE VIEW large AS ${events('order', count, histories)}`);
    const session = await cluster.connect();
    const load = async () =>
      assert.equal(Number(await session.value(`SELECT journal.import('large')`)), count);
    let time;
    const memory = await peakMemory(session, async () => (time = await serverTime(session, load)));
    const work = `import of ${shown(count)} events, ${shown(count / histories)} a history`;
    report({ work: `${work}, server time`, unit: 'µs an event', ours: (1000 * time) / count });
    report({ work: `${work}: memory at work_mem 4MB`, unit: 'MB', ours: memory });
  }
});
