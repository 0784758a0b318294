// Whether a backend's memory grows with the number of its writes.
import assert from 'node:assert/strict';
import { withCluster } from './index.mjs';
import { privateKilobytes } from './process.mjs';

// A vacuum makes the journal read a kind again, and the old copy lasts until the transaction ends.
const SETTINGS = { 'journal.workers': 'off', jit: 'off', autovacuum: 'off' };

const SETUP = `
  CREATE TABLE items (id integer PRIMARY KEY, n integer NOT NULL DEFAULT 0, version integer);
  CREATE TABLE plain (LIKE items INCLUDING ALL);
  SELECT journal.define_entity('item', 'items'), journal.define_stream('log', any_type => true);
  SELECT journal.define_event('item', 'Touched', '{"required": ["n"]}', require => 'n >= 0',
                              on_create => '', on_update => 'n = n + 1');
  CREATE FUNCTION ignore(journal.event) RETURNS void LANGUAGE plpgsql AS 'BEGIN END';
  SELECT journal.define_projection('ignore', '{item}', 'ignore');
  CREATE FUNCTION touch(input jsonb) RETURNS jsonb LANGUAGE sql
  RETURN journal.write('log', input->>'n', '[{"type": "X"}]');
  SELECT journal.define_command('touch', 'touch')`;

// Each history gets four events, so both creating and continuing one count.
const WRITES = {
  stream: `journal.append('log', i / 4, 'X', '{"n": 1}', meta => '{"actor": "ann"}')`,
  entity: `journal.append('item', i / 4, 'Touched', '{"n": 1}')`,
  'command with a key': `journal.run('touch', jsonb_build_object('n', i / 4), idempotency_key => i::text)`,
};
const PLAIN = `INSERT INTO plain VALUES (i / 4) ON CONFLICT (id) DO UPDATE SET n = plain.n + 1`;

// PostgreSQL widens its WAL buffers once, by 100 kB, whenever a session first tidies a GIN index.
const USED_BYTES = `SELECT sum(used_bytes) FROM pg_backend_memory_contexts
  WHERE name <> 'WAL record construction'`;

/** Subtests that each make `count` writes, after enough to fill every cache once. */
export const testMemory = (t, count) =>
  withCluster({ settings: SETTINGS }, async (cluster) => {
    await cluster.sql(SETUP);
    let next = 0;
    async function growth(statement, inOneTransaction) {
      const session = await cluster.connect();
      const loop = (times) =>
        session.query(`DO $$ BEGIN FOR i IN ${next + 1} .. ${(next += times)} LOOP
          ${statement}; ${inOneTransaction ? '' : 'COMMIT;'} END LOOP; END $$`);
      const used = async () => ({
        contexts: Number(await session.value(USED_BYTES)),
        process: privateKilobytes(session.processID) * 1024,
      });
      await session.query('SET synchronous_commit = off');
      if (inOneTransaction) await session.query('BEGIN');
      await used();
      await loop(10_000);
      const before = await used();
      await loop(count);
      const after = await used();
      await session.query('COMMIT');
      await session.end();
      return {
        contexts: after.contexts - before.contexts,
        process: after.process - before.process,
      };
    }

    for (const [name, write] of Object.entries(WRITES)) {
      for (const inOneTransaction of [false, true]) {
        await t.test(
          `${name}, in one ${inOneTransaction ? 'transaction' : 'session'}`,
          async () => {
            // PostgreSQL itself remembers each row that a transaction both writes and replaces.
            const plain = inOneTransaction && name === 'entity' ? await growth(PLAIN, true) : null;
            const ours = await growth(`PERFORM ${write}`, inOneTransaction);
            const figures = `${name}, ${count} writes: ${JSON.stringify({ ours, plain })} bytes`;
            t.diagnostic(figures);
            // The smallest leak, 8 bytes a write, is over this.
            assert.ok(ours.contexts < 1.1 * (plain?.contexts ?? 0) + 65_536, figures);
            if (process.env.JOURNAL_PRELOAD) return; // A sanitizer holds on to freed memory.
            assert.ok(ours.process < 1.1 * (plain?.process ?? 0) + 4_000_000, figures);
          },
        );
      }
    }
  });
