import assert from 'node:assert/strict';
import { test } from 'node:test';
import { withCluster } from '../lib/index.mjs';

const settings = { autovacuum: 'off', synchronous_commit: 'off' };

test("the gates' index stays small with no vacuum", () =>
  withCluster({ settings }, async (cluster) => {
    const session = await cluster.connect();
    await session.query(`SELECT journal.define_stream('log', any_type => true)`);
    await session.query(`DO $$ BEGIN
      FOR n IN 1..30000 LOOP PERFORM journal.lock('log', n::text); COMMIT; END LOOP;
    END $$`);
    // Their entries would fill more than 70 pages.
    const pages = await session.value(`SELECT pg_indexes_size('journal_private.gates') / 8192`);
    assert.ok(Number(pages) < 35, `${pages} pages`);
  }));

test('a transaction takes each gate once, and again after a rollback to a savepoint', () =>
  withCluster({ settings }, async (cluster) => {
    const session = await cluster.connect();
    await session.query(`SELECT journal.define_stream('log', any_type => true)`);
    const takenAfterLocking = async () => {
      await session.query(
        `SELECT journal.lock('log', (n % 50)::text) FROM generate_series(1, 200) n`,
      );
      return Number(
        await session.value(
          `SELECT pg_stat_get_xact_tuples_inserted('journal_private.gates'::regclass)`,
        ),
      );
    };
    await session.query('BEGIN; SAVEPOINT before_locks');
    assert.equal(await takenAfterLocking(), 50);
    await session.query('ROLLBACK TO before_locks');
    assert.equal(await takenAfterLocking(), 100);
    assert.equal(await takenAfterLocking(), 100);
  }));
