// Signed webhooks a second, to a receiver on loopback that answers at once.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import { elapsed, eventually, interleave, report, scaled, withCluster } from '../lib/bench.mjs';

const count = scaled(20_000, 100);
let received = 0;
const server = http.createServer((request, response) => {
  request.resume().on('end', () => {
    received++;
    response.writeHead(204).end();
  });
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const url = `http://127.0.0.1:${server.address().port}/`;

await withCluster({ settings: { fsync: 'on' } }, async (cluster) => {
  const db = await cluster.connect();
  await db.query(`SELECT journal.define_stream('order', any_type => true);
    SELECT journal.define_service('mail', '${url}', 'whsec_${'c2VjcmV0'.repeat(4)}');
    SELECT journal.define_effect('mail', 'order', service => 'mail')`);

  const webhooks = async () => {
    await db.query(`SELECT journal.pause('mail');
      SELECT journal.append('order', n, 'Placed', jsonb_build_object('note', repeat('x', 140)))
      FROM generate_series(1, ${count}) n`);
    received = 0;
    const milliseconds = await elapsed(async () => {
      await db.query(`SELECT journal.resume('mail')`);
      await eventually(() => received >= count, { interval: 2, timeout: 300_000 });
      await eventually(() => db.value('SELECT NOT EXISTS (SELECT FROM journal.jobs)'), {
        interval: 2,
      });
    });
    assert.equal(received, count);
    return (count * 1000) / milliseconds;
  };
  const { webhooks: ours } = await interleave({ webhooks }, { rounds: 3 });
  report({ work: 'signed webhooks to a receiver on loopback', unit: 'webhooks/s', ours });
});
server.close().closeAllConnections();
