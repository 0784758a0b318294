// What `run` adds to calling its handler, and what an idempotency key costs, in server time.
import assert from 'node:assert/strict';
import { interleave, report, scaled, serverTime, withCluster } from '../lib/bench.mjs';

const calls = scaled(10_000, 500);

const settings = { autovacuum: 'off', jit: 'off', min_wal_size: '1GB', max_wal_size: '4GB' };
await withCluster({ settings }, async (cluster) => {
  const admin = await cluster.connect();
  // A server that has run for a while reuses its WAL files. Making a new one would add half to the
  // time of whichever turn it fell in.
  await admin.query(`
    SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal() FROM generate_series(1, 64);
    CHECKPOINT`);
  await admin.query(`
    CREATE TABLE orders (id text PRIMARY KEY, total numeric NOT NULL, status text NOT NULL, version integer);
    SELECT journal.define_entity('order', 'orders');
    SELECT journal.define_event('order', 'Opened', on_create => $$ total = 0, status = 'open' $$);
    SELECT journal.define_event('order', 'Added', require => $$ status = 'open' $$,
      on_update => $$ total = total + (event.data->>'price')::numeric $$);
    CREATE FUNCTION add_item(input jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
    BEGIN
      RETURN jsonb_build_object('version', journal.append('order', input->>'id', 'Added', input));
    END $$;
    SELECT journal.define_command('add_item', 'add_item',
      '{"required": ["id", "price"], "properties": {"id": {"type": "string"}, "price": {"type": "number"}}}');
    CREATE TABLE requests AS
      SELECT n::text AS id, md5(n::text) AS key, jsonb_build_object('id', n::text, 'price', 19.99,
        'sku', gen_random_uuid(), 'note', 'leave it with the neighbour if nobody is at home') AS input
      FROM generate_series(1, ${calls}) n;
    SELECT count(journal.append('order', id, 'Opened')) FROM requests;
    CREATE ROLE writer LOGIN;
    GRANT SELECT, UPDATE ON orders, requests TO writer`);

  const writer = await cluster.connect({ user: 'writer' });
  let runs = 0;
  const contender = (call) => async (round) => {
    await admin.query('VACUUM orders');
    const sql = `SELECT count(${call.replace('$key', `key || '${round}'`)}) FROM requests`;
    runs++;
    return ((await serverTime(writer, () => writer.query(sql))) * 1000) / calls;
  };
  const time = await interleave(
    {
      handler: contender('add_item(input)'),
      run: contender(`journal.run('add_item', input)`),
      keyedRun: contender(`journal.run('add_item', input, idempotency_key => $key)`),
      append: contender(`journal.append('order', id, 'Added', input)`),
      keyedAppend: contender(
        `journal.append('order', id, 'Added', input, idempotency_key => $key)`,
      ),
    },
    { rounds: 20, warmups: 1 },
  );
  assert.equal(Number(await admin.value('SELECT count(*) FROM order_events')), calls * (runs + 1));

  for (const [work, ours, against, baseline, target] of [
    ['run, with an input schema', time.run, 'calling its handler', time.handler, 1 / 1.2],
    ['entity write with an idempotency key', time.keyedAppend, 'no key', time.append, 1 / 1.35],
    ['run with an idempotency key', time.keyedRun, 'no key', time.run, 1 / 1.6],
  ]) {
    report({ work, unit: 'µs', ours, against, baseline, target });
  }

  const bytes = await admin.value(`
    SELECT pg_total_relation_size('journal_private.write_keys') / count(*)::float8
    FROM journal_private.write_keys`);
  report({
    work: "a write's idempotency key, with row and indexes",
    unit: 'bytes',
    ours: bytes,
    against: 'the budget',
    baseline: 150,
    target: 1,
  });
});
