import { fuzzTests } from '../lib/fuzz.mjs';

fuzzTests({ seed: 1, rounds: 400 });
