// The whole interface through PgBouncer in transaction mode.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { after, before, test } from 'node:test';
import { asServer, eventually, scratchFolder, startCluster, untilUnlocked } from '../lib/index.mjs';

const folder = scratchFolder();
let cluster, bouncer, direct;

// Pool "single" gives every client the same backend. Pool "pair" changes it at each transaction.
const connect = (database) => cluster.connect({ host: folder, port: 6432, database });

before(async () => {
  cluster = await startCluster();
  direct = await cluster.connect();
  fs.writeFileSync(
    `${folder}/pgbouncer.ini`,
    `[databases]
single = ${cluster.conninfo()} pool_size=1
pair = ${cluster.conninfo()} pool_size=2
[pgbouncer]
unix_socket_dir = ${folder}
listen_port = 6432
auth_type = any
pool_mode = transaction
server_round_robin = 1
`,
  );
  const options = { ...asServer, stdio: ['ignore', 'ignore', 'inherit'] };
  bouncer = spawn('/usr/sbin/pgbouncer', [`${folder}/pgbouncer.ini`], options);
  process.on('exit', () => bouncer.kill('SIGKILL'));
  await eventually(() => connect('single'));
});
after(async () => {
  bouncer.kill('SIGKILL');
  await once(bouncer, 'exit');
  await cluster.destroy();
});

const tables = `
  CREATE ROLE definer;
  CREATE TABLE orders (id text PRIMARY KEY, total integer NOT NULL, name text, version integer);
  INSERT INTO orders VALUES ('old', 5, NULL, 1);
  CREATE TABLE seen (seq bigint, replayed boolean);
  CREATE TABLE done (id uuid);
  CREATE TABLE plain (id integer PRIMARY KEY);
  CREATE VIEW source AS SELECT 1 AS position, 'log' AS kind, 'moved' AS entity_id, 'Noted' AS type, '{}'::jsonb AS data;
  CREATE FUNCTION see(event journal.event) RETURNS void LANGUAGE sql AS 'INSERT INTO seen VALUES (event.seq, journal.replaying())';
  CREATE FUNCTION see_all(events journal.event[]) RETURNS void LANGUAGE sql AS 'SELECT see(event) FROM unnest(events) event';
  CREATE FUNCTION unsee() RETURNS void LANGUAGE sql AS 'DELETE FROM seen';
  CREATE FUNCTION work(event journal.event, job uuid) RETURNS void LANGUAGE sql AS 'INSERT INTO done VALUES (job)';
  CREATE FUNCTION echo(input jsonb) RETURNS jsonb LANGUAGE sql RETURN input || journal.meta();
  CREATE FUNCTION job() RETURNS uuid LANGUAGE sql RETURN (SELECT job_id FROM journal.jobs WHERE effect = 'outside' ORDER BY version LIMIT 1)`;

// A statement, then its first value as text, or the SQLSTATE that it raises. '' is void.
const steps = [
  [`journal.grant_define('definer')`],
  [`journal.revoke_define('definer')`],
  [`journal.define_entity('order', 'orders')`],
  [`journal.define_stream('log', any_type => true)`],
  [
    `journal.define_event('order', 'Placed', erased => $$ event.data - 'name' $$,
      on_create => $$ total = (event.data->>'total')::integer, name = event.data->>'name' $$)`,
  ],
  [`journal.define_event('order', 'Raised', on_update => 'total = total + 1')`],
  [`journal.define_upcast('log', 'Noted', 'Written')`],
  [`journal.define_meta(erased => $$ event.meta - 'actor' $$)`],
  [`journal.define_command('echo', 'echo')`],
  [`journal.define_projection('seen', '{order}', 'see', mode => 'async', reset => 'unsee')`],
  [`journal.define_effect('inside', 'order', 'work', types => '{Placed}')`],
  [`journal.define_effect('outside', 'order', types => '{Raised}')`],
  // No effect uses it, so nothing is sent.
  [`journal.define_service('unused', 'https://example.invalid/')`],
  [`journal.activate()`],
  [`journal.subscribe('reader', '{order}')`],
  [`journal.pause('inside')`],

  [
    `journal.append('order', 'a', 'Placed', '{"total": 1, "name": "A"}', idempotency_key => 'k')`,
    '1',
  ],
  [
    `journal.append('order', 'a', 'Placed', '{"total": 1, "name": "A"}', idempotency_key => 'k')`,
    '1',
  ],
  [`journal.append('order', 'a', 'Raised', expected_version => 7)`, 'JN001'],
  [`journal.append_batch('order', 'a', '[{"type": "Raised"}]')`, '2'],
  [`journal.write('order', 'a', '[{"type": "Raised"}]')->'row'->'total'`, '3'],
  [`journal.append('log', 'a', 'Noted') FROM journal.bind('{"actor": "x"}')`, '1'],
  [`journal.meta()`, '{}'],
  [`journal.recall('order', 'a', 'k')`, '1'],
  [`journal.lock('order', 'a')`, '3'],
  [`journal.lock_all('order', '{a,b}')`],
  [`journal.run('echo', meta => '{"actor": "y"}')`, '{"actor": "y"}'],
  [`journal.reject('FORBIDDEN', 'no')`, 'PT403'],
  [`journal.validate('{"type": "string"}', '1') IS NULL`, 'f'],
  [`journal.import('source')`, '1'],
  [`journal.adopt('order', 'old', 'Placed', '{"total": 5}')`, '1'],

  [`type FROM journal.load('log', 'a')`, 'Written'],
  [`journal.version('order', 'a')`, '3'],
  [`journal.save_snapshot('log', 'a', 1, '[1]')`],
  [`state FROM journal.load_snapshot('log', 'a')`, '[1]'],
  [`count(seq) FROM journal.events`, '6'],
  [`journal.horizon()`, '6'],
  [`max(journal.checkpoint('reader', seq)) FROM journal.poll('reader', max_count => 2)`, '2'],
  [`min(seq) FROM journal.poll('reader', wait => '1s')`, '3'],
  [`journal.partition_of('a', 1)`, '0'],
  [`checkpoint FROM journal.subscriptions`, '2'],

  [`journal.wait_for('seen', '20s')`, 't'],
  [`CALL journal.rerun('seen', batch_size => 1)`, '4'],
  [`CALL journal.rebuild('seen')`, undefined],
  [`count(*) FROM seen WHERE replayed AND NOT journal.replaying()`, '4'],

  [`CALL journal.drain()`, '0'],
  [`journal.resume('inside')`],
  [`count(*) FROM journal.claim('outside', wait => '1s')`, '2'],
  [`journal.extend(job(), 1, '1 min')`, 't'],
  [`journal.nack(job(), 1, 'failed')`, 't'],
  [`journal.retry(job())`, 't'],
  [`journal.discard(job())`, 't'],
  [`journal.ack_all(ARRAY[job()], '{2}')`, '0'],
  [`journal.ack(job(), 1)`, 't'],
  [`count(*) FROM journal.jobs WHERE effect = 'outside'`, '0'],

  [`journal.replay('order', 'a', 2)->'total'`, '2'],
  [`count(*) FROM journal.history('order', 'a')`, '3'],
  [`sum(total) FROM journal.as_of(NULL::orders, now())`, '8'],
  [
    `DO $$ BEGIN SET LOCAL journal.allow_direct_writes = on; UPDATE orders SET total = 0; END $$`,
    undefined,
  ],
  [`ok FROM journal.verify('order', 'a')`, 'f'],
  [`count(*) FROM journal.verify_all('order')`, '2'],
  [`journal.repair('order', 'a')->'total'`, '3'],
  [`CALL journal.repair_all('order', 1)`, '1'],
  [`CALL journal.adopt_all('order')`, '0'],
  [`journal.define_tag('buyer', 'order', $$ event.data->>'name' $$)`],
  [`journal.forget_tag('buyer:A', dry_run => true)->'histories'`, '1'],
  [`journal.forget_tag('buyer:nobody')->'erased'`, '0'],
  [`journal.forget('order', 'a', dry_run => true)->'erased'`, '3'],
  [`journal.forget('order', 'a')->'erased'`, '3'],
  [`journal.forget_meta('{"actor": "x"}')`, '1'],

  [`worker FROM journal.status`, 'running'],
  [`conflicts FROM journal.stats WHERE kind = 'order'`, '1'],
  [`http_status FROM journal.errors WHERE sqlstate = 'JN001'`, '409'],
  ...Object.entries({
    kinds: 2,
    event_types: 2,
    upcasts: 1,
    meta_definition: 1,
    commands: 1,
    projections: 1,
    effects: 2,
    services: 1,
    progress: 0,
  }).map(([view, rows]) => [`count(*) FROM journal.${view}`, String(rows)]),

  [`journal.unsubscribe('reader')`],
  [`journal.drop_service('unused')`],
  [`journal.drop_effect('outside')`],
  [`journal.drop_projection('seen')`],
  [`journal.drop_command('echo')`],
  [`journal.drop_meta()`],
  [`journal.drop_upcast('log', 'Noted')`],
  [`journal.drop_event('order', 'Raised')`],
  [`journal.drop_tag('buyer', 'order')`],
  [`journal.drop_entity('order')`],

  [`journal.track('plain')`],
  [`DO $$ BEGIN INSERT INTO plain VALUES (1), (2); END $$`, undefined],
  [`journal.purge('plain', 1)`, '1'],
  [`journal.purge_all('plain')`, '1'],
  [`journal.untrack('plain')`],

  [`journal.define_stream('visit', any_type => true)`],
  [`journal.define_tag('page', 'visit', $$ event.data->>'page' $$)`],
  [`journal.define_seal('example.com/visits')`],
  [`journal.define_retention('visit', '1 year')`],
  [`length(journal.create('visit', 'Seen', '{"page": "home"}'))`, '36'],
  [`journal.lock_tags('{page:home}')`],
  [`journal.append_if('visit', 'a', '[{"type": "Seen"}]', '[{"tags": ["page:home"]}]')`, 'JN001'],
  [`journal.wait(0, '1s', '{visit}')`, 't'],
  [
    `journal.prove(seq, journal.seal()) ? 'path' FROM journal.query('[{"tags": ["page:home"]}]')`,
    't',
  ],
  [`CALL journal.archive('visit', now())`, '1'],
  [`archived_events FROM journal.storage WHERE kind = 'visit'`, '1'],
  [`CALL journal.trim('visit', now())`, '1'],
  [`count(*) FROM journal.verify_seal(journal.seal())`, '0'],
  [`count(*) FROM journal.tags, journal.retentions, journal.seal_definition`, '1'],
  [`count(*) FROM journal.audit WHERE action = 'trim'`, '1'],
  [`failed FROM journal.run_pending()`, '0'],
  [`journal.drop_retention('visit')`],
  [`journal.drop_seal()`],
  [`journal.drop_tag('page', 'visit')`],
  [`journal.drop_stream('visit')`],

  [`journal.drop_stream('log')`],
  [`journal.version('log', 'a')`, 'JN014'],
];

test('the steps use every public function and view', async () => {
  const used = new Set(steps.flatMap(([sql]) => sql.match(/(?<=journal\.)\w+/g)));
  const all = await direct.column(`
    SELECT proname FROM pg_proc WHERE pronamespace = 'journal'::regnamespace UNION
    SELECT viewname FROM pg_views WHERE schemaname = 'journal'`);
  assert.deepEqual(
    all.filter((name) => !used.has(name)),
    [],
  );
});

test('the whole interface works when each call may reach another backend', async () => {
  const [client, other] = [await connect('pair'), await connect('pair')];
  for (const each of [client, other]) await each.query('BEGIN');
  for (const each of [client, other]) await each.query('COMMIT');
  const backend = () => client.value('SELECT pg_backend_pid()');
  assert.notEqual(await backend(), await backend());

  await client.query(tables);
  const types = { getTypeParser: () => String };
  for (const [sql, ...wanted] of steps) {
    const text = /^(CALL|DO) /.test(sql) ? sql : `SELECT ${sql}`;
    const got = await client.query({ text, types, rowMode: 'array' }).then(
      ({ rows }) => rows[0]?.[0],
      (error) => (error.code === wanted[0] ? error.code : `${error.code} ${error.message}`),
    );
    assert.equal(got, wanted.length ? wanted[0] : '', `${text} gave ${got}`);
  }
});

test('no meta, trace, lock or setting passes to the next client of a backend', async (t) => {
  await direct.query(`
    SET lock_timeout = '10s';
    SELECT journal.define_stream('note', any_type => true), journal.subscribe('notes', '{note}');
    SELECT journal.append('note', 'held', 'Noted');
    CREATE FUNCTION refuse(input jsonb) RETURNS jsonb LANGUAGE sql RETURN to_jsonb(journal.reject('CONFLICT', 'no'));
    SELECT journal.define_command('refuse', 'refuse')`);
  const [first, next] = [await connect('single'), await connect('single')];
  const backend = await first.value('SELECT pg_backend_pid()');
  const endings = {
    commit: ['COMMIT'],
    rollback: ['ROLLBACK'],
    'a failed command': [`SELECT journal.run('refuse', meta => '{"actor": "inner"}')`, 'COMMIT'],
    'a timeout': [`SET LOCAL statement_timeout = '10ms'`, 'SELECT pg_sleep(5)', 'COMMIT'],
  };
  for (const [name, ending] of Object.entries(endings)) {
    await t.test(`after ${name}`, async () => {
      await first.query(`BEGIN; SET LOCAL journal.allow_direct_writes = on;
        SELECT journal.bind('{"actor": "first"}', cause_seq => (SELECT min(seq) FROM journal.events));
        SELECT journal.lock_all('note', '{held,unborn}'); SELECT journal.poll('notes')`);
      const written = await first.row(
        `SELECT * FROM jsonb_populate_record(NULL::journal.event,
        journal.write('note', 'first', '[{"type": "Noted"}]', idempotency_key => $1)->'events'->0)`,
        [name],
      );
      assert.deepEqual(written.meta, { actor: 'first' });
      for (const sql of ending)
        await first.query(sql).catch(({ code }) => assert.match(code, /PT409|57014/));

      assert.equal(await next.value('SELECT pg_backend_pid()'), backend);
      await next.query(`SELECT journal.append('note', $1, 'Noted')`, [name]);
      const event = await direct.row(`SELECT * FROM journal.events WHERE entity_id = $1`, [name]);
      assert.deepEqual([event.meta, event.cause_seq], [{}, null]);
      assert.notEqual(event.correlation_id, written.correlation_id);
      assert.notEqual(event.seq, null, 'the feed is not held back');
      await assert.rejects(next.query('DELETE FROM note_events'), { code: 'JN015' });

      await untilUnlocked(direct, { processID: backend });
      await direct.query(`SELECT journal.lock_all('note', '{held,unborn}')`);
      assert.notEqual(await direct.value(`SELECT count(*) FROM journal.poll('notes')`), '0');
    });
  }
});

test('procedures that commit leave no lock on the backend', async () => {
  const client = await connect('single');
  const backend = await client.value('SELECT pg_backend_pid()');
  await direct.query(
    `SELECT journal.define_projection('notes', '{note}', 'see_all', reset => 'unsee')`,
  );
  for (const call of [`rerun('notes', batch_size => 1)`, `rebuild('notes')`, 'drain()']) {
    await client.query(`CALL journal.${call}`);
    await untilUnlocked(direct, { processID: backend });
  }
});
