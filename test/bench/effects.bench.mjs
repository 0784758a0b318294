// Jobs run by one Node.js process, beside graphile-worker and pg-boss.
//
// Every contender gets the same payloads, connections that are already open, and one durable server
// with default settings. Each hands the payload to the same handler, 24 jobs at a time, and the
// clock stops when the last answer has committed. graphile-worker has the settings of its own
// performance page. The peers' versions are the newest that run on Node.js 20.
import assert from 'node:assert/strict';
import {
  elapsed,
  eventually,
  installPeers,
  interleave,
  median,
  pg,
  report,
  scale,
  scaled,
  sleep,
  withCluster,
} from '../lib/bench.mjs';

const PER_HISTORY = 100;
const CONCURRENCY = 24;
// The jobs that the process may have claimed and not yet started.
const BATCH = 500;
const ROUNDS = { rounds: scale < 1 ? 3 : 5 };
const IN_THE_SERVER = 'a handler inside the server, against one in Node.js';

const peers = await installPeers('graphile-worker@0.17.3', 'pg-boss@10.4.2');
const graphile = peers.require('graphile-worker');
const PgBoss = peers.require('pg-boss');
const logger = new graphile.Logger(() => () => {});

const append = (session, kind, count, type = 'Happened') =>
  session.query(
    `SELECT count(journal.append_batch($1, n::text, events))
     FROM generate_series(1, $2::int) n,
          (SELECT jsonb_agg(jsonb_build_object('type', $4::text, 'data', jsonb_build_object('n', i)))
           FROM generate_series(1, $3::int) i) AS batch (events)`,
    [kind, Math.ceil(count / PER_HISTORY), PER_HISTORY, type],
  );
const payloads = (count) => Array.from({ length: count }, (_, i) => ({ n: 1 + (i % PER_HISTORY) }));
const times = (count, work) => Promise.all(Array.from({ length: count }, work));

async function openPool(cluster) {
  const pool = new pg.Pool({ ...cluster.config(), max: CONCURRENCY + 1, idleTimeoutMillis: 0 });
  pool.on('error', assert.ifError).on('connect', (client) => client.on('error', assert.ifError));
  for (const client of await times(CONCURRENCY + 1, () => pool.connect())) client.release();
  return pool;
}

const startGraphile = (pgPool, taskList, worker) =>
  graphile.run({ pgPool, logger, taskList, noHandleSignals: true, preset: { worker } });

async function handleAll(jobs, concurrency, handle) {
  const rest = jobs.values();
  await times(concurrency, async () => {
    for (const job of rest) await handle(job.data);
  });
}

const CLAIM = `SELECT job_id, attempt, entity_id, data FROM journal.claim('outside', $1)`;
const ACK = 'SELECT journal.ack($1, $2)';
const ACK_AND_CLAIM = `SELECT job_id, attempt, entity_id, data
  FROM journal.ack_all($1, $2) LEFT JOIN journal.claim('outside', $3) ON true`;

/** The manual's loop, which answers for its jobs and claims the next ones in one statement. */
async function ackAndClaim(pool, size, concurrency, handle) {
  let jobs = [];
  do {
    const values = [jobs.map((job) => job.job_id), jobs.map((job) => job.attempt), size];
    const { rows } = await pool.query({ name: 'next', text: ACK_AND_CLAIM, values });
    jobs = rows.filter((job) => job.job_id);
    await handleAll(jobs, concurrency, handle);
  } while (jobs.length > 0);
}

async function claimThenAck(pool, handle) {
  for (;;) {
    const [job] = (await pool.query({ name: 'claim', text: CLAIM, values: [1] })).rows;
    if (!job) return;
    await handle(job.data);
    await pool.query({ name: 'ack', text: ACK, values: [job.job_id, job.attempt] });
  }
}

/** Makes contenders that each queue `count` jobs, run them all, and give the jobs a second. */
function contenders({ session, pools }, count) {
  const isEmpty = (table) => session.value(`SELECT NOT EXISTS (SELECT FROM ${table})`);
  const rate = async (work, start) => {
    await session.query('VACUUM journal_private.jobs, graphile_worker._private_jobs, pgboss.job');
    await session.query('ANALYZE journal_private.jobs, graphile_worker._private_jobs, pgboss.job');
    await session.query('CHECKPOINT');
    await start?.();
    return (count / (await elapsed(work))) * 1000;
  };
  const handling = async (work, start) => {
    let sum = 0;
    const total = (count * (PER_HISTORY + 1)) / 2;
    const handle = async ({ n }) => void (sum += n);
    const figure = await rate(
      () => work(handle, () => sum >= total),
      () => start?.(handle),
    );
    assert.equal(sum, total);
    return figure;
  };

  return {
    journal: (work) => async () => {
      await append(session, 'claimed', count);
      const figure = await handling((handle) => work(pools.journal, handle));
      assert.ok(await isEmpty('journal.jobs'));
      return figure;
    },

    async inServer() {
      await session.query(`SELECT journal.pause('noop')`);
      await append(session, 'handled', count);
      const last = await session.value(
        'SELECT job_id FROM journal.jobs ORDER BY run_at DESC LIMIT 1',
      );
      const figure = await rate(async () => {
        await session.query(`SELECT journal.resume('noop')`);
        while (!(await isEmpty(`journal.jobs WHERE job_id = '${last}'`))) await sleep(5);
      });
      await eventually(() => isEmpty('journal.jobs'));
      return figure;
    },

    graphile: (settings) => async () => {
      await session.query(
        `SELECT count(*) FROM graphile_worker.add_jobs(ARRAY(
           SELECT ('noop', payload, NULL, NULL, NULL, NULL, NULL, NULL)::graphile_worker.job_spec
           FROM json_array_elements($1) payload))`,
        [JSON.stringify(payloads(count))],
      );
      let runner;
      const worker = { concurrentJobs: CONCURRENCY, ...settings };
      const untilDone = async (handle, isHandled) => {
        while (!isHandled() || !(await isEmpty('graphile_worker._private_jobs'))) await sleep(5);
      };
      // The time that it takes to start does not count.
      const figure = await handling(untilDone, async (noop) => {
        runner = await startGraphile(pools.graphile, { noop }, worker);
      });
      await runner.stop();
      return figure;
    },

    boss: (boss) => async () => {
      await boss.clearStorage();
      await boss.insert(payloads(count).map((data) => ({ name: 'noop', data })));
      return handling((handle) =>
        times(2, async () => {
          for (let jobs; (jobs = await boss.fetch('noop', { batchSize: 5000 })).length > 0;) {
            await handleAll(jobs, CONCURRENCY / 2, handle);
            await boss.complete(
              'noop',
              jobs.map((job) => job.id),
            );
          }
        }),
      );
    },
  };
}

async function batched(setup) {
  const { journal, inServer, graphile, boss } = contenders(setup, PER_HISTORY * scaled(400));
  const rates = await interleave(
    {
      journal: journal((pool, handle) =>
        times(4, () => ackAndClaim(pool, BATCH / 4, CONCURRENCY / 4, handle)),
      ),
      inServer,
      graphile: graphile({
        localQueue: { size: BATCH },
        completeJobBatchDelay: 0,
        failJobBatchDelay: 0,
      }),
      boss: boss(setup.boss),
    },
    ROUNDS,
  );
  const row = { work: 'jobs from Node.js, batched', unit: 'jobs/s', ours: rates.journal };
  const peer = { against: 'graphile-worker, batched', baseline: rates.graphile, target: 2 };
  report({ ...row, ...peer });
  report({ ...row, against: 'pg-boss, 5,000 a batch', baseline: rates.boss, target: 1 });
  report({
    ...row,
    ...peer,
    work: 'jobs run by a handler',
    ours: rates.inServer,
    unlike: IN_THE_SERVER,
  });
}

async function oneAtATime(setup) {
  const { journal, graphile } = contenders(setup, PER_HISTORY * scaled(50, 10));
  const workers = (loop) => journal((pool, handle) => times(CONCURRENCY, () => loop(pool, handle)));
  const rates = await interleave(
    {
      together: workers((pool, handle) => ackAndClaim(pool, 1, 1, handle)),
      apart: workers(claimThenAck),
      graphile: graphile({}),
    },
    { ...ROUNDS, warmups: 1 },
  );
  const row = { unit: 'jobs/s', against: 'graphile-worker', baseline: rates.graphile };
  report({ ...row, work: 'jobs from Node.js, one at a time', ours: rates.together, target: 2 });
  report({ ...row, work: 'the same, with claim and ack sent apart', ours: rates.apart });
}

// Both clocks are this machine's. The time runs from the end of the statement, so the commit counts.
async function latency({ session, pools }) {
  const clock = () => performance.timeOrigin + performance.now();
  const NOW = 'extract(epoch FROM clock_timestamp())::float8 * 1000';
  const starts = [];
  const timed = () => void starts.push(clock());
  const measure = async (add, startedAt) => {
    const delays = [];
    for (let n = 0; n < scaled(60, 20); n++) {
      const added = await session.value(`SELECT ${NOW} FROM ${add}`);
      await sleep(10);
      delays.push((await eventually(startedAt)) - added);
    }
    return median(delays);
  };
  await session.query('VACUUM');

  const delays = await interleave(
    {
      async journal() {
        let isOver = false;
        const work = async () => {
          const text = `SELECT job_id, attempt, entity_id, data FROM journal.claim('outside', 1, wait => '0.1s')`;
          while (!isOver) {
            for (const job of (await pools.journal.query({ name: 'wait', text })).rows) {
              timed();
              await pools.journal.query({ name: 'ack', text: ACK }, [job.job_id, job.attempt]);
            }
          }
        };
        const working = work();
        const figure = await measure(`journal.append('claimed', 'x', 'Happened')`, () =>
          starts.pop(),
        );
        isOver = true;
        await working;
        return figure;
      },
      inServer: () =>
        measure(`journal.append('timed', 'x', 'Happened')`, () =>
          session.value('DELETE FROM starts RETURNING at'),
        ),
      async graphile() {
        const runner = await startGraphile(pools.graphile, { timed }, {});
        const figure = await measure(`graphile_worker.add_job('timed')`, () => starts.pop());
        await runner.stop();
        return figure;
      },
    },
    ROUNDS,
  );
  const row = { unit: 'ms', against: 'graphile-worker', baseline: delays.graphile, target: 1 };
  report({ ...row, work: 'from commit to a job’s start in Node.js', ours: delays.journal });
  report({
    ...row,
    work: 'from commit to a handler’s start',
    ours: delays.inServer,
    unlike: IN_THE_SERVER,
  });
}

// A database with 500 due jobs of each effect, behind `count` that are scheduled, dead, held or due.
async function crowded(cluster, count) {
  const session = await cluster.createDatabase(`crowd${count}`);
  await session.query(`
    SELECT journal.define_stream('crowd', any_type => true);
    SELECT journal.define_effect('scheduled', 'crowd', types => '{Later,Due}',
      run_at => $$ CASE event.type WHEN 'Later' THEN timestamptz 'infinity' END $$);
    SELECT journal.define_effect('dead', 'crowd', types => '{Broken,Due}',
      run_at => $$ CASE event.type WHEN 'Broken' THEN event.type::timestamptz END $$);
    SELECT journal.define_effect('held', 'crowd', types => '{Stuck,Due}', ordered => true,
      max_attempts => 1);
    SELECT journal.define_effect('due', 'crowd', types => '{Stuck,Due}')`);
  for (const type of ['Later', 'Broken', 'Stuck']) await append(session, 'crowd', count, type);
  await session.query(`
    SELECT journal.nack(job_id, attempt, '') FROM journal.claim('held', 1000000);
    SELECT journal.append('crowd', 'new' || n, 'Due') FROM generate_series(1, 500) n`);
  await session.query('VACUUM');
  return session;
}

async function claimAmongMany(cluster) {
  const count = Math.max(2000, scaled(1_000_000));
  const few = await crowded(cluster, 1000);
  const many = await crowded(cluster, count);
  for (const effect of ['scheduled', 'dead', 'held', 'due']) {
    const cost = async (session) => {
      const row = await session.row(
        `SELECT count(*)::int AS claimed,
                extract(epoch FROM clock_timestamp() - statement_timestamp())::float8 * 1e6 AS cost
         FROM journal.claim('${effect}') WHERE journal.ack(job_id, attempt)`,
      );
      assert.equal(row.claimed, 10);
      return row.cost;
    };
    // One call is too short to be a round, because any pause of the machine multiplies its cost.
    const round = (session) => async () => {
      const calls = [];
      while (calls.length < 10) calls.push(await cost(session));
      return median(calls);
    };
    const costs = await interleave({ few: round(few), many: round(many) }, { rounds: 5 });
    report({
      work: `claiming 10 among ${count.toLocaleString('en')} ${effect} jobs`,
      unit: 'µs',
      ours: costs.many,
      against: 'among 1,000',
      baseline: costs.few,
      target: 1 / 1.25,
    });
  }
}

await withCluster({ settings: { fsync: 'on' } }, async (cluster) => {
  const session = await cluster.connect();
  await session.query(`
    CREATE TABLE starts (at float8);
    CREATE FUNCTION noop(journal.event, uuid) RETURNS void LANGUAGE plpgsql AS 'BEGIN END';
    CREATE FUNCTION note_start(journal.event, uuid) RETURNS void LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO starts VALUES (extract(epoch FROM clock_timestamp()) * 1000); END';
    SELECT journal.define_stream(kind, any_type => true) FROM unnest('{handled,timed,claimed}'::text[]) kind;
    SELECT journal.define_effect('noop', 'handled', 'noop');
    SELECT journal.define_effect('timed', 'timed', 'note_start');
    SELECT journal.define_effect('outside', 'claimed')`);
  const pools = { journal: await openPool(cluster), graphile: await openPool(cluster) };
  await (await startGraphile(pools.graphile, { noop() {} }, {})).stop();
  const boss = new PgBoss({ ...cluster.config(), supervise: false, schedule: false });
  await boss.start();
  await boss.createQueue('noop');

  const setup = { session, pools, boss };
  await oneAtATime(setup);
  await batched(setup);
  await latency(setup);
  await Promise.all([boss.stop({ graceful: false }), pools.journal.end(), pools.graphile.end()]);
  await claimAmongMany(cluster);
});
