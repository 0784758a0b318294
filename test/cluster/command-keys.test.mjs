// How a command's key is held: by a lock while it runs, and by its stored answer afterwards.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { untilBlocked, withCluster } from '../lib/index.mjs';

const SCHEMA = `
  SELECT journal.define_stream('log', any_type => true);
  CREATE FUNCTION tick(again jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
  BEGIN
    PERFORM pg_advisory_xact_lock_shared(1);
    IF again::boolean THEN PERFORM journal.run('tick', 'false', idempotency_key => 'nested'); END IF;
    RETURN to_jsonb(journal.append('log', 'a', 'Ticked'));
  END $$;
  SELECT journal.define_command('tick', 'tick');`;

const tick = (key, again = false) =>
  `SELECT journal.run('tick', '${again}', idempotency_key => '${key}')`;

test('a key is held from the start of its command to the end of its transaction', () =>
  withCluster({ settings: { lock_timeout: '20s' } }, async (cluster) => {
    await cluster.psql(SCHEMA);
    const [first, second, observer] = await cluster.connectMany(3);

    await observer.query('SELECT pg_advisory_lock(1)');
    await first.query('BEGIN');
    const running = first.value(tick('k'));
    await untilBlocked(observer, first);
    const retry = second.value(tick('k'));
    await untilBlocked(observer, second);
    await observer.query('SELECT pg_advisory_unlock(1)');
    assert.equal(await running, 1);
    await untilBlocked(observer, second);
    assert.equal(await first.value(tick('k')), 1, 'the holder can retry while another waits');
    await first.query('COMMIT');
    assert.equal(await retry, 1);

    await first.query(`BEGIN; SAVEPOINT undo; ${tick('undone')}`);
    const successor = second.value(tick('undone'));
    await untilBlocked(observer, second);
    await first.query('ROLLBACK TO undo');
    assert.equal(await successor, 2, 'a rollback to a savepoint frees the key');

    await first.query(`
      SELECT journal.run('tick', 'false', idempotency_key => (n / 2)::text),
             journal.create('log', 'Made', idempotency_key => (n / 2)::text)
      FROM generate_series(1, 100) n`);
    const locks = `SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objsubid > 2`;
    assert.equal(await first.value(locks), '0', 'used keys take no room in the lock table');
    await first.query('ROLLBACK');

    assert.equal(await first.value(tick('nested', true)), 4);
    assert.equal(await first.value(tick('nested', true)), 4, 'a command may pass its key on');
  }));

test('SERIALIZABLE counts a recall as a read of its key, and a new key as none', () =>
  withCluster({}, async (cluster) => {
    // The row in answers stands for a key that 0.1.0 stored for a write.
    await cluster.psql(`${SCHEMA}
      CREATE TABLE refunds (key text);
      INSERT INTO journal_private.answers (scope, key, expires_at, request, erased, version)
      VALUES ('3:logold', gen_random_uuid(), 'infinity', gen_random_uuid(), false, 1);
      SELECT journal.append('log', 'a', 'Paid', idempotency_key => 'earlier')`);
    const [refunder, payer] = await cluster.connectMany(2);
    const begin = 'BEGIN ISOLATION LEVEL SERIALIZABLE';

    await payer.query(
      `${begin}; SELECT journal.append('log', 'a', 'Paid', idempotency_key => 'new')`,
    );
    const read = await payer.column(`
      SELECT relation::regclass::text FROM pg_locks
      WHERE mode = 'SIReadLock' AND relation::regclass::text ~ 'answers|write_keys'`);
    assert.deepEqual(read, []);
    await payer.query('ROLLBACK');

    // Each acts only because the other has not.
    await refunder.query(begin);
    assert.equal(await refunder.value(`SELECT journal.recall('log', 'a', 'k')`), null);
    await payer.query(`${begin}; TABLE refunds;
      SELECT journal.append('log', 'a', 'Paid', idempotency_key => 'k'); COMMIT`);
    await assert.rejects(refunder.query(`INSERT INTO refunds VALUES ('k'); COMMIT`), {
      code: '40001',
    });
  }));
