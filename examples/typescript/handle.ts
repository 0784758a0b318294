// Load, decide, append. No lock is held in between: the expected version finds a race.
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { decide, evolve, initial, revision } from './reservation.js';
import type { Command, Event, State } from './reservation.js';

const MAX_ATTEMPTS = 12;
const SNAPSHOT_EVERY = 10;

export async function load(pool: pg.Pool, id: string): Promise<{ state: State; version: bigint }> {
  const snapshots = await pool.query<{ version: string; state: State }>(
    `SELECT version, state FROM journal.load_snapshot('reservation', $1, $2)`,
    [id, revision],
  );
  const snapshot = snapshots.rows[0] ?? { version: '0', state: initial };
  const { rows: events } = await pool.query<Event & { version: string }>(
    `SELECT version, type, data FROM journal.load('reservation', $1, after_version => $2)`,
    [id, snapshot.version],
  );
  const state = events.reduce(evolve, snapshot.state);
  const version = BigInt((events.at(-1) ?? snapshot).version);
  if (events.length >= SNAPSHOT_EVERY) {
    const save = `SELECT journal.save_snapshot('reservation', $1, $2, $3, $4)`;
    await pool.query(save, [id, version, state, revision]);
  }
  return { state, version };
}

async function versionFrom(pool: pg.Pool, call: string, values: unknown[]): Promise<bigint> {
  const { rows } = await pool.query<{ version: string | null }>(
    `SELECT ${call} AS version`,
    values,
  );
  return BigInt(rows[0]?.version ?? 0);
}

/** Gives the new version. `key` names the request: sent again, it gets the first answer. */
export async function handle(
  pool: pg.Pool,
  id: string,
  command: Command,
  key: string,
): Promise<bigint> {
  for (let attempt = 1; ; attempt++) {
    const { state, version } = await load(pool, id);
    // After the load, or a repeat could see its own events and be refused because of them.
    const earlier = await versionFrom(pool, `journal.recall('reservation', $1, $2)`, [id, key]);
    if (earlier) return earlier;
    // As a string, because node-postgres sends a JavaScript array as a SQL array.
    const events = JSON.stringify(decide(command, state));
    try {
      return await versionFrom(
        pool,
        `journal.append_batch('reservation', $1, $2, expected_version => $3, idempotency_key => $4)`,
        [id, events, version, key],
      );
    } catch (error) {
      const lostRace = error instanceof pg.DatabaseError && error.code === 'JN001';
      if (!lostRace || attempt === MAX_ATTEMPTS) throw error;
      await sleep(Math.random() * Math.min(5 * 2 ** attempt, 1000));
    }
  }
}
