// One reservation from booking to the front desk's list, on the server that PGHOST names.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { followFrontDesk } from './front-desk.js';
import { handle } from './handle.js';
import { sendConfirmations } from './mailer.js';
import { migrate } from './migrate.js';

const pool = new pg.Pool();
await migrate(pool);

const id = randomUUID();
const booking = { guest: 'guest@example.com', arrival: '2030-05-01', cents: 24000 };
await handle(pool, id, { type: 'book', data: booking }, 'request-1');
await handle(pool, id, { type: 'pay', data: { cents: 4000 } }, 'request-2');
await handle(pool, id, { type: 'pay', data: { cents: 4000 } }, 'request-2');

const stop = new AbortController();
await Promise.all([
  followFrontDesk(pool, stop.signal),
  sendConfirmations(pool, async (_, { guest }) => console.log(`Mail to ${guest}`), stop.signal),
  sleep(1000).then(() => stop.abort()),
]);
console.log((await pool.query('SELECT guest, cents_due FROM front_desk')).rows);
await pool.end();
