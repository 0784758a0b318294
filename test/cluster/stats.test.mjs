// The counts in journal.stats, and the columns done and failed of journal.effects.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { eventually, startCluster, withCluster } from '../lib/index.mjs';
import { answers, withReceiver } from '../lib/receiver.mjs';

let cluster, db;
before(async () => {
  const settings = { 'journal.retry_delay': '5ms', max_prepared_transactions: 1 };
  cluster = await startCluster({ settings });
  db = await cluster.connect();
});
after(() => cluster.destroy());

const writes = (kind, session = db) =>
  session.value(
    `SELECT concat_ws(' ', events, conflicts, rejections) FROM journal.stats WHERE kind = $1`,
    [kind],
  );
const jobs = (name, session = db) =>
  session.value(`SELECT concat_ws(' ', done, failed) FROM journal.effects WHERE name = $1`, [name]);
const stream = (kind) => `SELECT journal.define_stream('${kind}', any_type => true);`;
const append = (kind, count = 1) =>
  `SELECT journal.append('${kind}', i, 'Noted') FROM generate_series(1, ${count}) i;`;
const fails = (sql, code) => assert.rejects(db.query(sql), { code });
const answer = (call, effect, count) =>
  `SELECT journal.${call} FROM journal.claim('${effect}', ${count});`;
const ack = (effect, count) => answer('ack(job_id, attempt)', effect, count);

test('events count when they commit', async () => {
  await db.query(stream('a') + stream('b'));
  await db.query(`BEGIN; ${append('a', 3)}`);
  assert.equal(await writes('a'), '0 0 0');
  await db.query(`ROLLBACK; BEGIN; ${append('a', 1)}
    SAVEPOINT lost; ${append('a', 2)} SAVEPOINT inside; ${append('a', 4)} RELEASE inside; ROLLBACK TO lost;
    SAVEPOINT kept; ${append('a', 8)} ${append('b', 1)} RELEASE kept;
    SAVEPOINT later; ${append('a', 16)} ROLLBACK TO later; ${append('a', 32)} COMMIT`);
  assert.deepEqual([await writes('a'), await writes('b')], ['41 0 0', '1 0 0']);

  await db.query(`DO $$ BEGIN FOR i IN 1..300 LOOP BEGIN
      PERFORM journal.append('a', i, 'Noted'), journal.append('b', i, 'Noted'), 1 / (i % 3);
    EXCEPTION WHEN division_by_zero THEN END; END LOOP; END $$`);
  assert.deepEqual([await writes('a'), await writes('b')], ['241 0 0', '201 0 0']);

  await db.query(`CREATE TABLE late (n integer UNIQUE DEFERRABLE INITIALLY DEFERRED)`);
  await fails(`${append('a')} INSERT INTO late VALUES (1), (1)`, '23505');
  for (let repeat = 0; repeat < 2; repeat++)
    await db.query(`SELECT journal.append('a', 1, 'Noted', idempotency_key => 'once')`);
  assert.equal(await writes('a'), '242 0 0');
});

test('racing writers lose no count', async () => {
  await db.query(stream('race'));
  const script = `SELECT journal.append('race', :client_id::text, 'Noted')`;
  await cluster.pgbench(script, { clients: 8, transactions: 100 });
  assert.equal(await writes('race'), '800 0 0');
});

test('plain writes, adoption and import count', async () => {
  await db.query(`
    CREATE TABLE items (id integer PRIMARY KEY, n integer);
    INSERT INTO items VALUES (1, 0), (2, 0);
    SELECT journal.track('items');
    INSERT INTO items VALUES (3, 0), (4, 0); UPDATE items SET n = 1; UPDATE items SET n = 1;
    DELETE FROM items WHERE id = 1; TRUNCATE items;
    ${stream('old')}
    CREATE TABLE source AS SELECT i AS position, 'old' AS kind, 'x' AS entity_id, 'Noted' AS type,
      '{}'::jsonb AS data FROM generate_series(1, 5) i;
    SELECT journal.import('source')`);
  assert.deepEqual([await writes('items'), await writes('old')], ['12 0 0', '5 0 0']);
  await fails(`UPDATE source SET type = 'Other'; SELECT journal.import('source')`, 'JN001');
  assert.equal(await writes('old'), '5 1 0');

  await db.query(`
    CREATE FUNCTION refuse(journal.event) RETURNS void LANGUAGE plpgsql
      AS $$ BEGIN PERFORM journal.reject('FORBIDDEN', 'no'); END $$;
    SELECT journal.define_projection('strict', '{items}', 'refuse', backfill => false)`);
  await fails('INSERT INTO items VALUES (5, 0)', 'PT403');
  await fails('INSERT INTO items VALUES (5, 0), (6, 0)', 'PT403');
  assert.equal(await writes('items'), '12 0 2');
});

test('conflicts and rejections count although their transactions fail', async () => {
  await db.query(`
    SELECT journal.define_stream('gate');
    SELECT journal.define_event('gate', 'Noted'), journal.define_event('gate', 'Never', require => 'false'),
      journal.define_event('gate', 'Barred', require => $$ journal.reject('NOT_FOUND', 'no') $$);
    CREATE FUNCTION stale(jsonb) RETURNS jsonb LANGUAGE sql
      RETURN to_jsonb(journal.append('gate', 1, 'Noted', expected_version => 0));
    SELECT journal.define_command('stale', 'stale', retries => 2); ${append('gate')}`);
  await fails(`SELECT journal.append('gate', 1, 'Noted', expected_version => 0)`, 'JN001');
  await fails(
    `SELECT journal.append_if('gate', 2, '[{"type": "Noted"}]', '[{"kinds": ["gate"]}]')`,
    'JN001',
  );
  await fails(`SELECT journal.append('gate', 1, 'Never')`, 'PT409');
  await fails(`SELECT journal.append('gate', 1, 'Barred')`, 'PT404');
  await fails(`SELECT journal.append('gate', 1, 'Unknown')`, 'JN004');
  assert.equal(await writes('gate'), '1 2 2');
  await fails(`SELECT journal.run('stale')`, 'JN001');
  assert.equal(await writes('gate'), '1 5 2');
});

test("the application's answers count when they commit", async () => {
  await db.query(`${stream('order')} SELECT journal.define_effect('ship', 'order', max_attempts => 2);
    ${append('order', 8)}`);
  await db.query(`BEGIN; ${ack('ship', 3)} ROLLBACK`);
  assert.equal(await jobs('ship'), '0 0');
  await db.query(ack('ship', 1));
  await db.query(answer('ack_all(array_agg(job_id), array_agg(attempt))', 'ship', 3));
  await db.query(`BEGIN; ${ack('ship', 1)} PREPARE TRANSACTION 'ack'`);
  await db.query(`COMMIT PREPARED 'ack'`);
  await db.query(answer(`nack(job_id, attempt, 'no', '1 day')`, 'ship', 1));
  await db.query(`SELECT journal.discard(job_id) FROM journal.claim('ship', 1)`);
  assert.equal(await jobs('ship'), '5 1');

  const { job_id: id } = await db.row(`SELECT * FROM journal.claim('ship', 1, '1ms')`);
  await eventually(async () => {
    await db.query(`SELECT FROM journal.claim('ship', 1, '1ms')`);
    return db.value(`SELECT dead = 1 FROM journal.effects WHERE name = 'ship'`);
  });
  assert.equal(await db.value('SELECT journal.ack($1, 1)', [id]), false);
  assert.equal(await jobs('ship'), '5 3');
});

test('handlers count each job once, though a failure makes its neighbours run again', async () => {
  await db.query(`${stream('task')}
    CREATE FUNCTION work(event journal.event, uuid) RETURNS void LANGUAGE sql
      AS $$ SELECT 1 / (event.entity_id::integer % 10) $$;
    SELECT journal.define_effect('work', 'task', 'work', max_attempts => 2); ${append('task', 30)}`);
  await eventually(async () => (await jobs('work')) === '27 6');
  await db.query(`BEGIN; ${append('task', 5)} SELECT journal.run_pending(); ROLLBACK`);
  assert.equal(await jobs('work'), '27 6');
});

test('webhooks count', () =>
  withReceiver(
    { answer: ({ attempt }) => answers.status(attempt === 1 ? 400 : 200) },
    async ({ url }) => {
      await db.query(`${stream('news')} SELECT journal.define_service('desk', '${url}');
        SELECT journal.define_effect('post', 'news', service => 'desk'); ${append('news', 3)}`);
      await eventually(async () => (await jobs('post')) === '3 3');
    },
  ));

test('counts stay with a kind for as long as its events do, and with an effect until it is dropped', async () => {
  const effect = (more = '') => `SELECT journal.define_effect('again', 'twice' ${more});`;
  const drop = `SELECT journal.drop_effect('again');`;
  await db.query(`${stream('twice')} ${effect()} ${append('twice', 3)} ${ack('again', 2)}`);
  await db.query(effect(', max_attempts => 1, replace => true'));
  await db.query(`BEGIN; ${drop} ${effect()} ROLLBACK`);
  assert.equal(await jobs('again'), '2 0');
  await db.query(`${ack('again', 1)} ${drop} ${effect()} ${append('twice')} ${ack('again', 1)}`);
  assert.equal(await jobs('again'), '1 0');

  await db.query(`SELECT journal.drop_stream('twice')`);
  assert.equal(await writes('twice'), undefined);
  await db.query(stream('twice') + effect());
  assert.deepEqual([await writes('twice'), await jobs('again')], ['4 0 0', '0 0']);
  await db.query(
    `SELECT journal.drop_stream('twice'); DROP TABLE twice_events; ${stream('twice')}`,
  );
  assert.equal(await writes('twice'), '0 0 0');
});

test('a role sees the counts of what it may read in full, and pg_monitor sees all', async () => {
  await db.query(`${stream('secret')} SELECT journal.define_effect('tell', 'secret');
    ${append('secret', 2)} ${ack('tell', 1)}
    CREATE ROLE watcher LOGIN IN ROLE pg_monitor; CREATE ROLE stranger LOGIN;
    CREATE ROLE tenant LOGIN; CREATE ROLE reader LOGIN BYPASSRLS;
    GRANT SELECT ON secret_events TO tenant, reader;
    ALTER TABLE secret_events ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON secret_events USING (entity_id = '1')`);
  const seenBy = async (user) => {
    const session = await cluster.connect({ user });
    return [await writes('secret', session), await jobs('tell', session)];
  };
  for (const user of ['watcher', 'reader']) assert.deepEqual(await seenBy(user), ['2 0 0', '1 0']);
  for (const user of ['stranger', 'tenant']) assert.deepEqual(await seenBy(user), [undefined, '']);

  await db.query('BEGIN; LOCK secret_events');
  assert.deepEqual(await seenBy('watcher'), ['2 0 0', '1 0'], 'it waits for no migration');
  await db.query('ROLLBACK');
});

test("only its owner and pg_monitor see since when a projection's event has waited", () =>
  withCluster({ settings: { 'journal.workers': 'off' } }, async (server) => {
    const owner = await server.connect();
    await owner.query(`${stream('k')} CREATE ROLE watcher LOGIN IN ROLE pg_monitor; CREATE ROLE other LOGIN;
      CREATE FUNCTION idle(journal.event) RETURNS void LANGUAGE sql AS '';
      SELECT journal.define_projection('p', '{k}', 'idle', mode => 'async'); ${append('k', 2)}`);
    const first = await owner.value('SELECT recorded_at::text FROM journal.events WHERE seq = 1');
    const seenBy = async (user) =>
      (await server.connect({ user })).value('SELECT oldest_due::text FROM journal.projections');
    assert.deepEqual([await seenBy('watcher'), await seenBy('other')], [first, null]);
    await owner.query('SELECT journal.run_pending()');
    assert.equal(await seenBy('postgres'), null);
  }));

test('each database counts for itself, and only what was dropped for good loses its counters', () =>
  withCluster({ settings: { 'journal.workers': 'off' } }, async (server) => {
    const first = await server.createDatabase('first');
    await first.query(stream('k') + append('k', 2));
    await first.end();
    await server.sql('CREATE DATABASE copy TEMPLATE first');
    await server.sql(append('k', 3), [], { database: 'copy' });
    assert.equal(await writes('k', await server.connect({ database: 'copy' })), '3 0 0');
    await server.sql('DROP DATABASE copy (FORCE)');

    const [session, creator] = await server.connectMany(2);
    const drop = (kind) => `SELECT journal.drop_stream('${kind}'); DROP TABLE ${kind}_events;`;
    await session.query(stream('gone') + append('gone') + stream('spared') + append('spared'));
    await session.query(drop('gone'));
    await session.query(`SELECT journal.define_stream('k' || i, any_type => true)
      FROM generate_series(1, 140) i`);
    await creator.query(`BEGIN; ${stream('fresh')} ${append('fresh')}`);
    await session.query(`SET client_min_messages = debug1;
      SELECT journal.append('k' || i, 1, 'Noted') FROM generate_series(1, 70) i`);
    await creator.query('COMMIT');
    await session.query(`BEGIN; SAVEPOINT s; ${drop('spared')}
      SELECT journal.append('k' || i, 1, 'Noted') FROM generate_series(71, 140) i; ROLLBACK;
      SELECT journal.append('k' || i, 1, 'Noted') FROM generate_series(71, 140) i`);

    assert.deepEqual(
      session.notices.flatMap(({ message }) => /freed (\d+ of \d+)/.exec(message)?.[1] ?? []),
      ['2 of 64', '0 of 64', '0 of 128'],
    );
    assert.equal(await session.value('SELECT count(*) FROM journal.stats WHERE events = 1'), '142');
    assert.equal(await writes('k', await server.connect({ database: 'first' })), '2 0 0');
  }));

test('a preloaded server counts anew after a crash, and a standby once it is promoted', () =>
  withCluster({ settings: { shared_preload_libraries: 'journal' } }, async (server) => {
    const crashing = await server.connect();
    await crashing.query(stream('k') + append('k', 2));
    assert.equal(await writes('k', crashing), '2 0 0');
    const wroteAt = await crashing.value(`SELECT min(recorded_at)::text FROM k_events`);
    const countsFirstWrite = `SELECT since BETWEEN pg_postmaster_start_time() AND $1 FROM journal.stats`;
    assert.equal(await crashing.value(countsFirstWrite, [wroteAt]), true);

    process.kill(crashing.processID, 'SIGKILL');
    await eventually(() => server.log().includes('reinitializing'));
    await server.ready();
    const session = await server.connect();
    assert.equal(await session.value(countsFirstWrite, [wroteAt]), false);
    await session.query(append('k'));
    assert.equal(await writes('k', session), '1 0 0');

    await server.withStandby(async (standby) => {
      const replica = await standby.connect();
      assert.equal(await writes('k', replica), '0 0 0');
      await standby.promote();
      await replica.query(append('k', 4));
      assert.equal(await writes('k', replica), '4 0 0');
    });
  }));
