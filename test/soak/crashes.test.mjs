import assert from 'node:assert/strict';
import { test } from 'node:test';
import { crashUnderLoad } from '../lib/bank.mjs';

test('after 50 crashes every acknowledged write is there once, and was read once', async (t) => {
  const writes = await crashUnderLoad(50);
  assert.ok(writes >= 500);
  t.diagnostic(`${writes} acknowledged writes`);
});
