// The journal writes tables and indexes without the executor, so it must notice by itself when
// maintenance replaces them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertFilesSound, assertSound, Load, openBank } from '../lib/bank.mjs';
import { eventually, scratchFolder, seededRandom, withCluster } from '../lib/index.mjs';

/** Runs `body` beside three writers and a consumer, none of which may fail. */
async function underLoad(cluster, load, body) {
  const random = seededRandom(3);
  const [consumer, ...writers] = await cluster.connectMany(4);
  let isOn = true;
  const repeat = async (step) => {
    while (isOn) await step();
  };
  await Promise.all([
    ...writers.map((writer) => repeat(load.write.bind(load, writer, random.fork()))),
    repeat(() => consumer.query('SELECT consume(), pg_sleep(0.02)')),
    body().finally(() => (isOn = false)),
  ]);
}

test('indexes are built and rebuilt, and tables vacuumed and dumped, beside writers', () =>
  withCluster({ settings: { 'journal.retry_delay': '5ms' } }, async (cluster) => {
    await openBank(cluster);
    const admin = await cluster.connect();
    const load = new Load();
    const file = `${scratchFolder()}/dump`;
    await underLoad(cluster, load, async () => {
      for (const command of [
        'CREATE INDEX CONCURRENTLY ON accounts (version)',
        'CREATE INDEX CONCURRENTLY ON log_events (recorded_at)',
        'REINDEX SCHEMA CONCURRENTLY public',
        ...['jobs', 'answers', 'write_keys', 'gates'].map(
          (t) => `REINDEX TABLE CONCURRENTLY journal_private.${t}`,
        ),
        'DROP INDEX CONCURRENTLY accounts_by_balance',
        'VACUUM (FREEZE, ANALYZE)',
        ...['accounts', 'account_events', 'log_events'].map((table) => `VACUUM FULL ${table}`),
        ...['jobs', 'answers', 'write_keys', 'gates'].map(
          (table) => `VACUUM FULL journal_private.${table}`,
        ),
      ]) {
        const goal = load.acknowledged.size + 2;
        await admin.query(command);
        await eventually(() => load.acknowledged.size >= goal, { interval: 2 });
      }
      await cluster.tool('pg_dump', ['-Fd', '-j2', '--no-sync', '-f', file]);
    });
    assert.ok(load.acknowledged.size > 20);
    await load.assertStored(admin);
    await assertSound(admin);
    await assertFilesSound(cluster, admin);

    const copy = await cluster.createDatabase('copy', { extension: false });
    await cluster.tool('pg_restore', ['--exit-on-error', '-j2', '-d', 'copy', file]);
    await copy.query('SELECT journal.activate()');
    await assertSound(copy);
  }));
