// What cluster tests, soak tests and benchmarks import.
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { root } from './process.mjs';

export { default as pg } from 'pg';
export {
  Cluster,
  scratchFolder,
  stageInstallation,
  startCluster,
  withCluster,
} from './cluster.mjs';
export { asServer, root, run } from './process.mjs';
export { seededRandom } from './random.mjs';
export { sleep };

/** Calls `probe` until it neither throws nor gives false, null or undefined; gives its answer. */
export async function eventually(probe, { timeout = 20_000, interval = 20 } = {}) {
  for (const deadline = Date.now() + timeout; ; await sleep(interval)) {
    try {
      const answer = await probe();
      if (answer !== false && answer != null) return answer;
      throw new Error(`Still ${answer} after ${timeout} ms: ${probe}`);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Waits until each of `sessions` waits for a lock. */
export async function untilBlocked(observer, ...sessions) {
  for (const { processID } of sessions) {
    await eventually(() => observer.value(`SELECT pg_blocking_pids($1) <> '{}'`, [processID]));
  }
}

/** Waits until a process meets a condition on pg_stat_activity, and gives its pid. */
export const untilWaiting = (observer, condition) =>
  eventually(() => observer.value(`SELECT pid FROM pg_stat_activity WHERE ${condition}`));

/** Waits until `session` sleeps inside the journal, as a poll or a claim with a wait does. */
export const untilAsleep = (observer, { processID }) =>
  untilWaiting(observer, `pid = ${processID} AND wait_event_type = 'Extension'`);

/** Waits until `session` has no lock. An idle backend takes one briefly to refresh its caches. */
export const untilUnlocked = (observer, { processID }) =>
  eventually(() =>
    observer.value('SELECT NOT EXISTS (SELECT FROM pg_locks WHERE pid = $1)', [processID]),
  );

/** The text of a file, named from the top folder. */
export const readSource = (file) => fs.readFileSync(`${root}/${file}`, 'utf8');

/** `{path, skip}` for a file of test data. `skip` is false, or the reason to skip a test. */
export function testData(name) {
  const file = path.resolve(root, process.env.JOURNAL_DATA ?? '../shared/data', name);
  return { path: file, skip: !fs.existsSync(file) && `needs ${name} in JOURNAL_DATA` };
}
