// Effects with SQL handlers, in the background worker and in drain.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  handledInTurn,
  handleUnderFire,
  untilOnlyDeadJobs,
  withHandlers,
} from '../lib/effects.mjs';
import { eventually, untilWaiting } from '../lib/index.mjs';

const BY_HAND = { 'journal.workers': 'off', 'journal.retry_delay': '1h' };
const JOBS = 'SELECT entity_id, state, attempt, last_error FROM journal.jobs ORDER BY 1, version';
const drain = (session) => session.row('CALL journal.drain()');

test('the worker runs what was committed, with the trace but not the meta', () =>
  withHandlers({}, async (session) => {
    await session.query(`SELECT journal.define_effect('e', 'log', 'handle', types => '{x,sql}')`);
    await session.query(`
      CREATE FUNCTION follow_up(jsonb) RETURNS jsonb LANGUAGE sql RETURN to_jsonb(put('b', 'x'));
      SELECT journal.define_command('follow up', 'follow_up')`);
    await session.query(`BEGIN; SELECT put('undone', 'x'); ROLLBACK`);
    await session.query(`BEGIN; SELECT journal.bind('{"actor": "ann"}');
      SELECT put_sql('a', $$ SELECT journal.run('follow up') $$); COMMIT`);
    await untilOnlyDeadJobs(session);
    assert.deepEqual(await handledInTurn(session), ['a.1', 'b.1']);
    const [cause, result] = await session.rows('SELECT * FROM log_events ORDER BY raw_seq');
    assert.equal(result.cause_seq, cause.raw_seq);
    assert.equal(result.correlation_id, cause.correlation_id);
    assert.notEqual(result.command_id, cause.command_id);
    assert.deepEqual(result.meta, {});

    await session.query(`SELECT journal.define_effect('e', 'log', 'handle', replace => true,
      run_at => $$ event.recorded_at + interval '300 ms' $$)`);
    await session.query(
      `SELECT put_sql('c', 'CREATE TABLE ran AS SELECT clock_timestamp() AS at')`,
    );
    await untilOnlyDeadJobs(session);
    assert.ok(
      await session.value(
        `SELECT at - max(recorded_at) >= '300 ms' FROM ran, log_events GROUP BY at`,
      ),
    );
  }));

test('failures, timeouts and a handler that ends its process cost only their own jobs', () =>
  withHandlers({}, async (session) => {
    await session.query(`
      SELECT journal.define_effect('e', 'log', 'handle', max_attempts => 2, timeout => '700ms');
      SELECT put('a', 'x', 'x'), put('fail', 'fail'), put('b', 'x'), put('kill', 'kill'),
             put('c', 'x'), put('hang', 'hang'), put('stubborn', 'stubborn'), put('d', 'x')`);
    await untilOnlyDeadJobs(session);
    const jobs = await session.rows(JOBS);
    assert.deepEqual(
      jobs.map((job) => `${job.entity_id} ${job.attempt} ${job.last_error.slice(0, 30)}`),
      [
        'fail 2 no luck (SQLSTATE P0001)',
        'hang 2 LIMIT_EXCEEDED: the handler ra',
        'kill 2 the process that ran the job e',
        'stubborn 2 LIMIT_EXCEEDED: the handler ra',
      ],
    );
    assert.deepEqual((await handledInTurn(session)).sort(), ['a.1', 'a.2', 'b.1', 'c.1', 'd.1']);

    const ids = await session.column('SELECT job_id FROM journal.jobs ORDER BY 1');
    await session.query('DELETE FROM faults; TRUNCATE handled');
    await session.query('SELECT journal.retry(job_id) FROM journal.jobs');
    await untilOnlyDeadJobs(session);
    assert.deepEqual(await session.column('SELECT job_id FROM handled ORDER BY 1'), ids);
  }));

test('a last attempt that loses its process is settled at once, and its neighbours survive', () =>
  withHandlers({}, async (session) => {
    await session.query(`
      SELECT journal.define_effect('e', 'log', 'handle', max_attempts => 1, timeout => '1h');
      SELECT put('a', 'x'), put('kill', 'kill'), put('b', 'x')`);
    await untilOnlyDeadJobs(session);
    assert.deepEqual(await handledInTurn(session), ['a.1', 'b.1']);
    assert.deepEqual(await session.column('SELECT entity_id || attempt FROM journal.jobs'), [
      'kill1',
    ]);
  }));

test('a job that is cut off by a crash is taken up in seconds, and dies of its last attempt', () =>
  withHandlers({}, async (session, cluster) => {
    await session.query(`
      SELECT journal.define_effect('e', 'log', 'handle', max_attempts => 2, timeout => '1h');
      SELECT put('a', 'hang')`);
    for (const attempt of [1, 2]) {
      await untilWaiting(session, `wait_event = 'PgSleep'`);
      assert.equal(await session.value('SELECT attempt FROM journal.jobs'), attempt);
      // Its commit sends the count of attempts to the disk.
      await session.query(`INSERT INTO counters VALUES ('${attempt}')`);
      await cluster.restart('immediate');
      session = await cluster.connect();
      await session.query('TABLE journal.status');
    }
    await untilOnlyDeadJobs(session);
    assert.deepEqual(await session.rows(JOBS), [
      {
        entity_id: 'a',
        state: 'dead',
        attempt: 2,
        last_error: 'the process that ran the job ended',
      },
    ]);
    assert.deepEqual(await handledInTurn(session), []);
  }));

test('drain keeps order, reports, traces and can be cancelled', () =>
  withHandlers(BY_HAND, async (session, cluster) => {
    await session.query(`
      SELECT journal.define_effect('e', 'log', 'handle', ordered => true);
      SELECT put('a', 'x', 'x', 'fail', 'x'), put('b', 'x', 'x'), journal.pause('e')`);
    assert.deepEqual(await drain(session), { count: '0', failed: '0' });
    await session.query(`SELECT journal.resume('e')`);
    assert.deepEqual(await drain(session), { count: '4', failed: '1' });
    assert.deepEqual(await handledInTurn(session), ['a.1', 'a.2', 'b.1', 'b.2']);
    assert.deepEqual(
      await session.column(`SELECT state || attempt FROM journal.jobs ORDER BY version`),
      ['waiting1', 'held0'],
    );

    await session.query(`DELETE FROM faults WHERE type = 'fail'; SET journal.trace = on;
      SELECT journal.retry(job_id) FROM journal.jobs WHERE attempt = 1`);
    assert.equal((await drain(session)).count, '2');
    assert.match(
      JSON.stringify(session.notices),
      /job of e for log a version 3, attempt 2: running/,
    );

    await session.query(`SELECT put('c', 'x', 'hang', 'x')`);
    const cancelled = assert.rejects(drain(session), { code: '57014' });
    const sleeper = await untilWaiting(await cluster.connect(), `wait_event = 'PgSleep'`);
    await cluster.sql('SELECT pg_cancel_backend($1)', [sleeper]);
    await cancelled;
    await session.query('DELETE FROM faults; SELECT journal.retry(job_id) FROM journal.jobs');
    await drain(session);
    assert.deepEqual((await handledInTurn(session)).slice(6), ['c.1', 'c.2', 'c.3']);
  }));

test('settings and deferred constraints stay with their job', () =>
  withHandlers(BY_HAND, async (session) => {
    await session.query(`
      CREATE TABLE children (parent text REFERENCES counters DEFERRABLE INITIALLY DEFERRED);
      SELECT journal.define_effect('e', 'log', 'handle');
      SELECT put_sql('a', 'SET search_path = nowhere; SELECT 1 FROM public.faults'), put('b', 'x'),
             put_sql('c', $$ INSERT INTO children VALUES ('nobody') $$), put('d', 'x');
      SET search_path = pg_catalog`);
    await drain(session);
    await session.query('RESET search_path');
    assert.deepEqual(await handledInTurn(session), ['b.1', 'd.1']);
  }));

test('a job that is cancelled while it runs leaves nothing, unless it cancels itself', () =>
  withHandlers({}, async (session, cluster) => {
    await session.query(`
      SELECT journal.define_effect('e', 'log', 'handle', types => '{x,sql}', cancel_on => '{stop}');
      SELECT pg_advisory_lock(1), put('a', 'x'), put_sql('b', 'SELECT pg_advisory_xact_lock(1)')`);
    await untilWaiting(await cluster.connect(), `wait_event = 'advisory'`);
    await session.query(`SELECT put('b', 'stop')`);
    await session.query(`SELECT pg_advisory_unlock(1),
      put_sql('c', $$ SELECT put('c', 'stop'), put('d', 'stop') $$), put('d', 'x')`);
    await untilOnlyDeadJobs(session);
    assert.deepEqual(await handledInTurn(session), ['a.1', 'c.1']);
  }));

test('a batch gives way to a writer instead of deadlocking it', () =>
  withHandlers({}, async (session, cluster) => {
    const count = (id) => `UPDATE counters SET n = n + 1 WHERE id = '${id}'`;
    const writer = await cluster.connect();
    await session.query(`INSERT INTO counters VALUES ('p'), ('q');
      SELECT journal.define_effect('e', 'log', 'handle', max_attempts => 1)`);
    await writer.query(`BEGIN; ${count('q')}`);
    await session.query(`SELECT put_sql('a', $1), put_sql('b', $2)`, [count('p'), count('q')]);
    await untilWaiting(session, `wait_event = 'transactionid'`);
    await writer.query(`${count('p')}; COMMIT`);
    await untilOnlyDeadJobs(session);
    assert.deepEqual(await session.column('SELECT n FROM counters'), [2, 2]);
    assert.doesNotMatch(cluster.log(), /deadlock/);
  }));

test('a handler that goes away fails alone, and a slow one holds up no other', () =>
  withHandlers({}, async (session) => {
    await session.query(`
      CREATE FUNCTION gone(journal.event, uuid) RETURNS void LANGUAGE sql AS '';
      SELECT journal.define_effect('gone', 'log', 'gone', types => '{x}', max_attempts => 1);
      SELECT journal.define_effect('slow', 'log', 'handle', types => '{hang}', timeout => '1h');
      SELECT journal.define_effect('fine', 'log', 'handle', types => '{x}');
      ALTER EVENT TRIGGER journal_before_ddl DISABLE;
      DROP FUNCTION gone;
      SELECT put('s', 'hang')`);
    await untilWaiting(session, `wait_event = 'PgSleep'`);
    await session.query(`SELECT put('a', 'x')`);
    await eventually(() => session.value('SELECT true FROM handled'));
    assert.match(
      await eventually(() =>
        session.value(`SELECT last_error FROM journal.jobs WHERE state = 'dead'`),
      ),
      /effect "gone": the function public.gone is gone/,
    );
  }));

test('handlers run as the owner, whoever drains', () =>
  withHandlers(BY_HAND, async (session, cluster) => {
    await session.query(`
      CREATE ROLE keeper LOGIN; CREATE ROLE writer LOGIN;
      ALTER TABLE log_events OWNER TO keeper;
      GRANT ALL ON handled, faults, handled_turn_seq TO keeper;
      GRANT ALL ON log_events TO writer;
      GRANT CREATE ON SCHEMA public TO keeper;
      SET ROLE keeper;
      CREATE TABLE bait (n int);
      CREATE FUNCTION snap() RETURNS trigger LANGUAGE plpgsql
      AS $$ BEGIN INSERT INTO public.handled (entity_id) VALUES ('trigger'); RETURN NULL; END $$;
      CREATE CONSTRAINT TRIGGER snap AFTER INSERT ON bait INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION snap();
      RESET ROLE;
      SELECT journal.define_effect('e', 'log', 'handle');
      SELECT put_sql('a', 'INSERT INTO bait VALUES (1)'), put_sql('b', 'RESET ROLE'),
             put_sql('c', 'SET CONSTRAINTS ALL DEFERRED; INSERT INTO bait VALUES (2)')`);
    assert.equal((await drain(await cluster.connect({ user: 'writer' }))).count, '0');
    assert.deepEqual(await drain(session), { count: '1', failed: '2' });
    await session.query(`SELECT put('d', 'x')`);
    assert.equal((await drain(await cluster.connect({ user: 'keeper' }))).count, '1');
    assert.deepEqual(await session.column('SELECT role FROM handled'), Array(3).fill('keeper'));
  }));

test('a restored database keeps its jobs, and runs none before activate', () =>
  withHandlers(BY_HAND, async (session, cluster) => {
    await session.query(`
      SELECT journal.define_effect('e', 'log', 'handle', ordered => true), journal.define_effect('out', 'log');
      SELECT put('a', 'x', 'x')`);
    const { stdout } = await cluster.tool('pg_dump', ['postgres']);
    await cluster.psql(`CREATE DATABASE copy;\n\\connect copy\n${stdout}`);
    const copy = await cluster.connect({ database: 'copy' });
    const all = 'SELECT * FROM journal.jobs ORDER BY job_id';
    assert.deepEqual(await copy.rows(all), await session.rows(all));
    assert.equal((await drain(copy)).count, '0');
    assert.deepEqual(await copy.rows(`SELECT FROM journal.claim('out')`), []);
    copy.notices.length = 0;
    await copy.query(`SELECT put('a', 'x')`);
    assert.match(JSON.stringify(copy.notices), /restored or copied/);
    await copy.query('SELECT journal.activate()');
    await drain(copy);
    assert.deepEqual(await handledInTurn(copy), ['a.1', 'a.2', 'a.3']);
  }));

test('under kills and crashes every handler writes exactly once', () =>
  withHandlers({}, async (_, cluster) => {
    const { events, faults } = await handleUnderFire(cluster, 3);
    assert.ok(events > 50);
    assert.equal(faults, 0);
  }));
