// What the tests of backups and crashes share, over test/fixtures/bank.sql.
import assert from 'node:assert/strict';
import { eventually, readSource, seededRandom, sleep, withCluster } from './index.mjs';

export const openBank = (cluster, database) =>
  cluster.psql(readSource('test/fixtures/bank.sql'), { database });

/** Gives the command's answer. The token is also its idempotency key. */
export const transfer = (session, from, to, token) =>
  session.value(`SELECT journal.run('transfer', $1, idempotency_key => $2)`, [
    { from, to, token },
    token,
  ]);

/** Lets every reader catch up, then checks that each saw each event once, and that rows replay. */
export async function assertSound(session) {
  await eventually(
    () =>
      session.value(`
        SELECT consume() IS NULL AND journal.wait_for('async') AND journal.wait_for('inline')
           AND NOT EXISTS (SELECT FROM journal.jobs WHERE effect LIKE 'on %')`),
    { timeout: 60_000 },
  );
  assert.deepEqual(await session.column('TABLE faults LIMIT 10'), []);
}

export async function assertFilesSound(cluster, session) {
  await session.query('CREATE EXTENSION amcheck');
  const schemas = ['--schema=public', '--schema=journal_private'];
  await cluster.tool('pg_amcheck', [...schemas, '--heapallindexed', '--parent-check']);
}

/** Each write stores `size` events that carry its token, or none. */
export class Load {
  acknowledged = new Map();
  inDoubt = new Map();
  #tokens = 0;

  async write(session, random) {
    const token = `t${++this.#tokens}`;
    const id = () => `h${random.int(1, 30)}`;
    const [from, to, size] = [id(), id(), random.pick([1, 1, 3, 40])];
    const batch = [id(), JSON.stringify(Array(size).fill({ type: 'Noted', data: { token } }))];
    const append = (on) => on.query(`SELECT journal.append_batch('log', $1, $2)`, batch);
    if (random.chance(0.15)) {
      await session.query('BEGIN');
      await append(session);
      return session.query('ROLLBACK');
    }
    const write = random.chance(0.5)
      ? { size: 2, send: (on) => transfer(on, from, to, token), hasKey: true }
      : { size, send: append };
    this.inDoubt.set(token, write);
    await this.#send(session, token);
  }

  async #send(session, token) {
    const { send, size } = this.inDoubt.get(token);
    await send(session);
    this.inDoubt.delete(token);
    this.acknowledged.set(token, size);
  }

  /** As a client would that lost the reply. */
  async retry(session) {
    for (const [token, { hasKey }] of this.inDoubt) if (hasKey) await this.#send(session, token);
  }

  async assertStored(session) {
    const rows = await session.rows(
      `SELECT data->>'token' AS token, count(*)::int FROM stored GROUP BY 1`,
    );
    const certain = rows.filter(({ token, count }) => this.inDoubt.get(token)?.size !== count);
    assert.deepEqual(new Map(certain.map(({ token, count }) => [token, count])), this.acknowledged);
  }
}

/** Repeats `step` until the crash takes its session. Any other error is a fault. */
async function untilCrash(step) {
  try {
    for (;;) await step();
  } catch (error) {
    const isCrash = !/^[0-9A-Z]{5}$/.test(error.code) || /^(57P0|EPIPE)/.test(error.code);
    if (!isCrash) throw error;
  }
}

async function crash(cluster, way, victims) {
  if (way === 'server') return cluster.restart('immediate');
  const restarts = () => cluster.log().split('reinitializing').length;
  const before = restarts();
  process.kill(victims[way], 'SIGKILL');
  await eventually(() => restarts() > before, { timeout: 60_000 });
  await cluster.ready();
}

/**
 * Crashes the server `rounds` times under writers, a consumer, the worker, checkpoints and rebuilds,
 * and checks what is left. Gives the number of acknowledged writes.
 */
export const crashUnderLoad = (rounds) =>
  withCluster({ settings: { 'journal.retry_delay': '5ms' } }, async (cluster) => {
    const random = seededRandom(11);
    const load = new Load();
    await openBank(cluster);
    for (let round = 0; round < rounds; round++) {
      const [admin, consumer, rebuilder, ...writers] = await cluster.connectMany(6);
      await load.retry(admin);
      const victims = {
        writer: writers[0].processID,
        worker: await eventually(() => admin.value('SELECT worker_pid FROM journal.status')),
      };
      const goal = load.acknowledged.size + random.int(10, 60);
      const every = (ms, session, sql) => () => sleep(ms).then(() => session.query(sql));
      const steps = [
        ...writers.map((writer) => load.write.bind(load, writer, random.fork())),
        every(10, consumer, 'SELECT consume(50)'),
        every(random.int(20, 200), admin, 'CHECKPOINT'),
        every(random.int(20, 600), rebuilder, `CALL journal.rebuild('inline')`),
      ];
      const running = Promise.all(steps.map(untilCrash));
      await Promise.race([
        running,
        eventually(() => load.acknowledged.size >= goal, { timeout: 60_000 }),
      ]);
      await crash(cluster, ['server', 'writer', 'worker'][round % 3], victims);
      await running;
    }
    const session = await cluster.connect();
    await load.retry(session);
    await load.assertStored(session);
    await assertSound(session);
    await assertFilesSound(cluster, session);
    assert.doesNotMatch(cluster.log(), /terminated by signal (?!9)|PANIC/);
    return load.acknowledged.size;
  });
