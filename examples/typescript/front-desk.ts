// A live read model of the guests who are expected. Poll, work and checkpoint share a transaction,
// so each event counts once, however many copies run and wherever one fails.
import type { Pool, PoolClient } from 'pg';
import type { Event } from './reservation.js';

// seq is a bigint, so it stays a string.
type Stored = Event & { seq: string; entity_id: string };

function project(client: PoolClient, { entity_id: id, type, data }: Stored): Promise<unknown> {
  switch (type) {
    case 'Booked':
      return client.query('INSERT INTO front_desk VALUES ($1, $2, $3, $4)', [
        id,
        data.guest,
        data.arrival,
        data.cents,
      ]);
    case 'Paid':
      return client.query('UPDATE front_desk SET cents_due = cents_due - $2 WHERE id = $1', [
        id,
        data.cents,
      ]);
    case 'CheckedIn':
    case 'Cancelled':
      return client.query('DELETE FROM front_desk WHERE id = $1', [id]);
  }
}

export async function followFrontDesk(pool: Pool, stop: AbortSignal): Promise<void> {
  const client = await pool.connect();
  try {
    while (!stop.aborted) {
      await client.query('BEGIN');
      const { rows } = await client.query<Stored>(
        `SELECT * FROM journal.poll('front desk', wait => '1s')`,
      );
      for (const event of rows) await project(client, event);
      const last = rows.at(-1);
      if (last) await client.query(`SELECT journal.checkpoint('front desk', $1)`, [last.seq]);
      await client.query('COMMIT');
    }
  } finally {
    // Closes the connection, which rolls back a batch that failed.
    client.release(true);
  }
}
