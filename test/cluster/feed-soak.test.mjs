import { soakTest } from '../lib/feed.mjs';

soakTest({ seed: 1, transactions: 40 });
