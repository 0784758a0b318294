// The definitions. Repeating them changes nothing, so this can run at every start.
import type { Pool } from 'pg';
import { z } from 'zod';
import { schemas } from './reservation.js';

export async function migrate(pool: Pool): Promise<void> {
  await pool.query(`SELECT journal.define_stream('reservation')`);
  for (const [type, schema] of Object.entries(schemas)) {
    await pool.query(`SELECT journal.define_event('reservation', $1, schema => $2)`, [
      type,
      z.toJSONSchema(schema),
    ]);
  }
  await pool.query(`
    SELECT journal.define_effect('confirmation', 'reservation', types => '{Booked}');
    SELECT journal.subscribe('front desk', kinds => '{reservation}');
    CREATE TABLE IF NOT EXISTS front_desk (
      id text PRIMARY KEY, guest text NOT NULL, arrival date NOT NULL, cents_due bigint NOT NULL)`);
}
