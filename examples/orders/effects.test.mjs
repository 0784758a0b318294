import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually, root, withCluster } from '../../test/lib/index.mjs';
import { answers, withReceiver } from '../../test/lib/receiver.mjs';

// The mail service has a bad day before it takes the first message.
const troubles = [
  answers.status(500),
  answers.status(429, { 'Retry-After': '1' }),
  answers.status(302, { Location: '/moved' }),
  answers.endless(503),
  answers.hangUp,
];
const answer = ({ event, attempt }) =>
  event.entity_id === 'paid' && event.version === 1 ? troubles[attempt - 1] : undefined;

test('orders are mailed, closed after payment, and expire without it', () =>
  withReceiver({ answer }, ({ url, secret, requests }) =>
    withCluster({ settings: { 'journal.retry_delay': '2ms' } }, async (cluster) => {
      await cluster.psql(
        `\\i ${root}/examples/orders/schema.sql\n\\i ${root}/examples/orders/effects.sql`,
        { args: ['-v', `mail_url=${url}/mail`, '-v', `mail_secret=${secret}`] },
      );
      const db = await cluster.connect();
      const run = (command, input) =>
        db.query(`SELECT journal.run($1, $2, '{"actor": "c-1"}')`, [command, input]);
      for (const id of ['paid', 'forgotten']) {
        await run('place_order', { id, email: 'c-1@example.com', total: 25.5 });
      }
      await run('pay_order', { id: 'paid', amount: 25.5 });

      const expiries = await db.rows(`
        SELECT job_id, entity_id, run_at = recorded_at + '15 minutes' AS is_on_time
        FROM journal.jobs JOIN journal.events USING (kind, entity_id, version)
        WHERE effect = 'expire_order'`);
      assert.deepEqual(
        expiries.map((job) => [job.entity_id, job.is_on_time]),
        [['forgotten', true]],
      );
      // Instead of waiting the 15 minutes.
      await db.query('SELECT journal.retry($1)', [expiries[0].job_id]);
      await eventually(() => db.value('SELECT NOT EXISTS (SELECT FROM journal.jobs)'));

      assert.deepEqual(await db.rows('SELECT id, status FROM orders ORDER BY id'), [
        { id: 'forgotten', status: 'expired' },
        { id: 'paid', status: 'closed' },
      ]);
      const [, payment, closing] = await db.rows(`SELECT * FROM journal.load('order', 'paid')`);
      assert.deepEqual([closing.cause_seq, closing.meta], [payment.seq, { actor: 'shop' }]);

      assert.ok(requests.every(({ signed, path }) => signed && path === '/mail'));
      const mails = (id) =>
        requests.filter(({ event }) => event.entity_id === id).map(({ event }) => event.type);
      assert.deepEqual(mails('paid'), [...Array(6).fill('OrderPlaced'), 'OrderPaid']);
      assert.deepEqual(mails('forgotten'), ['OrderPlaced', 'OrderExpired']);
    }),
  ));
