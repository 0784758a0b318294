// The journal beside other extensions that watch or rebuild its tables.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { withCluster } from '../lib/index.mjs';
import { needs, untilCopied } from '../lib/neighbours.mjs';

const COUNTERS = `
  CREATE TABLE counters (id text PRIMARY KEY, n integer, version integer);
  SELECT journal.define_entity('counter', 'counters');
  SELECT journal.define_event('counter', 'Added', on_create => 'n = 1', on_update => 'n = n + 1');
  SELECT journal.define_event('counter', 'Gone', delete_when => 'true');
  SELECT journal.define_stream('note', any_type => true);`;

test('pgaudit logs a call like a statement on its table', needs('pgaudit'), () =>
  withCluster({ settings: { shared_preload_libraries: 'pgaudit' } }, async (cluster) => {
    await cluster.psql(`${COUNTERS} CREATE ROLE auditor;
      GRANT ALL ON counters, note_events TO auditor`);
    const calls = [
      [`journal.append('counter', 'a', 'Added')`, 'WRITE,INSERT,TABLE,public.counters'],
      [`journal.append('counter', 'a', 'Added')`, 'WRITE,UPDATE,TABLE,public.counters'],
      [`journal.load('counter', 'a')`, 'READ,SELECT,TABLE,public.counters'],
      [`journal.as_of(NULL::counters, now())`, 'READ,SELECT,TABLE,public.counters'],
      [`* FROM journal.events WHERE kind = 'counter'`, 'READ,SELECT,TABLE,public.counters'],
      [`journal.append('counter', 'a', 'Gone')`, 'WRITE,DELETE,TABLE,public.counters'],
      [`journal.append('note', 'a', 'Taken')`, 'WRITE,INSERT,TABLE,public.note_events'],
    ];
    for (const mode of [`role = auditor`, `log = 'read, write'; SET pgaudit.log_relation = on`]) {
      const session = await cluster.connect();
      await session.query(`SET pgaudit.log_client = on; SET pgaudit.log_level = notice`);
      await session.query(`SET pgaudit.${mode}`);
      for (const [call, entry] of calls) {
        session.notices.length = 0;
        await session.query(`SELECT ${call}`);
        const logged = session.notices.map((notice) => notice.message);
        assert.ok(
          logged.some((line) => line.includes(entry)),
          `${mode}: ${call} logged ${logged}`,
        );
      }
    }
  }),
);

// pg_repack copies a table, replays what its trigger has logged since, and swaps the files. An open
// transaction that began earlier keeps it between the copy and the swap.
test('pg_repack keeps the jobs and answers that change under it', needs('pg_repack'), async () => {
  for (const table of ['journal_private.jobs', 'journal_private.write_keys', 'counters']) {
    await withCluster({}, async (cluster) => {
      await cluster.psql(`${COUNTERS} CREATE EXTENSION pg_repack; CREATE TABLE other ();
        SELECT journal.define_effect('mail', 'counter');`);
      const [session, holder] = await cluster.connectMany(2);
      const write = (from) =>
        session.query(`SELECT journal.append('counter', i % 7, 'Added', idempotency_key => i::text)
          FROM generate_series(${from}, ${from + 19}) i`);
      await write(0);

      await holder.query('BEGIN; SELECT FROM other');
      const repack = cluster.tool('pg_repack', ['-t', table]);
      await untilCopied(session);
      await write(20);
      await session.query(`SELECT journal.ack(job_id, attempt) FROM journal.claim('mail', 15)`);
      await session.query(`SELECT FROM journal.claim('mail', 5, '1h')`);
      await holder.query('COMMIT');
      await repack;

      await write(20);
      assert.equal(await session.value('SELECT count(*) FROM journal.events'), '40', table);
      assert.deepEqual(
        await session.column(
          `SELECT state || ' ' || count(*) FROM journal.jobs GROUP BY state ORDER BY 1`,
        ),
        ['running 5', 'waiting 20'],
        table,
      );
      assert.deepEqual(await session.rows(`SELECT journal.verify_all('counter')`), []);
    });
  }
});
