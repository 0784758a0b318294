// What the tests of effects share.
import { eventually, readSource, seededRandom, sleep, withCluster } from './index.mjs';

/** Runs `body(session, cluster)` over test/fixtures/handlers.sql, with retries that come soon. */
export const withHandlers = (settings, body) =>
  withCluster({ settings: { 'journal.retry_delay': '5ms', ...settings } }, async (cluster) => {
    await cluster.psql(readSource('test/fixtures/handlers.sql'));
    await body(await cluster.connect(), cluster);
  });

export const untilOnlyDeadJobs = (session, timeout = 20_000) =>
  eventually(
    () => session.value(`SELECT NOT EXISTS (SELECT FROM journal.jobs WHERE state <> 'dead')`),
    { timeout },
  ).catch(async (cause) => {
    const left = await session.rows(`
      SELECT effect, state, attempt, (run_at - now())::text AS due_in, last_error
      FROM journal.jobs ORDER BY attempt DESC LIMIT 5`);
    throw new Error(`Jobs are left: ${JSON.stringify(left)}`, { cause });
  });

export const handledInTurn = (session) =>
  session.column(`SELECT entity_id || '.' || version FROM handled ORDER BY turn`);

/**
 * Writes while it ends the worker's processes, and now and then the server. Gives the number of
 * events, and of faults: events whose handler's row is missing, doubled or out of its history's order.
 */
export async function handleUnderFire(cluster, rounds) {
  const random = seededRandom(5);
  await cluster.sql(`
    CREATE TABLE noted (job_id uuid, seq bigint);
    CREATE FUNCTION note(event journal.event, job_id uuid) RETURNS void LANGUAGE sql AS $$
      INSERT INTO noted VALUES (job_id, event.seq); SELECT 1 / (random() > 0.02)::int $$;
    SELECT journal.define_effect('in line', 'log', 'handle', ordered => true, max_attempts => 100);
    SELECT journal.define_effect('any time', 'log', 'note', max_attempts => 100)`);

  for (let round = 0; round < rounds; round++) {
    const [killer, ...writers] = await cluster.connectMany(4);
    let isOn = true;
    let writes = 0;
    const write = async (writer, choices) => {
      while (isOn) {
        const types = `'{${Array(choices.int(1, 5)).fill('x')}}'`;
        // Failures are rare enough per job that none meets ten in a row, and minutes of backoff.
        const append = choices.chance(0.2)
          ? `put_sql('h${choices.int(1, 20)}', 'SELECT 1 / (random() > 0.1)::int')`
          : `put('h${choices.int(1, 20)}', VARIADIC ${types})`;
        await writer.query(
          `BEGIN; SELECT ${append}; ${choices.chance(0.2) ? 'ROLLBACK' : 'COMMIT'}`,
        );
        writes++;
      }
    };
    const writing = Promise.allSettled(writers.map((writer) => write(writer, random.fork())));
    for (let kills = 0; kills < 4; kills++) {
      const goal = writes + 10;
      await sleep(random.int(20, 150));
      await eventually(() => writes >= goal);
      await killer.query(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                          WHERE backend_type LIKE 'journal%' AND (backend_xid IS NOT NULL OR random() < 0.1)`);
    }
    if (round % 2 === 0) await cluster.restart('immediate');
    isOn = false;
    await writing;
    await Promise.allSettled([killer, ...writers].map((session) => session.end()));
  }

  const session = await cluster.connect();
  await untilOnlyDeadJobs(session, 60_000);
  return session.row(`
    SELECT (SELECT count(*)::int FROM log_events) AS events,
           (SELECT count(*) FROM journal.jobs)::int
           + (SELECT count(*) FROM log_events FULL JOIN
                (SELECT seq, count(*) AS times FROM noted GROUP BY seq) n ON seq = raw_seq
              WHERE raw_seq IS NULL OR times IS DISTINCT FROM 1)::int
           + (SELECT count(*) FROM log_events e FULL JOIN
                (SELECT *, row_number() OVER (PARTITION BY entity_id ORDER BY turn) FROM handled) h
                USING (entity_id, version)
              WHERE raw_seq IS NULL OR row_number IS DISTINCT FROM version)::int AS faults`);
}
