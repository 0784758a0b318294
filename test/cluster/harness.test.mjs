// The other cluster tests prove nothing unless a crash, a standby and a dump here are real ones.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { seededRandom, withCluster } from '../lib/index.mjs';

test('an immediate stop needs recovery, and a destroyed cluster is gone', async () => {
  const folder = await withCluster({ settings: { work_mem: '5MB' } }, async (cluster) => {
    await cluster.sql('CREATE TABLE t (n integer)');
    const { transactions } = await cluster.pgbench('INSERT INTO t VALUES (1)', { transactions: 7 });
    await cluster.restart('immediate');
    assert.match(cluster.log(), /automatic recovery in progress/);
    assert.equal(
      await cluster.psql('SELECT count(*) FROM t; SHOW work_mem'),
      `${transactions}\n5MB`,
    );
    assert.match((await cluster.tool('pg_dump', [])).stdout, /CREATE EXTENSION .* journal/);
    return cluster.host;
  });
  assert.equal(fs.existsSync(folder), false);
});

test('a standby follows its primary and takes writes once promoted', () =>
  withCluster({}, async (primary) => {
    await primary.withStandby(async (standby) => {
      await primary.sql('CREATE TABLE t AS SELECT 1 AS n');
      await standby.catchUp(primary);
      const session = await standby.connect();
      await assert.rejects(session.query('INSERT INTO t VALUES (2)'), { code: '25006' });
      await standby.promote();
      assert.deepEqual(await session.column('INSERT INTO t VALUES (2); TABLE t'), [1, 2]);
    });
  }));

test('a seed repeats its choices, and they cover the range', () => {
  const rolls = (random) => Array.from({ length: 200 }, () => random.int(1, 6));
  assert.deepEqual(rolls(seededRandom(7)), rolls(seededRandom(7)));
  assert.deepEqual([...new Set(rolls(seededRandom(7)))].sort(), [1, 2, 3, 4, 5, 6]);
});
