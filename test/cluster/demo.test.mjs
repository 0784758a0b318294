import assert from 'node:assert/strict';
import { test } from 'node:test';
import { root, withCluster } from '../lib/index.mjs';

test('the demo raises its two errors, finds the damage and repairs it', () =>
  withCluster({}, async (cluster) => {
    const { stdout, stderr } = await cluster.tool('psql', [
      '-Xq',
      '-f',
      `${root}/examples/demo.sql`,
    ]);
    assert.deepEqual(stderr.match(/(?<=ERROR: +)\w+/g), ['CONFLICT', 'DIRECT_WRITE']);
    assert.match(stdout, /^ok +\| f$/m);
    assert.deepEqual(await cluster.sql('TABLE orders'), [
      { id: 'o-1', total: '29.50', status: 'paid', version: 3 },
    ]);
  }));
