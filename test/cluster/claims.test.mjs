// Jobs that the application claims, from several sessions at once.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { whileArchiving } from '../lib/archive.mjs';
import { handledInTurn, withHandlers } from '../lib/effects.mjs';
import { seededRandom, sleep, untilAsleep } from '../lib/index.mjs';

const answer = (session, verb, job, more = '') =>
  session.value(`SELECT journal.${verb}($1, $2 ${more})`, [job.job_id, job.attempt]);

test('a waiting claim wakes for a write, an answer, a lease that ends and a resume', () =>
  withHandlers({}, async (session, cluster) => {
    const worker = await cluster.connect();
    await session.query(`SELECT journal.define_effect('e', 'log', ordered => true)`);
    const claimAfter = async (act, lease = '1h') => {
      const claiming = worker.row(`SELECT * FROM journal.claim('e', 1, $1, '1h')`, [lease]);
      await untilAsleep(session, worker);
      await act();
      return claiming;
    };
    const first = await claimAfter(() => session.query(`SELECT put('a', 'x', 'x')`));
    // Puts the second job aside. A claim that does so itself waits for only a second.
    assert.deepEqual(await worker.rows(`SELECT FROM journal.claim('e')`), []);
    const again = await claimAfter(() => answer(session, 'nack', first, `, 'no', '50ms'`));
    assert.deepEqual([again.job_id, again.attempt], [first.job_id, 2]);
    const slow = await claimAfter(() => answer(session, 'ack', again), '300ms');
    const taken = await worker.row(`SELECT * FROM journal.claim('e', wait => '1h')`);
    assert.deepEqual([taken.version, taken.attempt], ['2', 2]);
    assert.equal(await answer(session, 'ack', slow), false);
    assert.equal(await answer(session, 'ack', taken), true);

    await session.query(`SELECT journal.pause('e'), put('b', 'x')`);
    assert.equal(
      (await claimAfter(() => session.query(`SELECT journal.resume('e')`))).entity_id,
      'b',
    );
    assert.deepEqual(await worker.rows(`SELECT FROM journal.claim('e', wait => '50ms')`), []);
    const timed = `SET LOCAL statement_timeout = '50ms'; SELECT journal.claim('e', wait => '1h')`;
    await assert.rejects(worker.query(timed), { code: '57014' });
  }));

test('open claims skip each other, and one that rolls back leaves its jobs', () =>
  withHandlers({}, async (session, cluster) => {
    const other = await cluster.connect();
    const take = (from) => from.column(`SELECT version::int FROM journal.claim('e', 2)`);
    await session.query(`SELECT journal.define_effect('e', 'log')`);
    await other.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    await session.query(`SELECT put('a', 'x', 'x', 'x', 'x', 'x')`);
    assert.deepEqual(await take(other), [1, 2]);
    assert.deepEqual(await take(session), [3, 4]);
    await other.query('ROLLBACK');
    await session.query('REINDEX TABLE CONCURRENTLY journal_private.jobs');
    assert.deepEqual(await take(other), [1, 2]);
    await other.query('SET default_transaction_read_only = on');
    await assert.rejects(take(other), { code: '25006' });
  }));

test("writes that share a transaction with their ack commit once, whoever's lease ran out", () =>
  withHandlers({}, async (session, cluster) => {
    const [slow, quick] = await cluster.connectMany(2);
    await session.query(`SELECT journal.define_effect('e', 'log')`);
    const claim = (holder, lease) => holder.row(`SELECT * FROM journal.claim('e', 1, $1)`, [lease]);
    const work = (holder, job) =>
      holder.query(`BEGIN; INSERT INTO handled (entity_id, version)
                    VALUES ('${job.entity_id}', ${job.attempt})`);
    const finish = async (holder, acking) => holder.query((await acking) ? 'COMMIT' : 'ROLLBACK');

    for (const id of ['after', 'before', 'during']) {
      await session.query(`SELECT put($1, 'x')`, [id]);
      const lost = await claim(slow, '1 microsecond');
      await work(slow, lost);
      const taken = await claim(quick, '1h');
      await work(quick, taken);
      // The late answer comes before, during or after the new holder's.
      if (id === 'before') await finish(slow, answer(slow, 'ack', lost));
      const accepted = await answer(quick, 'ack', taken);
      const late = id === 'during' && answer(slow, 'ack', lost);
      await finish(quick, accepted);
      if (id !== 'before') await finish(slow, late || answer(slow, 'ack', lost));
    }

    // An answer that nobody has overtaken counts, and while it is open nobody takes over.
    await session.query(`SELECT put('unopposed', 'x')`);
    const job = await claim(slow, '1 microsecond');
    await work(slow, job);
    const accepted = await answer(slow, 'ack', job);
    assert.equal(await claim(quick, '1h'), undefined);
    await finish(slow, accepted);

    assert.deepEqual(await handledInTurn(session), [
      'after.2',
      'before.2',
      'during.2',
      'unopposed.1',
    ]);
    assert.deepEqual(await session.rows('TABLE journal.jobs'), []);
  }));

for (const runAt of [null, `event.recorded_at + event.version % 3 * interval '10 ms'`]) {
  test(`ordered jobs run one at a time and none is stranded${runAt ? ', with run_at' : ''}`, () =>
    withHandlers({}, async (session, cluster) => {
      await session.query(
        `SELECT journal.define_effect('e', 'log', ordered => true, max_attempts => 2,
           timeout => '1h', run_at => $1)`,
        [runAt],
      );
      const random = seededRandom(11);
      const sessions = await cluster.connectMany(7);
      const running = new Set();
      const lastVersions = new Map();
      const ended = new Set();
      let isWriting = true;

      const write = async (writer, choices) => {
        for (let n = 0; n < 120; n++) {
          const append = `SELECT put('h${choices.int(1, 4)}', VARIADIC '{${Array(choices.int(1, 2)).fill('x')}}');`;
          await writer.query(`BEGIN; ${append.repeat(choices.int(1, 2))}`);
          await writer.query(choices.chance(0.2) ? 'ROLLBACK' : 'COMMIT');
        }
      };
      const deadline = Date.now() + 60_000;
      const isBusy = async (from) =>
        Date.now() < deadline && (isWriting || from.value('SELECT EXISTS (TABLE journal.jobs)'));
      const work = async (worker, choices) => {
        while (await isBusy(worker)) {
          const jobs = await worker.rows(`SELECT * FROM journal.claim('e', 2, wait => '10ms')`);
          for (const { job_id: jobId, entity_id: id, version } of jobs) {
            assert.ok(!ended.has(jobId), 'claimed after its end');
            assert.ok(!running.has(id), 'two jobs of one history');
            assert.ok(runAt || Number(version) >= (lastVersions.get(id) ?? 0), 'out of order');
            running.add(id);
            lastVersions.set(id, Number(version));
          }
          for (const job of jobs) {
            const fails = choices.chance(0.15);
            running.delete(job.entity_id);
            assert.ok(await answer(worker, fails ? 'nack' : 'ack', job, fails ? `, 'no'` : ''));
            // The operator may discard a job that has just died before its nack is answered.
            if (fails) continue;
            assert.ok(!ended.has(job.job_id), 'ended twice');
            ended.add(job.job_id);
          }
        }
      };
      const operate = async (choices) => {
        while (await isBusy(session)) {
          for (const id of await session.column(
            `SELECT job_id FROM journal.jobs WHERE state = 'dead'`,
          )) {
            const verb = choices.pick(['retry', 'discard']);
            await session.query(`SELECT journal.${verb}($1)`, [id]);
            if (verb === 'discard') ended.add(id);
          }
          await sleep(5);
        }
      };

      const runAll = () =>
        Promise.all([
          Promise.all(sessions.slice(0, 3).map((writer) => write(writer, random.fork()))).then(
            () => (isWriting = false),
          ),
          ...sessions.slice(3).map((worker) => work(worker, random.fork())),
          operate(random.fork()),
        ]);
      await (runAt ? runAll() : whileArchiving(cluster, runAll));
      assert.deepEqual(await session.rows('TABLE journal.jobs'), []);
      assert.equal(ended.size, await session.value('SELECT count(*)::int FROM journal.events'));
    }));
}

test('a drop under an old snapshot leaves no job behind', () =>
  withHandlers({}, async (session, cluster) => {
    await session.query(`SELECT journal.define_effect('e', 'log')`);
    await session.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    await cluster.sql(`SELECT put('a', 'x')`);
    await session.query(`SELECT journal.drop_effect('e'); COMMIT`);
    assert.deepEqual(await session.rows('TABLE journal_private.jobs'), []);
  }));
