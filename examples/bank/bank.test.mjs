import assert from 'node:assert/strict';
import { test } from 'node:test';
import { root, seededRandom, sleep, withCluster } from '../../test/lib/index.mjs';

const ACCOUNTS = ['a', 'b', 'c', 'd', 'e'];
const TOTAL = '500.00';

/** Sends transfers, and gives those that were answered. */
async function client(cluster, name, random) {
  const connect = () => cluster.connect({ user: 'teller' });
  const session = await connect();
  const done = [];
  for (let n = 0; n < 25; n++) {
    const [from, to] = random.shuffled(ACCOUNTS);
    const input = { from, to, amount: random.int(1, 6000) / 100, reference: `${name}-${n}` };
    const send = (through) =>
      through.value(`SELECT journal.run('transfer', $1, idempotency_key => $2)`, [
        input,
        input.reference,
      ]);

    // The connection breaks with the request under way, so the retry races with it.
    if (random.chance(0.15)) {
      const doomed = await connect();
      const lost = send(doomed).catch(() => {});
      await sleep(random.int(0, 2));
      doomed.connection.stream.destroy();
      await lost;
    }
    try {
      const answer = await send(session);
      if (random.chance(0.3)) assert.deepEqual(await send(session), answer);
      done.push({ ...input, answer });
    } catch (error) {
      // The broken call may still succeed after this one, but no more than once.
      if (error.code !== 'PT409') throw error;
    }
  }
  return done;
}

test('16 clients transfer, lose replies and retry', () =>
  withCluster({}, async (cluster) => {
    await cluster.psql(`\\i ${root}/examples/bank/schema.sql`);
    const auditor = await cluster.connect();
    await auditor.query('CREATE ROLE teller LOGIN; GRANT SELECT, UPDATE ON accounts TO teller');
    await auditor.query(
      `SELECT journal.append('account', id, 'Opened', '{"balance": 100}') FROM unnest($1::text[]) id`,
      [ACCOUNTS],
    );

    const random = seededRandom();
    let running = true;
    const clients = Promise.all(
      Array.from({ length: 16 }, (_, name) => client(cluster, name, random.fork())),
    ).finally(() => (running = false));
    const audit = async () => {
      while (running) assert.equal(await auditor.value('SELECT sum(balance) FROM accounts'), TOTAL);
    };
    const done = (await Promise.all([clients, audit()]))[0].flat();
    assert.ok(done.length > 200);

    const withdrawals = await auditor.rows(`
      SELECT data->>'reference' AS reference, count(*)::integer AS events,
             max(version) FILTER (WHERE type = 'Withdrawn')::integer AS version
      FROM account_events WHERE type <> 'Opened' GROUP BY 1`);
    assert.ok(withdrawals.every(({ events }) => events === 2));
    const versions = new Map(withdrawals.map(({ reference, version }) => [reference, version]));
    for (const { reference, answer } of done) assert.equal(versions.get(reference), answer.version);
    assert.deepEqual(
      await auditor.row(`SELECT sum(balance), min(balance) >= 0 AS covered,
        bool_and((journal.verify('account', id)).ok) AS verified FROM accounts`),
      { sum: TOTAL, covered: true, verified: true },
    );
    assert.doesNotMatch(cluster.log(), /deadlock/);
  }));
