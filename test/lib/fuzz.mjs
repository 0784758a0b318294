// The fuzz tests, which the quick suite and the soak run at different lengths.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { seededRandom, startCluster } from './index.mjs';
import { fuzzReducers } from './reducer-fuzz.mjs';
import { fuzzDamaged, fuzzPatterns, fuzzSchemas } from './schema-fuzz.mjs';

// A fuzz that stopped reaching one of its outcomes would pass while testing little.
const fuzzers = [
  ['schemas agree with a model', fuzzSchemas, ['valid', 'invalid']],
  ['patterns agree with JavaScript', fuzzPatterns, ['valid', 'invalid']],
  ['damaged schemas are run or refused', fuzzDamaged, ['answered', 'JN011']],
  ['reducers agree with UPDATE and replay, or are refused', fuzzReducers, ['written', 'JN011']],
];

export function fuzzTests({ seed, rounds }) {
  let cluster;
  before(async () => {
    cluster = await startCluster({ settings: { statement_timeout: '30s' } });
  });
  after(() => cluster.destroy());

  for (const [name, fuzz, outcomes] of fuzzers) {
    test(name, async (t) => {
      await cluster.ready();
      const random = seededRandom(seed);
      const tally = await fuzz(await cluster.connect(), random, rounds);
      t.diagnostic(`seed ${random.seed}: ${JSON.stringify(tally)}`);
      for (const outcome of outcomes) assert.ok(tally[outcome] > rounds / 20, outcome);
    });
  }
}
