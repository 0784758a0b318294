// What sealing costs in time, memory and space, and what it costs the writers.
import assert from 'node:assert/strict';
import {
  eventually,
  interleave,
  peakMemory,
  report,
  scale,
  scaled,
  serverTime,
  withCluster,
} from '../lib/bench.mjs';

const ROUNDS = 5;
const CALLS = scaled(20_000, 20);
const EVENTS = 100 * CALLS * ROUNDS;
const shown = EVENTS.toLocaleString('en-US');

const SCHEMA = `
  CREATE TABLE accounts (id integer PRIMARY KEY, balance numeric NOT NULL DEFAULT 0, version integer);
  SELECT journal.define_entity('account', 'accounts');
  SELECT journal.define_event('account', 'Booked', on_create => $$ balance = (event.data->>'amount')::numeric $$,
    on_update => $$ balance = balance + (event.data->>'amount')::numeric $$)`;
const DATA = '{"amount": 19.99, "currency": "EUR", "reference": "invoice 2026-0042"}';
const META = '{"actor": "user-4711"}';
const DEFINE = `SELECT journal.define_seal('example.com/bench')`;

/** The events a second of the backend's processor time, and how much its memory grew. */
async function measure(session, events, work) {
  let time;
  const megabytes = await peakMemory(session, async () => (time = await serverTime(session, work)));
  return { rate: (1000 * events) / time, megabytes };
}

const settings = { max_wal_size: '16GB', checkpoint_timeout: '1h' };
await withCluster(
  { settings: { ...settings, autovacuum: 'off', 'journal.workers': 'off' } },
  async (cluster) => {
    await cluster.psql(SCHEMA);
    const writer = await cluster.connect();
    const batch = JSON.stringify(
      Array.from({ length: 100 }, (_, n) => ({
        type: 'Booked',
        data: { ...JSON.parse(DATA), amount: n + 0.99 },
      })),
    );
    await writer.query(DEFINE);

    // Each round writes and seals more events, and then verifies all of them.
    const [writing, sealing, verifying] = [[], [], []];
    let checkpoint;
    for (let round = 0; round < ROUNDS; round++) {
      const [sealer, verifier] = await cluster.connectMany(2);
      const write = () =>
        writer.query(`DO $$ BEGIN FOR n IN ${round * CALLS + 1}..${(round + 1) * CALLS} LOOP
          PERFORM journal.append_batch('account', n, '${batch}', meta => '${META}'); COMMIT;
        END LOOP; END $$`);
      const seal = async () => (checkpoint = await sealer.value('SELECT journal.seal()'));
      const verify = async () =>
        assert.deepEqual(
          await verifier.rows('SELECT * FROM journal.verify_seal($1)', [checkpoint]),
          [],
        );
      writing.push((await measure(writer, 100 * CALLS, write)).rate);
      sealing.push(await measure(sealer, 100 * CALLS, seal));
      verifying.push(await measure(verifier, 100 * CALLS * (round + 1), verify));
    }
    for (const [name, rounds] of Object.entries({ 'seal()': sealing, verify_seal: verifying })) {
      const work = `${name}, up to ${shown} events`;
      const [ours, against] = [rounds.map(({ rate }) => rate), 'writing them, 100 a call'];
      report({ work, unit: 'events/s', ours, against, baseline: writing, target: 2 });
      report({
        work: `${work}: memory`,
        unit: 'MB',
        ours: Math.max(...rounds.map(({ megabytes }) => megabytes)),
      });
    }
    const bytes = await writer.value(
      `SELECT pg_total_relation_size('journal_private.seal_blocks')`,
    );
    const work = 'the size of the seal';
    report({
      work,
      unit: 'bytes an event',
      ours: bytes / EVENTS,
      against: 'the limit',
      baseline: 20,
      target: 1,
    });
    const proving = await serverTime(writer, () =>
      writer.query('SELECT journal.prove(1, $1)', [checkpoint]),
    );
    report({ work: `prove, among ${shown} events`, unit: 'ms', ours: proving });
  },
);

await withCluster({ settings: { ...settings, fsync: 'on' } }, async (cluster) => {
  await cluster.psql(SCHEMA);
  const admin = await cluster.connect();
  const write = async () => {
    const script = `\\set id random(1, 100000)
      SELECT journal.append('account', :id, 'Booked', '${DATA}', meta => '${META}')`;
    return (await cluster.pgbench(script, { clients: 16, seconds: scale < 1 ? 2 : 3 })).tps;
  };
  const leaves = () =>
    admin.value('SELECT coalesce(sum(leaves), 0)::int FROM journal_private.seal_blocks');
  const rates = await interleave(
    {
      async ours() {
        await admin.query(DEFINE);
        await admin.query('SELECT journal.seal()');
        const before = await leaves();
        const rate = await write();
        await eventually(async () => (await leaves()) > before + rate);
        await admin.query('SELECT journal.drop_seal()');
        return rate;
      },
      baseline: write,
    },
    { rounds: 5, warmups: 1 },
  );
  const work = '16 durable writers while the worker seals';
  report({ work, unit: 'writes/s', ...rates, against: 'with no seal', target: 0.9 });
});
