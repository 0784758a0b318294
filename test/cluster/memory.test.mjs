import { test } from 'node:test';
import { testMemory } from '../lib/memory.mjs';

test('memory stays flat over 10,000 writes', (t) => testMemory(t, 10_000));
