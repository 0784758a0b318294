// Answering for many jobs in one call.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startCluster, untilBlocked } from '../lib/index.mjs';

let cluster, admin;
before(async () => {
  cluster = await startCluster();
  admin = await cluster.connect();
  await admin.query(`
    SELECT journal.define_stream('mail', any_type => true), journal.define_effect('send', 'mail', types => '{Sent}'),
           journal.define_effect('line', 'mail', types => '{Queued}', ordered => true)`);
});
after(() => cluster.destroy());

const append = (type, histories, count = histories) =>
  admin.query(
    `SELECT journal.append('mail', 'm' || n % $2, $1) FROM generate_series(1, $3::int) n`,
    [type, histories, count],
  );
const claim = (effect) => admin.rows(`SELECT * FROM journal.claim($1, 1000)`, [effect]);
const ackAll = (jobs, session = admin) =>
  session.value('SELECT journal.ack_all($1, $2)', [
    jobs.map((job) => job.job_id),
    jobs.map((job) => job.attempt),
  ]);
const jobsLeft = () => admin.column('SELECT job_id FROM journal.jobs');

test('it takes each running attempt once, of any effect, and lets ordered jobs follow', async () => {
  await append('Sent', 20);
  await append('Queued', 5, 10);
  const [stale, ...jobs] = [...(await claim('send')), ...(await claim('line'))];
  const unknown = { job_id: '00000000-0000-0000-0000-000000000000', attempt: 1 };
  assert.equal(await ackAll([unknown, ...jobs, { ...stale, attempt: 2 }, ...jobs]), 24);
  assert.equal(await ackAll(await claim('line')), 5);
  assert.deepEqual(await jobsLeft(), [stale.job_id]);
  assert.equal(await ackAll([...jobs, stale]), 1);
  assert.equal(await ackAll([]), 0);
});

test('a claim can be answered with array_agg, also when it found nothing', async () => {
  const answer = `SELECT journal.ack_all(array_agg(job_id), array_agg(attempt)) FROM journal.claim('send')`;
  await append('Sent', 3);
  assert.deepEqual([await admin.value(answer), await admin.value(answer)], [3, 0]);
});

test('one statement answers for its jobs and then claims, also the jobs that this frees', async () => {
  await append('Queued', 2, 6);
  const counts = [];
  let jobs = [];
  do {
    const rows = await admin.rows(
      `SELECT job_id, attempt FROM journal.ack_all($1, $2) LEFT JOIN journal.claim('line') ON true`,
      [jobs.map((job) => job.job_id), jobs.map((job) => job.attempt)],
    );
    jobs = rows.filter((job) => job.job_id);
    counts.push(jobs.length);
  } while (jobs.length > 0);
  assert.deepEqual(counts, [2, 2, 2, 0]);
  assert.deepEqual(await jobsLeft(), []);
});

test('the arrays must be whole and of one length', async () => {
  const id = 'ARRAY[gen_random_uuid()]';
  for (const bad of [`${id}, '{}'`, `${id}, '{NULL}'`, `'{NULL}', '{1}'`, `NULL, '{}'`]) {
    await assert.rejects(admin.query(`SELECT journal.ack_all(${bad})`), /INVALID_DATA/);
  }
});

test('two calls in opposite orders take each answer once, without a deadlock', async () => {
  await append('Sent', 9);
  const jobs = await claim('send');
  const [holder, one, two] = await cluster.connectMany(3);
  await holder.query('BEGIN');
  await ackAll([jobs[4]], holder);
  const taken = [ackAll(jobs, one), ackAll([...jobs].reverse(), two)];
  await untilBlocked(admin, one, two);
  await holder.query('ROLLBACK');
  assert.deepEqual((await Promise.all(taken)).sort(), [0, 9]);
});

test('it passes over jobs that a policy hides', async () => {
  await append('Sent', 4);
  await admin.query(`
    CREATE ROLE mailer LOGIN; GRANT SELECT, INSERT ON mail_events TO mailer;
    ALTER TABLE mail_events ENABLE ROW LEVEL SECURITY;
    CREATE POLICY some_mail ON mail_events USING (entity_id <> 'm2')`);
  const jobs = await claim('send');
  assert.equal(await ackAll(jobs, await cluster.connect({ user: 'mailer' })), 3);
  assert.deepEqual(await jobsLeft(), [jobs.find((job) => job.entity_id === 'm2').job_id]);
});
