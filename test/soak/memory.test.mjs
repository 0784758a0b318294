import { test } from 'node:test';
import { testMemory } from '../lib/memory.mjs';

test('memory stays flat over a million writes', (t) => testMemory(t, 1_000_000));
