// A lease that its holder changes, as a waiting claim sees it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { withHandlers } from '../lib/effects.mjs';
import { untilAsleep } from '../lib/index.mjs';

test('a waiting claim gets a job whose lease was shortened', () =>
  withHandlers({}, async (session, cluster) => {
    const worker = await cluster.connect();
    await session.query(`SELECT journal.define_effect('e', 'log'), put('a', 'x')`);
    const job = await session.row(`SELECT * FROM journal.claim('e', lease => '1h')`);
    await worker.query(`SET statement_timeout = '10s'`);
    const claiming = worker.row(`SELECT * FROM journal.claim('e', wait => '1h')`);
    await untilAsleep(session, worker);
    await session.query(`SELECT journal.extend($1, $2, '1ms')`, [job.job_id, job.attempt]);
    const taken = await claiming;
    assert.deepEqual([taken.job_id, taken.attempt], [job.job_id, 2]);
  }));
