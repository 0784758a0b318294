// Reading the feed and one history beside the same rows in a plain table, and how soon a waiting
// poll hears of a commit. Readers are a role that is no superuser, unless the line says otherwise.
import assert from 'node:assert/strict';
import {
  elapsed,
  interleave,
  median,
  report,
  scale,
  scaled,
  sleep,
  withCluster,
} from '../lib/bench.mjs';

const ROUNDS = { rounds: scale < 1 ? 3 : 7, warmups: 1 };
const PAGE = 1000;
const DATA = JSON.stringify({
  sku: '0198c0de-7a11-7b22-8c33-9d44ae55bf66',
  price: 19.99,
  size: 42,
  at: '2025-06-01T12:00:00Z',
  note: 'leave it with the neighbour if nobody is at home',
});

/** Events that take turns among the kinds, in scattered histories of ten, and a plain copy. */
async function fill(admin, events, kinds) {
  await admin.query(`
    CREATE TABLE plain OF journal.event;
    INSERT INTO plain
    SELECT i + 1, id, 'k' || i % ${kinds}, (i % ${events / 10})::text, i / ${events / 10} + 1, 'ItemAdded',
           '${DATA}', '{"actor": "user-4711"}', now(), id, id
    FROM (SELECT i, gen_random_uuid() AS id FROM generate_series(0, ${events - 1}) i) numbers;
    ALTER TABLE plain ADD PRIMARY KEY (seq);
    CREATE UNIQUE INDEX ON plain (entity_id, version);
    CREATE INDEX by_kind ON plain (kind);
    SET journal.allow_direct_writes = on`);
  for (let kind = 0; kind < kinds; kind++) {
    await admin.query(`
      SELECT journal.define_stream('k${kind}', any_type => true);
      INSERT INTO k${kind}_events SELECT * FROM plain WHERE kind = 'k${kind}' ORDER BY seq`);
  }
  await admin.query(`
    DROP INDEX by_kind;
    SELECT journal.activate();
    CREATE ROLE reader LOGIN;
    GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader`);
  await admin.query('VACUUM ANALYZE');
  await admin.query('CHECKPOINT');
}

/** Microseconds per query, after a check that both give the same `rows` rows. */
async function compare(cluster, { ours, plain, rows, lastKey, transactions, user = 'reader' }) {
  const answer = (query) => cluster.sql(query.replace(':key', '7'), [], { user });
  assert.equal((await answer(ours)).length, rows);
  assert.deepEqual(await answer(ours), await answer(plain));
  const time = (query) => async (round) => {
    const script = `\\set key random(0, ${lastKey})\n${query}`;
    const args = [`--random-seed=${round + 1}`];
    return 1e6 / (await cluster.pgbench(script, { transactions, user, args })).tps;
  };
  const figures = await interleave({ ours: time(ours), baseline: time(plain) }, ROUNDS);
  return { ...figures, unit: 'µs', against: 'a plain table' };
}

async function pages(cluster, events, kinds, user) {
  const page = (source) => `SELECT * FROM ${source} WHERE seq > :key ORDER BY seq LIMIT ${PAGE}`;
  const figures = await compare(cluster, {
    ours: page('journal.events'),
    plain: page('plain'),
    rows: PAGE,
    lastKey: events - PAGE,
    transactions: scaled(200, 50),
    user,
  });
  const size = `${events.toLocaleString('en')} events, ${kinds === 1 ? '1 kind' : `${kinds} kinds`}`;
  report({ work: `feed page, ${size}${user ? ', superuser' : ''}`, ...figures, target: 1 / 1.25 });
}

async function loads(cluster, admin, events) {
  await admin.query(`
    SELECT journal.append('k0', -id, 'ItemAdded', '${DATA}')
    FROM generate_series(1, 1000), generate_series(1, 10) id`);
  await admin.query('VACUUM ANALYZE k0_events');
  for (const [rows, id, lastKey, transactions] of [
    [10, '(:key::int)::text', events / 10 - 1, scaled(4000, 2000)],
    [1000, '(-1 - :key::int)::text', 9, scaled(200, 50)],
  ]) {
    const figures = await compare(cluster, {
      ours: `SELECT * FROM journal.load('k0', ${id})`,
      plain: `SELECT raw_seq AS seq, id, kind, entity_id, version, type, data, meta, recorded_at,
                command_id, correlation_id, cause_seq, erased_at
              FROM k0_events WHERE entity_id = ${id} ORDER BY version`,
      rows,
      lastKey,
      transactions,
    });
    report({ work: `load of ${rows} events`, ...figures, against: 'an indexed SELECT', target: 1 });
  }
}

/** Microseconds from sending COMMIT until another session has heard. Every session starts idle. */
async function wakeUps(cluster, admin) {
  const [writer, consumer, listener] = await cluster.connectMany(3);
  await admin.query(`SELECT journal.subscribe('s', '{k0}', after_seq => journal.horizon())`);
  await listener.query('LISTEN news');
  const sample = (measure) => async () => {
    const times = [];
    for (let i = 0; i < scaled(80, 40); i++) times.push(await measure());
    return median(times) * 1000;
  };
  const untilHeard = async (statement, heard) => {
    await writer.query(`BEGIN; SELECT journal.append('k0', 'live', 'x'); ${statement}`);
    await sleep(3);
    let committing;
    const time = await elapsed(() => ((committing = writer.query('COMMIT')), heard));
    await committing;
    return time;
  };
  const figures = await interleave(
    {
      poll: sample(async () => {
        await admin.query(`SELECT journal.checkpoint('s', journal.horizon())`);
        const polling = consumer.rows(`SELECT seq FROM journal.poll('s', wait => '10s')`);
        const time = await untilHeard('', polling);
        assert.equal((await polling).length, 1);
        return time;
      }),
      notify: sample(() =>
        untilHeard('NOTIFY news', new Promise((heard) => listener.once('notification', heard))),
      ),
      roundTrip: sample(async () => (await sleep(3), elapsed(() => consumer.query('SELECT 1')))),
    },
    ROUNDS,
  );
  const row = { work: 'waiting poll, from COMMIT', unit: 'µs', ours: figures.poll };
  report({ ...row, against: 'a SELECT 1 round trip', baseline: figures.roundTrip, target: 1 / 3 });
  report({ ...row, against: 'LISTEN/NOTIFY, with no event', baseline: figures.notify });
}

// The larger size is several times that of shared_buffers.
for (const size of [100_000, 5_000_000]) {
  for (const kinds of [1, 50]) {
    await withCluster({ settings: { max_wal_size: '4GB' } }, async (cluster) => {
      const events = 1000 * scaled(size / 1000, 10);
      const admin = await cluster.connect();
      await fill(admin, events, kinds);
      await pages(cluster, events, kinds);
      if (size > 100_000 || kinds > 1) return;
      await pages(cluster, events, kinds, 'postgres');
      await loads(cluster, admin, events);
      await wakeUps(cluster, admin);
    });
  }
}
