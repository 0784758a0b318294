import { fuzzTests } from '../lib/fuzz.mjs';

fuzzTests({ seed: 2, rounds: Math.ceil(10_000 * Number(process.env.SCALE ?? 1)) });
