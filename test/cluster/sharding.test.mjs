// examples/sharding: writes spread over two servers by PL/Proxy.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readSource, withCluster } from '../lib/index.mjs';

async function exercise(shards) {
  const direct = await Promise.all(shards.map((shard) => shard.connect()));
  for (const db of direct) {
    await db.query(`${readSource('test/fixtures/orders.sql')}
      CREATE FUNCTION pay(input jsonb) RETURNS jsonb LANGUAGE sql
      RETURN to_jsonb(journal.append('order', input->>'id', 'Paid'));
      SELECT journal.define_command('pay', 'pay')`);
  }
  const router = await shards[0].createDatabase('router', { extension: false });
  const args = shards.flatMap((shard, n) => ['-v', `shard${n}=${shard.conninfo()}`]);
  await shards[0].psql(readSource('examples/sharding/router.sql'), { database: 'router', args });

  const cursors = ['0', '0'];
  const seen = [];
  async function follow() {
    for (const shard of [0, 1]) {
      for (const event of await router.rows('SELECT * FROM sharded.events($1, $2, 7)', [
        shard,
        cursors[shard],
      ])) {
        seen.push(event);
        cursors[shard] = event.seq;
      }
    }
  }

  const ids = Array.from({ length: 40 }, (_, n) => `o-${n}`);
  const writers = await shards[0].connectMany(4, { database: 'router' });
  await Promise.all([
    ...writers.map(async (writer, n) => {
      for (const id of ids.slice(10 * n, 10 * n + 10)) {
        await writer.query(`SELECT sharded.append('order', $1, 'Placed', '{"total": 1}', 0)`, [id]);
        const pay = `SELECT sharded.run($1, 'pay', $2, idempotency_key => $1)`;
        assert.deepEqual(
          [await writer.value(pay, [id, { id }]), await writer.value(pay, [id, { id }])],
          [2, 2],
        );
      }
    }),
    (async () => {
      for (const deadline = Date.now() + 30_000; seen.length < 80 && Date.now() < deadline;)
        await follow();
    })(),
  ]);
  await follow();
  for (const id of ids) {
    assert.deepEqual(
      seen.filter((event) => event.entity_id === id).map((event) => event.version),
      ['1', '2'],
    );
  }
  const homes = await Promise.all(direct.map((db) => db.column('SELECT id FROM orders')));
  assert.deepEqual(homes.flat().sort(), [...ids].sort());
  assert.ok(homes.every((home) => home.length >= 10));
  assert.deepEqual(await router.column(`SELECT type FROM sharded.load('order', 'o-1')`), [
    'Placed',
    'Paid',
  ]);
  await assert.rejects(
    router.query(`SELECT sharded.append('order', 'o-1', 'Noted', expected_version => 1)`),
    { code: 'JN001' },
  );

  // What sharding gives up: the router's transaction does not reach the shards.
  await router.query(`BEGIN; SELECT sharded.append('order', 'o-1', 'Noted'); ROLLBACK`);
  assert.equal(await router.value(`SELECT count(*) FROM sharded.load('order', 'o-1')`), '3');

  const damaged = homes.map(([id]) => id);
  for (const [n, db] of direct.entries()) {
    await db.query('CALL surgery($1)', [`UPDATE orders SET total = 0 WHERE id = '${damaged[n]}'`]);
  }
  assert.deepEqual(
    (await router.column(`SELECT entity_id FROM sharded.verify_all('order')`)).sort(),
    damaged.sort(),
  );

  await shards[1].stop();
  const note = (id) => router.query(`SELECT sharded.append('order', $1, 'Noted')`, [id]);
  await assert.rejects(note(homes[1][1]));
  await note(homes[0][1]);
}

test('two shards take writes by entity id, and a cursor for each sees every event once', (t) =>
  withCluster({}, async (first) => {
    const available = await first.sql(`SELECT FROM pg_available_extensions WHERE name = 'plproxy'`);
    if (!available.length) return t.skip('this server has no PL/Proxy');
    await withCluster({}, (second) => exercise([first, second]));
  }));
