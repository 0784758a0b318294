// Jobs in bulk, and under many kills.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { handleUnderFire, untilOnlyDeadJobs, withHandlers } from '../lib/effects.mjs';
import { eventually, readSource, withCluster } from '../lib/index.mjs';
import { privateKilobytes } from '../lib/process.mjs';

test('under many kills and crashes every handler writes exactly once', () =>
  withHandlers({}, async (_, cluster) => {
    assert.equal((await handleUnderFire(cluster, 20)).faults, 0);
  }));

test('a claim reads about as much among a million waiting and dead jobs as among 1,000', () =>
  withCluster({}, async (cluster) => {
    const session = await cluster.connect();
    const pages = () => session.value(`SELECT pages_to_claim('crowd')`);
    await session.query(`${readSource('test/fixtures/crowd.sql')} CALL crowd(1000)`);
    await pages();
    const amongFew = await pages();
    for (let round = 0; round < 10; round++) await session.query('CALL crowd(100000)');
    assert.equal(await session.value('SELECT dead FROM journal.effects'), '500500');
    const amongMany = await pages();
    assert.ok(amongMany < 2 * amongFew, `${amongMany} pages against ${amongFew}`);
  }));

test('over a million jobs, memory stays flat and the table levels off', () =>
  withHandlers({ autovacuum_naptime: '1s' }, async (session) => {
    await session.query(`
      CREATE SEQUENCE runner;
      CREATE FUNCTION sometimes(event journal.event, uuid) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
        IF event.version % 1000 = 0 THEN PERFORM setval('runner', pg_backend_pid()), 1 / (random() > 0.1)::int; END IF;
      END $$;
      SELECT journal.define_effect('e', 'log', 'sometimes', max_attempts => 100)`);
    const sizes = [];
    const memory = [];
    const IS_CLEAN = `SELECT autovacuum_count > 0 AND n_tup_del >= ($1 + 1) * 100000 AND n_dead_tup < 2000
                      FROM pg_stat_all_tables WHERE relname = 'jobs'`;
    for (let round = 0; round < 10; round++) {
      await session.query(
        `SELECT put(n::text, VARIADIC array_fill('x'::text, '{1000}')) FROM generate_series(1, 100) n`,
      );
      await untilOnlyDeadJobs(session, 60_000);
      memory.push(privateKilobytes(await session.value('SELECT last_value FROM runner')));
      sizes.push(
        Number(await session.value(`SELECT pg_total_relation_size('journal_private.jobs')`)),
      );
      await eventually(() => session.value(IS_CLEAN, [round]), { timeout: 60_000 });
    }
    assert.ok(sizes[9] < 2 * Math.max(...sizes.slice(0, 3)), `bytes: ${sizes}`);
    assert.ok(Math.max(...memory) < memory[0] + 4000, `kB: ${memory}`);
  }));
