import { soakTest } from '../lib/feed.mjs';

soakTest({ seed: 2, transactions: Math.ceil(3000 * Number(process.env.SCALE ?? 1)) });
