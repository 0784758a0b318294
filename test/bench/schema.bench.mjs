// What a schema adds to the server time of an entity write: five fields as zod describes them, with
// its patterns for a uuid and a timestamp.
import { z } from 'zod';
import { interleave, report, scaled, serverTime, withCluster } from '../lib/bench.mjs';

const writes = scaled(10_000, 500);
const schema = z.toJSONSchema(
  z.object({
    order_id: z.uuid(),
    quantity: z.int().positive(),
    price: z.number().min(0),
    currency: z.enum(['EUR', 'USD', 'GBP']),
    at: z.iso.datetime(),
  }),
);

await withCluster({ settings: { autovacuum: 'off', jit: 'off' } }, async (cluster) => {
  const session = await cluster.connect();
  await session.query(`
    CREATE TABLE orders (id text PRIMARY KEY, version integer NOT NULL DEFAULT 0, total numeric NOT NULL);
    SELECT journal.define_entity('order', 'orders');
    SELECT journal.define_event('order', 'Opened', on_create => 'total = 0');
    CREATE TABLE lines AS
      SELECT n::text AS id, jsonb_build_object('order_id', gen_random_uuid(), 'quantity', 1 + n % 9,
        'price', round(n % 5000 / 100.0, 2), 'currency', 'USD', 'at', '2030-01-31T12:00:00.123Z') AS data
      FROM generate_series(1, ${writes}) n;
    SELECT count(journal.append('order', id, 'Opened')) FROM lines`);

  // Two types of one kind, so that both write to the same pages.
  const contenders = {};
  for (const [type, rules] of [
    ['checked', schema],
    ['trusted', null],
  ]) {
    await session.query(
      `SELECT journal.define_event('order', $1, schema => $2, on_update => $$ total = total + (event.data->>'price')::numeric $$)`,
      [type, rules],
    );
    const write = () =>
      session.query(`SELECT count(journal.append('order', id, $1, data)) FROM lines`, [type]);
    contenders[type] = async () => {
      await session.query('VACUUM orders');
      return ((await serverTime(session, write)) * 1000) / writes;
    };
  }
  const { checked, trusted } = await interleave(contenders, { rounds: 21, warmups: 2 });
  report({
    work: 'entity write with a five-field schema',
    unit: 'µs',
    ours: checked,
    against: 'the same write with no schema',
    baseline: trusted,
    target: 1 / 1.1,
  });
});
