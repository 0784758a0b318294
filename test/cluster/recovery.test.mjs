import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually, seededRandom, untilBlocked, withCluster } from '../lib/index.mjs';

// `slowly` waits for advisory lock 1, which lets a test stop a long call in the middle.
const schema = `
  CREATE TABLE counters (id text PRIMARY KEY, n bigint NOT NULL, log text, version integer);
  CREATE FUNCTION slowly(n bigint) RETURNS bigint LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
    PERFORM pg_advisory_lock_shared(1), pg_advisory_unlock_shared(1);
    RETURN 100 / n;
  END $$;
  SELECT journal.define_entity('counter', 'counters');
  SELECT journal.define_event('counter', 'Added', on_create => 'n = 1', on_update => 'n = n + 1');
  SELECT journal.define_event('counter', 'Logged', on_update => $$ log = concat(log, event.meta->>'line') $$);
  SELECT journal.define_event('counter', 'Slowed', on_update => $$ n = n + slowly((event.data->>'by')::bigint) $$);
  SELECT journal.define_event('counter', 'Removed', on_create => 'n = 0', delete_when => 'true');`;

const add = (histories, rounds = 1) => `
  SELECT count(journal.append('counter', 'c' || i % ${histories}, 'Added'))
  FROM generate_series(0, ${histories * rounds - 1}) i`;
const surgery = (statement) =>
  `BEGIN; SET LOCAL journal.allow_direct_writes = on; ${statement}; COMMIT`;
const problems = `SELECT entity_id, problem FROM journal.verify_all('counter') ORDER BY 1, 2`;

const withCounters = (body, options = {}) =>
  withCluster(options, async (cluster) => {
    await cluster.sql(schema);
    await body(cluster, await cluster.connect());
  });

test('the answer is the same whether the histories fit in memory or not', () =>
  withCounters(async (cluster, session) => {
    await session.query(add(30000, 2));
    // States that outgrow the hash, with toasted meta and ids that are stored compressed.
    await session.query(`
      SELECT count(journal.append('counter', repeat('long', 250) || i % 20, CASE WHEN i < 20 THEN 'Added' ELSE 'Logged' END,
        meta => jsonb_build_object('line', (SELECT string_agg(md5(i || ' ' || j), '') FROM generate_series(1, 200) j))))
      FROM generate_series(0, 199) i`);
    await session.query(
      surgery(`
        UPDATE counters SET n = 0 WHERE id LIKE 'c%100';
        DELETE FROM counters WHERE id LIKE 'c%200';
        DELETE FROM counter_events WHERE entity_id LIKE 'c%300';
        UPDATE counter_events SET type = 'Slowed', data = '{"by": 0}' WHERE entity_id LIKE 'c%400' AND version = 2;
        UPDATE counter_events SET data = '{"moved": 1}' WHERE entity_id LIKE 'c%500' AND version = 1`),
    );
    for (const memory of ['64kB', '1MB', '1GB']) {
      await session.query(`SET work_mem = '${memory}'`);
      assert.deepEqual(
        await session.rows(`
          SELECT right(entity_id, 3) AS id, problem, count(*)::integer
          FROM journal.verify_all('counter') GROUP BY 1, 2 ORDER BY 1`),
        [
          { id: '100', problem: 'WRONG_VALUE', count: 30 },
          { id: '200', problem: 'MISSING_ROW', count: 30 },
          { id: '300', problem: 'NO_HISTORY', count: 30 },
          { id: '400', problem: 'REPLAY_FAILED', count: 30 },
        ],
      );
    }

    await session.query(`SET work_mem = '64kB'`);
    await session.query(surgery(`UPDATE counters SET n = 0 WHERE id LIKE 'c%1'`));
    const report = await session.row(`CALL journal.repair_all('counter')`);
    assert.deepEqual([report.repaired, report.unrepaired], ['3060', '60']);
    await session.query(
      surgery(`DELETE FROM counter_events WHERE entity_id LIKE 'c%400';
               DELETE FROM counters WHERE id ~ '^c.*[34]00$'`),
    );
    assert.deepEqual(
      await session.row(`
        SELECT count(*)::integer AS rows, count(*) FILTER (WHERE past IS DISTINCT FROM c)::integer AS differing
        FROM journal.as_of(NULL::counters, now()) past FULL JOIN counters c USING (id)`),
      { rows: 29960, differing: 0 },
    );
    assert.doesNotMatch(cluster.log(), /WARNING/);
  }));

test('live writers cause no false alarm, and lose nothing to repair_all', () =>
  withCounters(async (cluster, session) => {
    await session.query(add(300));
    let writing = true;
    const random = seededRandom();
    // Two histories in a transaction, in the opposite order to that in which they were stored.
    const writers = (await cluster.connectMany(4)).map(async (writer) => {
      const own = random.fork();
      while (writing) {
        const low = own.int(0, 298);
        await writer.query(`
          SELECT journal.append('counter', 'c${own.int(low + 1, 299)}', 'Added');
          SELECT journal.append('counter', 'c${low}', '${own.chance(0.1) ? 'Removed' : 'Added'}')`);
      }
    });
    const checks = (async () => {
      for (let round = 1; round <= 5; round++) {
        for (let i = 0; i < 5; i++) assert.deepEqual(await session.rows(problems), []);
        await session.query(`SELECT journal.define_event('counter', 'Added',
          on_create => 'n = ${round + 1}', on_update => 'n = n + 1', replace => true)`);
        const report = await session.row(`CALL journal.repair_all('counter')`);
        assert.ok(report.repaired > 0);
        assert.equal(report.unrepaired, '0');
      }
    })().finally(() => (writing = false));
    await Promise.all([checks, ...writers]);
    assert.deepEqual(await session.rows(problems), []);
  }));

test('repair_all holds no row while it waits for a writer, and a cancel keeps what is done', () =>
  withCounters(async (cluster, session) => {
    const [writer, watcher] = await cluster.connectMany(2);
    await session.query(`${add(10)}; ${surgery('UPDATE counters SET n = 0')}`);
    await writer.query(`BEGIN; SELECT journal.lock('counter', 'c5')`);
    const repair = assert.rejects(session.query(`CALL journal.repair_all('counter')`), {
      code: '57014',
    });
    await eventually(async () => (await watcher.rows(problems)).length === 5);
    await untilBlocked(watcher, session);
    assert.deepEqual(
      await watcher.rows('SELECT operation, phase, done, total FROM journal.progress'),
      [{ operation: 'repair_all', phase: 'repairing rows', done: '5', total: '10' }],
    );
    await writer.query(`SELECT journal.append('counter', 'c0', 'Added')`);
    await watcher.query(`SELECT pg_cancel_backend(${session.processID})`);
    await repair;
    await writer.query('COMMIT');
    assert.deepEqual(await watcher.rows('SELECT * FROM journal.progress'), []);
    assert.equal((await session.row(`CALL journal.repair_all('counter')`)).repaired, '5');

    await watcher.query('CREATE ROLE writer; GRANT ALL ON counters TO writer; SET ROLE writer');
    await assert.rejects(watcher.query(`CALL journal.repair_all('counter')`), { code: '42501' });
  }));

test('a standby verifies, shows progress to those who may see it, and takes a cancel', () =>
  withCounters(async (cluster, session) => {
    await session.query(`${add(100)};
      SELECT journal.append('counter', id, 'Slowed', '{"by": 1}') FROM unnest('{c1,c2}'::text[]) id;
      CREATE ROLE reader LOGIN; CREATE ROLE other LOGIN; CREATE ROLE monitor LOGIN IN ROLE pg_read_all_stats;
      GRANT SELECT ON counters TO reader, other;
      ${surgery(`UPDATE counter_events SET data = '{"by": 0}' WHERE entity_id = 'c2' AND version = 2`)}`);
    await cluster.withStandby(async (standby) => {
      await standby.catchUp(cluster);
      const connect = (user) => standby.connect({ user });
      const [admin, reader] = [await standby.connect(), await connect('reader')];
      const progress = 'SELECT pid, role, operation, subject, done FROM journal.progress';

      await admin.query('SELECT pg_advisory_lock(1)');
      const cancelled = assert.rejects(reader.query(problems), { code: '57014' });
      await untilBlocked(admin, reader);
      const shown = [
        {
          pid: reader.processID,
          role: 'reader',
          operation: 'verify_all',
          subject: 'counter',
          done: '101',
        },
      ];
      assert.deepEqual(await (await connect('reader')).rows(progress), shown);
      assert.deepEqual(await (await connect('monitor')).rows(progress), shown);
      assert.deepEqual(await (await connect('other')).rows(progress), []);
      await admin.query(`SELECT pg_cancel_backend(${reader.processID})`);
      await cancelled;
      assert.deepEqual(await admin.rows(progress), []);

      const ended = await connect('reader');
      const terminated = assert.rejects(ended.query(problems));
      await untilBlocked(admin, ended);
      await admin.query(`SELECT pg_terminate_backend(${ended.processID}, 60000)`);
      await terminated;
      assert.deepEqual(await admin.rows(progress), []);

      await admin.query('SELECT pg_advisory_unlock(1)');
      assert.deepEqual(await reader.rows(problems), [
        { entity_id: 'c2', problem: 'REPLAY_FAILED' },
      ]);
    });
  }));
