// examples/typescript, compiled by tsc and run against a server.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, before, test } from 'node:test';
import { eventually, root, run, scratchFolder, startCluster } from '../lib/index.mjs';

const source = `${root}/examples/typescript`;
const built = scratchFolder();
const booking = { guest: 'guest@example.com', arrival: '2030-05-01', cents: 1200 };
const pay = { type: 'pay', data: { cents: 100 } };
let cluster, db, pool, app;

before(async () => {
  for (const name of ['node_modules', 'package.json'])
    fs.symlinkSync(`${source}/${name}`, `${built}/${name}`);
  await run(`${source}/node_modules/.bin/tsc`, ['-p', source, '--outDir', built]);
  const names = ['reservation', 'migrate', 'handle', 'front-desk', 'mailer'];
  app = Object.assign(
    {},
    ...(await Promise.all(names.map((name) => import(`${built}/${name}.js`)))),
  );

  cluster = await startCluster();
  db = await cluster.connect();
  // The example's own copy of node-postgres, because it tells errors by their class.
  const { default: driver } = await import(`${source}/node_modules/pg/lib/index.js`);
  pool = new driver.Pool(cluster.config({ max: 16 }));
  // Its connections may still be closing when the server stops.
  pool.on('error', () => {});
  await db.query(`SELECT setval('journal_private.seq', 9007199254740992)`);
  await app.migrate(pool);
  await app.migrate(pool);
});
after(async () => {
  await pool?.end();
  await cluster?.destroy();
});

const book = (id, data = booking) => app.handle(pool, id, { type: 'book', data }, 'book');

test('racing payments retry on JN001, and never pay more than is due', async () => {
  await book('race');
  await db.query(`BEGIN; SELECT journal.lock('reservation', 'race')`);
  const payments = Promise.allSettled(
    Array.from({ length: 14 }, (_, n) => app.handle(pool, 'race', pay, `pay ${n}`)),
  );
  const waiting = `SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock'`;
  await eventually(async () => (await cluster.sql(waiting)).length === 14);
  await db.query('COMMIT');

  const results = await payments;
  assert.equal(new Set(results.flatMap(({ value }) => value ?? [])).size, 12);
  assert.equal(results.filter(({ reason }) => reason instanceof app.Refused).length, 2);
  assert.match(cluster.log(), /CONFLICT: expected version 1/);
});

test('a long history is loaded from its snapshot', async () => {
  const loaded = { state: { status: 'booked', centsDue: 0 }, version: 13n };
  assert.deepEqual(await app.load(pool, 'race'), loaded);
  await db.query(`UPDATE journal_private.snapshots SET state = state || '{"fromSnapshot": true}'`);
  assert.deepEqual((await app.load(pool, 'race')).state, { ...loaded.state, fromSnapshot: true });
});

test('a repeated request gets its first answer, also when the repeats race', async () => {
  assert.deepEqual(await Promise.all([book('twice'), book('twice'), book('twice')]), [1n, 1n, 1n]);
  assert.equal(await app.handle(pool, 'twice', { type: 'cancel' }, 'cancel'), 2n);
  assert.equal(await book('twice'), 1n);
});

test("the server enforces zod's schemas", async () => {
  for (const wrong of [{ guest: 'nobody' }, { arrival: '2030-02-30' }, { cents: 0.5 }]) {
    await assert.rejects(book('wrong', { ...booking, ...wrong }), { code: 'JN013' });
  }
});

test('the read model counts each event once, past a failure, with two followers and a seq above 2^53', async () => {
  const stop = new AbortController();
  await db.query('ALTER TABLE front_desk ADD CONSTRAINT broken CHECK (cents_due > 500)');
  await assert.rejects(app.followFrontDesk(pool, stop.signal), { code: '23514' });
  await db.query('ALTER TABLE front_desk DROP CONSTRAINT broken');

  const followers = [1, 2].map(() => app.followFrontDesk(pool, stop.signal));
  await book('live');
  await app.handle(pool, 'live', pay, 'pay');
  const caughtUp =
    'SELECT checkpoint = (SELECT max(seq) FROM journal.events) FROM journal.subscriptions';
  await eventually(() => db.value(caughtUp)).finally(() => stop.abort());
  await Promise.all(followers);
  assert.deepEqual(await db.rows('SELECT id, cents_due FROM front_desk ORDER BY id'), [
    { id: 'live', cents_due: '1100' },
    { id: 'race', cents_due: '0' },
  ]);
});

test('the worker confirms each booking, and gets a failed job again under the same id', async () => {
  const stop = new AbortController();
  const sent = [];
  const send = async (id) => {
    if (sent.push(id) === 1) throw new Error('mailbox full');
  };
  const worker = app.sendConfirmations(pool, send, stop.signal);
  await eventually(() => db.value('SELECT count(*) = 0 FROM journal.jobs')).finally(() =>
    stop.abort(),
  );
  await worker;
  assert.equal(new Set(sent).size, 3);
  assert.deepEqual(sent.slice(3), [sent[0]]);
});

test('main.ts tells its story', async () => {
  await cluster.createDatabase('story');
  const { stdout } = await run('node', [`${built}/main.js`], {
    env: cluster.env({ database: 'story' }),
  });
  assert.match(stdout, /^Mail to guest@example.com\n.*cents_due: '20000'/);
});
