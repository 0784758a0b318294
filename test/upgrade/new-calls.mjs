// Uses all that 0.2.0 adds on the kinds of filling.sql, which 0.1.0 made.
import assert from 'node:assert/strict';
import { assertSound } from '../lib/bank.mjs';
import { eventually, readSource } from '../lib/index.mjs';

const problems = (db) => db.rows(`SELECT kind, p.* FROM journal.kinds, journal.verify_all(kind) p`);
const tagged = (tag) => JSON.stringify([{ tags: [tag] }]);
const drained = (db, sql) =>
  eventually(async () => {
    await db.query('SELECT journal.run_pending()');
    return db.value(sql);
  });

async function applications(db) {
  await db.query(`
    SELECT journal.define_meta(erased => $$ event.meta - 'actor' $$, replace => true,
      stamp => $$ jsonb_build_object('role', session_user) $$, inherit => '{tenant}');
    SELECT journal.define_event('person', 'Vetted', on_update => '', erased => 'event.data',
      require => $$ (SELECT sum(n::integer) FROM jsonb_array_elements(event.data) n) < 9
                    OR journal.reject('FORBIDDEN', 'too much', '{"limit": 9}') $$)`);
  await assert.rejects(db.query(`SELECT journal.append('person', 1, 'Vetted', '[4, 5]')`), {
    detail: /"limit": 9/,
  });
  const counted = () => db.value(`SELECT events::int FROM journal.stats WHERE kind = 'log'`);
  const [before, horizon] = [await counted(), await db.value('SELECT journal.horizon()')];
  assert.equal(await db.value(`SELECT journal.wait($1, '0', '{log}')`, [horizon]), false);
  const create = `SELECT journal.create('log', 'Noted', idempotency_key => 'new')`;
  const id = await db.value(create);
  assert.equal(await db.value(create), id);
  assert.equal(await db.value(`SELECT journal.wait($1, '1 min', '{log}')`, [horizon]), true);
  assert.deepEqual(await db.column(`SELECT meta FROM journal.load('log', $1::text)`, [id]), [
    { role: 'postgres' },
  ]);
  assert.equal(await counted(), before + 1);
  await assertSound(db);
}

async function handlers(db) {
  await db.query(`
    CREATE TABLE names (seq bigint, name text);
    CREATE FUNCTION note_names(events journal.event[]) RETURNS void LANGUAGE sql
    AS $$ INSERT INTO names SELECT seq, data->>'name' FROM unnest(events) $$;
    CREATE FUNCTION erase_name(before journal.event, after journal.event) RETURNS void LANGUAGE sql
    AS $$ UPDATE names SET name = after.data->>'name' WHERE seq = after.seq $$;
    SELECT journal.define_projection('names', '{person}', 'note_names', '{Named}', on_forget => 'erase_name');
    CREATE FUNCTION fail(journal.event, uuid) RETURNS void LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
    CREATE FUNCTION mourn(event journal.event, uuid, error text) RETURNS void LANGUAGE sql
    AS $$ SELECT journal.append('log', 'mourned', 'Noted') $$;
    SELECT journal.define_effect('doomed', 'person', 'fail', max_attempts => 1, on_dead => 'mourn')`);
  assert.equal(await db.value('SELECT count(*) FROM names'), '4');
  await db.query(
    `SELECT journal.append('person', 5, 'Named', '{"name": "Eve"}', meta => '{"tenant": "north"}')`,
  );
  const mourned = `SELECT meta->>'tenant' FROM journal.load('log', 'mourned'::text)`;
  assert.equal(await drained(db, mourned), 'north');
  assert.equal(await db.value(`SELECT failed FROM journal.effects WHERE name = 'doomed'`), '1');
  assert.equal(
    await db.value(`SELECT journal.ack_all(array_agg(job_id), array_agg(attempt))
                    FROM journal.jobs WHERE effect = 'outside' AND state = 'running'`),
    3,
  );
}

async function tagsAndErasure(db) {
  await db.query(`SELECT journal.define_tag('name', 'person', $$ btrim(event.data->>'name') $$)`);
  const found = (tag) => db.column('SELECT entity_id FROM journal.query($1)', [tagged(tag)]);
  assert.deepEqual(await found('name:Ann'), ['2', '3']);
  const named = (name) =>
    db.value(`SELECT journal.append_if('person', 6, $1, $2) FROM journal.lock_tags($3)`, [
      JSON.stringify([{ type: 'Named', data: { name } }]),
      tagged(`name:${name}`),
      [`name:${name}`],
    ]);
  await assert.rejects(named('Ann'), /CONFLICT/);
  assert.equal(await named('Fay'), '1');

  assert.equal(await db.value(`SELECT journal.forget('person', 2, dry_run => true)->'erased'`), 2);
  assert.equal(await db.value(`SELECT journal.forget_tag('name:Ann')->'histories'`), 2);
  assert.deepEqual(await found('name:Ann'), []);
  assert.equal(await db.value(`SELECT count(*) FROM names WHERE name LIKE '%Ann%'`), '0');
  await db.query(`SELECT journal.drop_tag('name', 'person')`);
}

async function tracking(db) {
  await db.query(`UPDATE accounts SET note = 'old' WHERE id = 'a'`);
  assert.equal(await db.value(`CALL journal.adopt_all('account', '{note}')`), '1');
  await db.query(`
    SELECT journal.define_entity('account', 'accounts', direct_writes => 'record', erased => '',
                                 replace => true);
    UPDATE accounts SET note = 'new' WHERE id = 'a';
    ALTER TABLE accounts RENAME note TO remark`);
  assert.deepEqual(
    await db.row(
      `SELECT type, data FROM journal.load('account', 'a'::text) ORDER BY version DESC LIMIT 1`,
    ),
    { type: 'row.updated', data: { remark: 'new' } },
  );
  await db.query(
    `SELECT journal.untrack('account'); UPDATE accounts SET remark = 'unseen' WHERE id = 'a'`,
  );
  await db.query(`SELECT journal.track('accounts', 'account')`);
  assert.equal(
    await db.value(
      `SELECT data->>'remark' FROM journal.load('account', 'a'::text) ORDER BY version DESC LIMIT 1`,
    ),
    'unseen',
  );
}

async function archiveAndSeal(db) {
  await db.query(`SELECT journal.define_seal('bank')`);
  const checkpoint = await db.value('SELECT journal.seal()');
  const changes = () =>
    db.column('SELECT DISTINCT problem FROM journal.verify_seal($1)', [checkpoint]);
  const events = () => db.column('SELECT e::text FROM journal.events e ORDER BY seq');
  const live = await events();
  for (const kind of ['account', 'log', 'person', 'retired'])
    await db.query(`CALL journal.archive($1, 'infinity')`, [kind]);
  assert.equal(
    await db.value('SELECT sum(archived_events)::int FROM journal.storage'),
    live.length,
  );
  assert.deepEqual(await events(), live);
  assert.deepEqual(await changes(), []);
  assert.equal(
    await db.value(`SELECT journal.prove(min(seq), $1)->'event'->>'kind' FROM journal.events`, [
      checkpoint,
    ]),
    'person',
  );

  assert.equal(await db.value(`SELECT journal.purge('person', 3)`), '2');
  assert.equal(await db.value(`SELECT journal.purge_all('retired')`), '1');
  await drained(
    db,
    `SELECT consume() IS NULL AND NOT EXISTS (SELECT FROM journal.jobs WHERE kind = 'log')
                     AND journal.wait_for('async')`,
  );
  assert.notEqual(await db.value(`CALL journal.trim('log', 'infinity')`), '0');
  await assert.rejects(db.query('TABLE first_log'), { code: 'JN018' });
  assert.equal(await db.value(`SELECT note('a')`), '3');
  assert.deepEqual(await changes(), ['REMOVED']);
  await db.query(
    `SELECT journal.define_retention('log', '1 year'), journal.drop_retention('log'), journal.drop_seal()`,
  );
  assert.equal(await db.value(`SELECT count(*) FROM journal.audit WHERE action = 'purge'`), '1');
}

export async function assertNewCallsWork(db) {
  for (const use of [applications, handlers, tagsAndErasure, archiveAndSeal, tracking]) {
    await use(db);
    assert.deepEqual(await problems(db), [], use.name);
  }
  const released = readSource('sql/journal--0.1.0.sql');
  const here = readSource('test/upgrade/new-calls.mjs');
  const calls = await db.column(
    `SELECT proname FROM pg_proc WHERE pronamespace = 'journal'::regnamespace`,
  );
  const isReleased = (call) => new RegExp(`journal\\.${call}\\(|'${call}'`).test(released);
  const unused = calls.filter((call) => !isReleased(call) && !here.includes(`journal.${call}(`));
  assert.deepEqual(unused, []);
}
