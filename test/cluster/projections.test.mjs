// Projections beside live writers, in the worker, and across interruptions and restores.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { whileArchiving } from '../lib/archive.mjs';
import {
  eventually,
  readSource,
  seededRandom,
  sleep,
  startCluster,
  untilBlocked,
  untilWaiting,
} from '../lib/index.mjs';

const fixture = readSource('test/fixtures/counters.sql');
let cluster;
let databases = 0;
before(async () => (cluster = await startCluster({ settings: { max_worker_processes: 32 } })));
after(() => cluster.destroy());

/** A test in a database of its own. `db` is a session that also has `connect` and `name`. */
const scenario = (name, body) =>
  test(name, async () => {
    const database = `d${++databases}`;
    await cluster.createDatabase(database);
    const opened = [];
    const connect = async (options) => {
      opened.push(await cluster.connect({ database, ...options }));
      return opened.at(-1);
    };
    const db = Object.assign(await connect(), { open: connect, name: database });
    await db.query(fixture);
    await body(db);
    await Promise.all(opened.map((session) => session.end()));
    await cluster.sql(`DROP DATABASE ${database} WITH (FORCE)`);
  });

const status = (db) => db.row(`SELECT * FROM journal.projections WHERE name = 'tally'`);
const counted = async (db) => Number(await db.value('SELECT n FROM counter'));

async function assertExact(db) {
  assert.equal(await db.value(`SELECT journal.wait_for('tally', '60s')`), true);
  const { counted, stored } = await db.row('TABLE totals');
  assert.equal(counted, stored);
}

/** Runs `body` while 16 writers, a fifth of whose transactions roll back, make progress. */
async function underWriters(db, body) {
  let commits = 0;
  let going = true;
  const random = seededRandom();
  const write = async (session, id, random) => {
    while (going) {
      const [kind, type] = random.pick([
        ['item', 'Touched'],
        ['log', 'X'],
        ['other', 'X'],
      ]);
      await session.query(`BEGIN; SELECT journal.append('${kind}', '${id}', '${type}')`);
      if (random.chance(0.2)) await sleep(random.int(0, 3));
      await session.query(random.chance(0.2) ? 'ROLLBACK' : 'COMMIT');
      commits++;
      await sleep(random.int(0, 10));
    }
  };
  const sessions = await Promise.all(Array.from({ length: 16 }, () => db.open()));
  const writers = Promise.all(sessions.map((session, i) => write(session, i, random.fork())));
  const goOn = (goal = commits + 100) => eventually(() => commits >= goal);
  try {
    await Promise.race([
      writers,
      goOn()
        .then(body)
        .then(() => goOn()),
    ]);
  } finally {
    going = false;
    await writers;
  }
}

for (const mode of ['inline', 'async']) {
  const other = mode === 'inline' ? 'async' : 'inline';

  scenario(
    `${mode}: defined, rebuilt and switched under 16 writers, it counts once`,
    async (db) => {
      await db.query(`SELECT fill('old', 600)`);
      await underWriters(db, () => db.query('SELECT define($1)', [mode]));
      await assertExact(db);

      await db.query('UPDATE counter SET n = -1000');
      await underWriters(db, () => db.query(`CALL journal.rebuild('tally')`));
      await assertExact(db);
      assert.deepEqual([(await status(db)).state, (await status(db)).lag], ['live', '0']);

      await underWriters(db, () => db.query('SELECT define($1, true)', [other]));
      await assertExact(db);

      await db.query('UPDATE counter SET n = -1000');
      const rebuild = () => underWriters(db, () => db.query(`CALL journal.rebuild('tally')`));
      await whileArchiving(cluster, rebuild, { database: db.name });
      assert.equal(await db.value(`SELECT journal.wait_for('tally', '60s')`), true);
      assert.equal(
        await counted(db),
        await db.value(`SELECT count(*)::int FROM journal.events WHERE kind IN ('item', 'log')`),
      );
    },
  );

  for (const stop of ['pg_cancel_backend', 'pg_terminate_backend']) {
    scenario(`${mode}: the worker finishes a rebuild after ${stop}`, async (db) => {
      await db.query(`SELECT fill('old', 300), fill('old', 1, 'Gated'), define('${mode}')`);
      await assertExact(db);
      await db.query('UPDATE counter SET n = -1000; SELECT pg_advisory_lock(1)');
      const operator = await db.open();
      await underWriters(db, async () => {
        const rebuild = operator
          .query(`CALL journal.rebuild('tally')`)
          .catch((error) => error.code);
        await eventually(() => db.value(`SELECT done = 300 FROM journal.progress`));
        assert.equal((await status(db)).state, 'filling');
        assert.equal(await db.value(`SELECT journal.wait_for('tally', '10ms')`), false);
        await db.query(`SELECT ${stop}($1)`, [operator.processID]);
        assert.match(await rebuild, /^57/);
        await db.query('SELECT pg_advisory_unlock(1)');
        await eventually(async () => (await status(db)).state === 'live', { timeout: 60_000 });
      });
      await assertExact(db);
      assert.equal((await status(db)).after_seq === null, mode === 'inline');
    });
  }

  scenario(
    `${mode}: a rebuild over no events returns, and a failed reset loses none`,
    async (db) => {
      await db.query(`SELECT define('${mode}'); UPDATE counter SET n = 7`);
      await db.query(`SET default_transaction_isolation = serializable`);
      await db.query(`CALL journal.rebuild('tally')`);
      assert.equal(await counted(db), 0);
      await db.query(`RESET ALL; SELECT fill('a', 5)`);
      await db.query(
        `CREATE OR REPLACE FUNCTION zero() RETURNS void LANGUAGE sql AS 'SELECT 1 / 0'`,
      );
      await assert.rejects(db.query(`CALL journal.rebuild('tally')`), { code: '22012' });
      await db.query(`SELECT fill('a', 5)`);
      await assertExact(db);
      await eventually(async () => (await status(db)).state === 'live');
    },
  );

  scenario(`${mode}: a rebuild repeats no append, and makes those that are new`, async (db) => {
    await db.query(`
      CREATE FUNCTION answer(e journal.event) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
        PERFORM tally(e);
        IF e.type = 'Ask' AND NOT journal.replaying() THEN
          PERFORM journal.append('log', 'answers', 'Answer');
        END IF;
      END $$;
      SELECT journal.define_projection('tally', '{log}', 'answer', mode => '${mode}', reset => 'zero');
      SELECT fill('a', 1, 'Gated'), fill('a', 3, 'Ask')`);
    await eventually(async () => (await counted(db)) === 7);
    await db.query('SELECT pg_advisory_lock(1)');
    const operator = await db.open();
    const rebuild = operator.query(`CALL journal.rebuild('tally')`);
    await eventually(() => db.value(`SELECT phase = 'replaying' FROM journal.progress`));
    await db.query(`SELECT fill('a', 2, 'Ask')`);
    await db.query('SELECT pg_advisory_unlock(1)');
    await rebuild;
    await eventually(async () => (await counted(db)) === 11);
    await assertExact(db);
    const answers = `SELECT count(*) || ' ' || count(DISTINCT cause_seq) FROM journal.load('log', 'answers')`;
    assert.equal(await db.value(answers), '5 5');
  });
}

scenario('an open writer delays a definition, and not the other writers', async (db) => {
  const [slow, definer] = [await db.open(), await db.open()];
  await slow.query(`BEGIN; SELECT fill('slow', 1)`);
  await definer.query(`SET lock_timeout = 20`);
  await assert.rejects(definer.query(`SELECT define('inline')`), { code: '55P03' });
  const defined = definer.query(`RESET lock_timeout; SELECT define('inline')`);
  await untilBlocked(db, definer);
  await db.query(`SELECT fill('quick', 1)`);
  await untilWaiting(db, `pid = ${definer.processID} AND wait_event = 'virtualxid'`);
  await db.query(`BEGIN; LOCK item_events, log_events IN ROW EXCLUSIVE MODE NOWAIT; COMMIT`);
  // Against the order in which the definition locks the kinds.
  await slow.query(`SELECT journal.append('item', 'slow', 'Touched'); COMMIT`);
  await defined;
  assert.equal(await counted(db), 3);
});

scenario('handlers keep memory flat, also when they append or fail', async (db) => {
  await db.query(`
    CREATE FUNCTION relay(e journal.event) RETURNS void LANGUAGE sql AS $$
      SELECT 1 / (e.type <> 'Bad')::integer, journal.append('other', e.entity_id, 'X') $$;
    CREATE FUNCTION ignore(journal.event) RETURNS void LANGUAGE plpgsql AS 'BEGIN END';
    SELECT journal.define_projection('relay', '{log}', 'relay'),
           journal.define_projection('ignore', '{other}', 'ignore');
    CREATE FUNCTION used_after(writes integer) RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN
      FOR n IN 1..writes LOOP
        PERFORM journal.append('log', n % 100, 'X');
        CONTINUE WHEN n % 50 <> 0;
        BEGIN PERFORM journal.append('log', 0, 'Bad'); EXCEPTION WHEN division_by_zero THEN END;
      END LOOP;
      RETURN (SELECT sum(total_bytes) FROM pg_backend_memory_contexts);
    END $$`);
  await db.query('BEGIN; SELECT used_after(200)');
  const growth = await db.value('SELECT -used_after(200) + used_after(5000)');
  assert.ok(Number(growth) < 500_000, `grew by ${growth} bytes`);
  await db.query('COMMIT');
});

scenario('old snapshots neither fill a projection nor write past its filling', async (db) => {
  const old = await db.open();
  await db.query(`SELECT fill('a', 1)`);
  await old.query('BEGIN ISOLATION LEVEL REPEATABLE READ');
  await assert.rejects(old.query(`SELECT define('inline')`), /only at READ COMMITTED/);
  await old.query('ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
  await db.query(`SELECT define('inline')`);
  await assert.rejects(old.query(`SELECT fill('b', 1)`), /"tally" changed after this transaction/);
  await old.query(`ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT fill('b', 1); COMMIT`);
  await assertExact(db);
});

scenario('event 50 of an async batch fails, then passes; the others apply once', async (db) => {
  await db.query(`SELECT define('async'); INSERT INTO refused VALUES ('Bad')`);
  await db.query(`SELECT fill('a', 49), fill('a', 1, 'Bad'), fill('a', 50)`);
  await eventually(async () => (await status(db)).failures >= 2);
  const { state, lag, failed_seq, last_error } = await status(db);
  assert.deepEqual(
    [state, lag, failed_seq, last_error, await counted(db)],
    ['failing', '51', '50', 'no Bad today (SQLSTATE P0001)', 49],
  );
  assert.equal(await db.value(`SELECT journal.wait_for('tally', '20ms')`), false);

  await db.query(`CREATE ROLE watcher IN ROLE pg_monitor; SET ROLE watcher`);
  assert.deepEqual([(await status(db)).lag, (await status(db)).last_error], ['51', null]);
  await db.query('RESET ROLE; DELETE FROM refused');
  await assertExact(db);
  assert.deepEqual([(await status(db)).state, (await status(db)).last_error], ['live', null]);
});

scenario('async waits for a late commit, also of another kind', async (db) => {
  await db.query(`SELECT define('async')`);
  const late = await db.open();
  for (const kind of ['log', 'other']) {
    const before = await counted(db);
    await late.query(`BEGIN; SELECT journal.append('${kind}', 'late', 'X')`);
    assert.equal(await late.value(`SELECT journal.wait_for('tally', '60s')`), true);
    await db.query(`SELECT fill('early', 1)`);
    assert.equal(await db.value(`SELECT journal.wait_for('tally', '100ms')`), false);
    const timed = `SET LOCAL statement_timeout = 20; SELECT journal.wait_for('tally', '1h')`;
    await assert.rejects(db.query(timed), { code: '57014' });
    assert.equal(await counted(db), before);
    await late.query('COMMIT');
    await eventually(() => db.value('SELECT counted = stored FROM totals'));
  }
});

scenario('killing the runner of an async projection loses and repeats nothing', async (db) => {
  await db.query(`SELECT define('async'), pg_advisory_lock(1)`);
  await db.query(`SELECT fill('a', 300), fill('a', 1, 'Gated'), fill('a', 300)`);
  await eventually(() =>
    db.value(`SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
              WHERE datname = current_database() AND wait_event = 'advisory'`),
  );
  await db.query('SELECT pg_advisory_unlock(1)');
  await assertExact(db);
});

scenario('rerun counts, commits by batch, and runs as the owner', async (db) => {
  await db.query(`
    CREATE ROLE keeper LOGIN; CREATE ROLE outsider LOGIN;
    CREATE TABLE calls (seq bigint, role name DEFAULT current_user, xid xid8 DEFAULT pg_current_xact_id());
    ALTER TABLE log_events OWNER TO keeper; ALTER TABLE calls OWNER TO keeper;
    CREATE FUNCTION called(e journal.event) RETURNS void LANGUAGE sql AS 'INSERT INTO calls VALUES (e.seq)';
    SELECT fill('a', 10), fill('a', 3, 'Skipped');
    SELECT journal.define_projection('calls', '{log}', 'called', '{X}', backfill => false)`);
  assert.equal(await db.value(`CALL journal.rerun('calls', 3, 2)`), '7');
  assert.deepEqual(
    await db.row(`SELECT min(seq), count(DISTINCT xid), max(role::text) AS role FROM calls`),
    { min: '4', count: '4', role: 'keeper' },
  );
  const keeper = await db.open({ user: 'keeper' });
  assert.equal(await keeper.value(`CALL journal.rerun('calls')`), '10');

  const outsider = await db.open({ user: 'outsider' });
  for (const [session, call, code] of [
    [outsider, `rerun('calls')`, '42501'],
    [outsider, `rebuild('calls')`, '42501'],
    [db, `rebuild('calls')`, 'JN011'],
    [db, `rebuild('nope')`, 'JN014'],
    [db, `rerun(NULL)`, 'JN013'],
    [db, `rerun('calls', -1)`, 'JN013'],
    [db, `rerun('calls', 0, 0)`, 'JN013'],
  ]) {
    await assert.rejects(session.query(`CALL journal.${call}`), { code }, call);
  }
});

scenario('a cancelled rerun keeps whole batches, and the session goes on', async (db) => {
  await db.query(`
    CREATE TABLE calls (seq bigint);
    CREATE FUNCTION called(e journal.event) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
      INSERT INTO calls VALUES (e.seq);
      IF e.seq = 6 AND current_setting('application_name') = 'doomed' THEN
        PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(10);
      END IF;
    END $$;
    SELECT fill('a', 10);
    SELECT journal.define_projection('calls', '{log}', 'called', backfill => false);
    SET application_name = doomed`);
  await assert.rejects(db.query(`CALL journal.rerun('calls', 0, 1)`), { code: '57014' });
  assert.deepEqual(await db.column('SELECT seq::integer FROM calls ORDER BY 1'), [1, 2, 3, 4, 5]);
  await db.query('RESET application_name');
  assert.equal(await db.value(`CALL journal.rerun('calls', 5)`), '5');
});

for (const mode of ['inline', 'async']) {
  scenario(`${mode}: a restore fires nothing, and the copy goes on exactly`, async (db) => {
    await db.query(`SELECT define('${mode}')`);
    await db.query(`SELECT fill('a', 20)`);
    await assertExact(db);
    if (mode === 'async') await db.query(`INSERT INTO refused VALUES ('Bad')`);
    await db.query(`SELECT fill('a', 5, 'Bad')`);
    const before = await counted(db);

    const database = `${db.name}_copy`;
    await cluster.sql(`CREATE DATABASE ${database}`);
    const dump = `${cluster.host}/${database}`;
    await cluster.tool('pg_dump', ['-Fc', '-f', dump, db.name]);
    await cluster.tool('pg_restore', ['-j2', '--exit-on-error', '-d', database, dump]);
    const copy = await db.open({ database });
    assert.equal(await counted(copy), before);
    await copy.query(`DELETE FROM refused; SELECT fill('a', 5)`);
    await assertExact(copy);
    assert.equal(await counted(copy), 30);
  });
}

test('a crash in the middle of a rebuild ends in the exact count', async () => {
  let db = await cluster.connect();
  await db.query(fixture);
  await db.query(`SELECT fill('a', 300), fill('a', 1, 'Gated'), define('inline')`);
  await db.query('UPDATE counter SET n = -1000; SELECT pg_advisory_lock(1)');
  const operator = await cluster.connect();
  const rebuild = operator.query(`CALL journal.rebuild('tally')`).catch(() => 'interrupted');
  await eventually(() => db.value(`SELECT done = 300 FROM journal.progress`));
  await db.query(`SELECT fill('a', 5)`);
  await cluster.restart('immediate');
  assert.equal(await rebuild, 'interrupted');
  db = await cluster.connect();
  await assertExact(db);
  await eventually(async () => (await status(db)).after_seq === null);
});
