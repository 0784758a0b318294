// What holds the feed back and what does not, and polls that wait.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startCluster, untilAsleep } from '../lib/index.mjs';

const STREAMS = `SELECT journal.define_stream('log', true), journal.define_stream('other', true)`;
const append = (id, kind = 'log') => `SELECT journal.append('${kind}', '${id}', 'x')`;

let cluster;
let admin;
before(async () => {
  cluster = await startCluster();
  admin = await cluster.connect();
  await admin.query(STREAMS);
});
after(() => cluster.destroy());

const subscribe = (name) =>
  admin.query(`SELECT journal.subscribe($1, '{log}', after_seq => journal.horizon())`, [name]);
const poll = (session, name, wait = '1 minute') =>
  session.column('SELECT entity_id FROM journal.poll($1, wait => $2)', [name, wait]);

test('a hole and unrelated open transactions, one in another database, delay nobody', async () => {
  const [unrelated, undone] = await cluster.connectMany(2);
  const elsewhere = await cluster.createDatabase('elsewhere');
  await elsewhere.query(STREAMS);
  await subscribe('hole');
  await elsewhere.query(`BEGIN; ${append('far')}`);
  await unrelated.query('BEGIN; CREATE TABLE unrelated ()');
  await undone.query(`BEGIN; ${append('hole')}; ROLLBACK`);
  await admin.query(append('next'));
  assert.deepEqual(await poll(admin, 'hole', '0'), ['next']);
  await Promise.all([elsewhere.end(), unrelated.end()]);
});

test('status names the writer that holds the feed, whose end wakes a poll', async () => {
  const [holder, consumer] = await cluster.connectMany(2);
  await subscribe('held');
  await holder.query(`BEGIN; ${append('open')}`);
  await admin.query(append('behind'));
  const status = `SELECT held_by, held_for > '0' AS held, (last_seq - horizon)::int AS gap FROM journal.status`;
  assert.deepEqual(await admin.row(status), { held_by: holder.processID, held: true, gap: 2 });

  const polling = poll(consumer, 'held');
  await untilAsleep(admin, consumer);
  await admin.query('SELECT pg_terminate_backend($1)', [holder.processID]);
  assert.deepEqual(await polling, ['behind']);
  assert.deepEqual(await admin.row(status), { held_by: null, held: null, gap: 0 });
});

test('a waiting poll holds no lock and no transaction id, and ignores other events', async () => {
  const consumer = await cluster.connect();
  await subscribe('idle');
  await admin.query(`${append('skipped', 'other')} FROM generate_series(1, 200)`);
  await consumer.query('BEGIN');
  const polling = poll(consumer, 'idle');
  await untilAsleep(admin, consumer);
  const locks = () =>
    admin.column('SELECT DISTINCT locktype FROM pg_locks WHERE pid = $1', [consumer.processID]);
  assert.deepEqual(await locks(), ['virtualxid']);

  await admin.query(append('skipped', 'other'));
  await admin.query(append('wanted'));
  assert.deepEqual(await polling, ['wanted']);
  assert.ok((await locks()).includes('advisory'));
  await consumer.end();
});

test('a wait ends at its deadline, at a cancel, and when the subscription goes', async () => {
  const consumer = await cluster.connect();
  await subscribe('ends');
  const started = performance.now();
  assert.deepEqual(await poll(consumer, 'ends', '50ms'), []);
  assert.ok(performance.now() - started >= 49);

  const cancelled = assert.rejects(poll(consumer, 'ends'), { code: '57014' });
  await untilAsleep(admin, consumer);
  await admin.query('SELECT pg_cancel_backend($1)', [consumer.processID]);
  await cancelled;

  const orphaned = assert.rejects(poll(consumer, 'ends'), { code: 'JN014' });
  await untilAsleep(admin, consumer);
  await admin.query(`SELECT journal.unsubscribe('ends')`);
  await orphaned;
});

test('above READ COMMITTED an event ends the wait, and the next transaction gets it', async () => {
  const consumer = await cluster.connect();
  await subscribe('repeatable');
  await consumer.query(`SET default_transaction_isolation = 'repeatable read'`);
  const polling = poll(consumer, 'repeatable', '1 hour');
  await untilAsleep(admin, consumer);
  await admin.query(append('news'));
  assert.deepEqual(await polling, []);
  assert.deepEqual(await poll(consumer, 'repeatable'), ['news']);
});

test('no wake-up is lost when a commit races the start of a wait', async () => {
  const consumer = await cluster.connect();
  await subscribe('race');
  for (let round = 0; round < 300; round++) {
    await Promise.all([
      consumer.query(
        `SELECT journal.checkpoint('race', seq) FROM journal.poll('race', wait => '1 hour')`,
      ),
      admin.query(append('race')),
    ]);
  }
  assert.deepEqual(await poll(consumer, 'race', '0'), []);
});

test('an id has the same partition in every encoding', async () => {
  await admin.query(`CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0`);
  const latin = await cluster.connect({ database: 'latin' });
  await latin.query('CREATE EXTENSION journal');
  // The CRC-32 of the bytes C3 A9.
  const expected = 0x0e048d3e % 1000;
  for (const session of [admin, latin]) {
    assert.equal(await session.value(`SELECT journal.partition_of(U&'\\00E9', 1000)`), expected);
  }
});
