// The worker beside two-phase commit, restores, DROP DATABASE, monitoring and many definitions.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import {
  eventually,
  scratchFolder,
  startCluster,
  untilAsleep,
  untilWaiting,
} from '../lib/index.mjs';

let cluster, admin;
before(async () => {
  const settings = { max_prepared_transactions: 4, max_worker_processes: 32 };
  cluster = await startCluster({ extension: false, settings });
  admin = await cluster.connect();
});
after(() => cluster.destroy());

async function database(name) {
  const db = await cluster.createDatabase(name);
  await db.query(`
    CREATE TABLE done (id text);
    CREATE FUNCTION note(event journal.event, job uuid) RETURNS void LANGUAGE sql
      AS 'INSERT INTO done VALUES (event.entity_id)';
    CREATE FUNCTION project(event journal.event) RETURNS void LANGUAGE sql
      AS 'INSERT INTO done VALUES (event.entity_id)'`);
  return db;
}

const STREAM = `SELECT journal.define_stream('task', any_type => true)`;
const append = (db, id) => db.query(`SELECT journal.append('task', $1::text, 'T')`, [id]);
const untilDone = (db, id) =>
  eventually(() => db.value('SELECT true FROM done WHERE id = $1', [id]));
const status = (db) => db.row('SELECT * FROM journal.status');

test('what a prepared transaction defines, resumes or retries is run', async () => {
  const db = await database('prepared');
  const inTwoPhases = async (sql) => {
    await db.query(`BEGIN; ${sql}; PREPARE TRANSACTION 'p'`);
    // A supervisor that starts now has nothing in shared memory to tell it of the transaction.
    const pid = await eventually(async () => (await status(db)).worker_pid);
    await db.query('SELECT pg_terminate_backend($1, 60000)', [pid]);
    await eventually(async () => (await status(db)).worker === 'running');
    await db.query(`COMMIT PREPARED 'p'`);
  };
  await db.query(STREAM);
  await inTwoPhases(`SELECT journal.define_effect('note', 'task', 'note',
    run_at => $$ CASE event.entity_id WHEN 'retried' THEN timestamptz 'infinity' END $$)`);
  await append(db, 'defined');
  await untilDone(db, 'defined');

  await db.query(`SELECT journal.pause('note')`);
  await append(db, 'resumed');
  await inTwoPhases(`SELECT journal.resume('note')`);
  await untilDone(db, 'resumed');

  await append(db, 'retried');
  await inTwoPhases('SELECT journal.retry(job_id) FROM journal.jobs');
  await untilDone(db, 'retried');

  await db.query(`SELECT journal.drop_effect('note');
    SELECT journal.define_effect('app', 'task', run_at => $$ timestamptz 'infinity' $$)`);
  await append(db, 'claimed');
  const waiter = await cluster.connect({ database: 'prepared' });
  await waiter.query(`SET statement_timeout = '20s'`);
  const claimed = waiter.column(`SELECT entity_id FROM journal.claim('app', wait => '1h')`);
  await untilAsleep(db, waiter);
  await db.query(`BEGIN; SELECT journal.retry(job_id) FROM journal.jobs; PREPARE TRANSACTION 'p'`);
  await db.query(`COMMIT PREPARED 'p'`);
  assert.deepEqual(await claimed, ['claimed']);
});

test('nothing runs until a restore has ended', async (t) => {
  const source = await database('source');
  // A restore stops at its last step for as long as the role "gate" is connected anywhere.
  await source.query(`
    SET journal.workers = off; CREATE ROLE gate LOGIN; ${STREAM};
    CREATE TABLE checked (doc jsonb CHECK (journal.validate('{"type": "object"}', doc) IS NULL));
    INSERT INTO checked VALUES ('{}');
    CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN NEW.id = upper(NEW.id); RETURN NEW; END';
    CREATE TRIGGER shout BEFORE INSERT ON done FOR EACH ROW EXECUTE FUNCTION shout();
    CREATE FUNCTION gate() RETURNS int LANGUAGE plpgsql AS $$ BEGIN
      WHILE EXISTS (SELECT FROM pg_stat_activity WHERE usename = 'gate') LOOP
        PERFORM pg_sleep(0.02), pg_stat_clear_snapshot();
      END LOOP;
      RETURN 1;
    END $$;
    CREATE MATERIALIZED VIEW last_step AS SELECT gate();
    SELECT journal.define_projection('model', '{task}', 'project', mode => 'async')`);
  await append(source, 'behind');
  const archive = `${scratchFolder()}/dump`;
  await cluster.tool('pg_dump', ['-Fc', '-f', archive], { database: 'source' });
  const script = (await cluster.tool('pg_dump', [], { database: 'source' })).stdout;
  const restore = async (name, ...flags) => {
    const result = await cluster.tool('pg_restore', ['-d', name, ...flags, archive]);
    assert.equal(result.code, 0, result.stderr);
  };
  const isHeldBack = async (db) => {
    await eventually(async () => /being restored/.test((await status(db)).worker_problem));
    assert.deepEqual(await db.column('SELECT id FROM done'), []);
  };

  for (const [name, first, rest] of [
    ['plain', null, () => cluster.psql(script, { database: 'plain' })],
    ['in_parallel', null, () => restore('in_parallel', '-j3')],
    [
      'in_sections',
      () => restore('in_sections', '--section=pre-data', '--section=data'),
      () => restore('in_sections', '--section=post-data', '-j2'),
    ],
  ]) {
    await t.test(name, async () => {
      await admin.query(`CREATE DATABASE ${name}`);
      const db = await cluster.connect({ database: name });
      if (first) await first().then(() => isHeldBack(db));
      const gate = await cluster.connect({ user: 'gate' });
      const restored = rest();
      try {
        await untilWaiting(admin, `datname = '${name}' AND wait_event = 'PgSleep'`);
        await isHeldBack(db);
      } finally {
        await gate.end();
        await restored;
      }
      await untilDone(db, 'BEHIND');
      assert.deepEqual(await db.column('SELECT id FROM done'), ['BEHIND']);
    });
  }
});

test('the owner of a database drops it by force while a handler runs', async () => {
  await admin.query('CREATE ROLE keeper LOGIN; CREATE ROLE stranger LOGIN');
  const db = await database('owned');
  await db.query(`ALTER DATABASE owned OWNER TO keeper; ${STREAM};
    CREATE FUNCTION stall(event journal.event, job uuid) RETURNS void LANGUAGE sql
      AS 'SELECT pg_sleep(600)';
    SELECT journal.define_effect('stall', 'task', 'stall', timeout => '10min')`);
  await append(db, 'slow');
  const runner = await untilWaiting(admin, `datname = 'owned' AND wait_event = 'PgSleep'`);
  await db.end();
  await eventually(() =>
    admin.value(`SELECT count(*) = 0 FROM pg_stat_activity
                 WHERE datname = 'owned' AND backend_type = 'client backend'`),
  );
  const as = (user, sql) => cluster.sql(sql, [], { user });
  await assert.rejects(as('stranger', `SELECT pg_terminate_backend(${runner})`), { code: '42501' });
  await as('keeper', 'DROP DATABASE owned WITH (FORCE)');
});

test('a monitoring role gets true counts and no job, whatever a run_at is', async () => {
  const db = await database('watched');
  await db.query(`${STREAM}; CREATE ROLE watcher LOGIN IN ROLE pg_monitor; CREATE ROLE nosy LOGIN;
    SELECT journal.define_effect('app', 'task', run_at => $$ event.entity_id::timestamptz $$)`);
  for (const id of ['no time', 'nor this', '-infinity', 'infinity']) await append(db, id);
  const as = (user, sql) => cluster.sql(sql, [], { user, database: 'watched' });
  const counts = `SELECT backlog::int, dead::int,
    now() - oldest_due BETWEEN '0' AND '1 hour' AS is_behind FROM journal.effects`;
  for (const user of ['postgres', 'watcher']) {
    assert.deepEqual(await as(user, counts), [{ backlog: 2, dead: 2, is_behind: true }]);
  }
  assert.deepEqual(await as('watcher', 'SELECT * FROM journal.jobs'), []);
  assert.deepEqual(await as('nosy', counts), [{ backlog: 0, dead: 0, is_behind: null }]);
  assert.deepEqual(await db.column(`SELECT entity_id FROM journal.claim('app')`), ['-infinity']);
});

test('a definition that the worker has no room for is refused', async () => {
  const db = await database('crowded');
  // Copies of one definition's row, as a restore would load them.
  const copy = (from, to) =>
    db.query(`INSERT INTO journal_private.effects
      SELECT (jsonb_populate_record(e, jsonb_build_object('name', 'e' || n, 'number', n * 10))).*
      FROM journal_private.effects e, generate_series(${from}, ${to}) n WHERE name = 'e1'`);
  await db.query(`${STREAM}; SELECT journal.define_effect('e1', 'task', 'note', '{Other}')`);
  await copy(2, 999);
  await db.query(`SELECT journal.define_effect('last', 'task', 'note')`);
  await db.query(`SELECT journal.define_effect('app', 'task')`);
  await db.query(`SELECT journal.define_projection('p', '{task}', 'project', '{Other}')`);
  for (const call of [
    `define_effect('more', 'task', 'note')`,
    `define_effect('app', 'task', 'note', replace => true)`,
    `define_projection('more', '{task}', 'project', mode => 'async')`,
    `define_projection('p', '{task}', 'project', mode => 'async', replace => true)`,
  ]) {
    await assert.rejects(db.query(`SELECT journal.${call}`), { code: 'JN017' });
  }
  await append(db, 'last');
  await untilDone(db, 'last');

  await copy(1000, 1200);
  await eventually(async () => /more than 1000/.test((await status(db)).worker_problem));
  await db.query(`SELECT journal.define_effect('e1', 'task', 'note', '{New}', replace => true)`);
});
