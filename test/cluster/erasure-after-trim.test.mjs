// An erasure names the places where the data of trimmed events may still be.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startCluster } from '../lib/index.mjs';

let cluster;
before(async () => {
  cluster = await startCluster({ settings: { 'journal.workers': 'off' } });
});
after(() => cluster.destroy());

const TRIM = `CALL journal.trim('ticket', 'infinity')`;
const READERS = ['effect mail', 'projection told', 'projection untold', 'subscription crm'];
const write = (id, by) =>
  `SELECT journal.append('ticket', '${id}', 'Wrote', '{"by": "${by}", "text": "call 5550100"}')`;
const remains = async (db, call) =>
  (await db.value(`SELECT journal.${call}->'remains'`)).map(({ what, name }) => `${what} ${name}`);

/** Ann has written ticket t-1. Each reader takes only that type, and has finished with the event. */
async function withReaders(name) {
  const db = await cluster.createDatabase(name);
  await db.query(`
    CREATE TABLE tickets (id text PRIMARY KEY, author text, body text, version integer);
    SELECT journal.define_entity('ticket', 'tickets', erased => 'author = NULL, body = NULL');
    SELECT journal.define_event('ticket', 'Wrote', erased => $$ '{}' $$,
      on_create => $$ author = event.data->>'by', body = event.data->>'text' $$);
    SELECT journal.define_event('ticket', 'Closed', delete_when => 'true');
    SELECT journal.define_tag('author', 'ticket', $$ event.data->>'by' $$);
    CREATE FUNCTION handle(journal.event) RETURNS void LANGUAGE sql AS '';
    CREATE FUNCTION erase(journal.event, journal.event) RETURNS void LANGUAGE sql AS '';
    SELECT journal.define_projection('told', '{ticket}', 'handle', '{Wrote}', on_forget => 'erase');
    SELECT journal.define_projection('untold', '{ticket}', 'handle', '{Wrote}');
    SELECT journal.define_effect('mail', 'ticket', types => '{Wrote}');
    SELECT journal.define_stream('other', any_type => true);
    SELECT journal.define_projection('other', '{other}', 'handle'), journal.define_effect('other', 'other')`);
  await db.query(
    `SELECT journal.subscribe('crm', '{ticket}', '{Wrote}'), journal.subscribe('other', '{other}')`,
  );
  await db.query(write('t-1', 'ann'));
  await db.query(`SELECT journal.ack(job_id, attempt) FROM journal.claim('mail')`);
  await catchUp(db);
  return db;
}

const catchUp = (db) =>
  db.query(`SELECT journal.checkpoint('crm', seq => max(seq)) FROM journal.events`);

test('forget lists the readers of a trimmed history, and of no other', async () => {
  const db = await withReaders('history');
  await db.query(TRIM);
  await db.query(
    `SELECT journal.define_projection('later', '{ticket}', 'handle', '{Wrote}', backfill => false)`,
  );
  assert.deepEqual(await remains(db, `forget('ticket', 't-1', dry_run => true)`), READERS);
  assert.deepEqual(await remains(db, `forget('ticket', 't-1')`), READERS);
  assert.deepEqual(await remains(db, `forget('ticket', 't-1')`), READERS, 'a second time');
  assert.deepEqual(await remains(db, `forget('ticket', 'unknown')`), []);
  await db.query(write('t-2', 'bob'));
  assert.deepEqual(await remains(db, `forget('ticket', 't-2')`), [
    'projection later',
    'projection untold',
    'subscription crm',
  ]);
});

test('forget lists them for a history that has no event left', async () => {
  const db = await withReaders('deleted');
  await db.query(`SELECT journal.append('ticket', 't-1', 'Closed')`);
  await catchUp(db);
  await db.query(TRIM);
  assert.equal(await db.value('SELECT count(*) FROM journal.events'), '0');
  assert.deepEqual(await remains(db, `forget('ticket', 't-1')`), READERS);
});

test('forget_tag says that the kind was trimmed, and a tag on the columns reaches the rows', async () => {
  const db = await withReaders('tagged');
  const forget = `forget_tag('author:ann')`;
  await db.query(`CALL journal.archive('ticket', 'infinity')`);
  await db.query(`CALL journal.trim('ticket', '2000-01-01')`);
  assert.deepEqual(await remains(db, `forget_tag('author:bob')`), [], 'nothing is gone yet');

  await db.query(TRIM);
  assert.deepEqual(await remains(db, forget), [...READERS, 'trimmed ticket']);
  assert.equal(await db.value('SELECT author FROM tickets'), 'ann');

  await db.query(`SELECT journal.define_tag('author', 'ticket', replace => true,
    value => $$ coalesce(event.data->>'by', event.data->>'author') $$)`);
  assert.deepEqual(await remains(db, forget), [...READERS, 'trimmed ticket']);
  assert.deepEqual(await db.row('SELECT author, body FROM tickets'), { author: null, body: null });
  assert.doesNotMatch(await db.value('SELECT data::text FROM journal.events'), /ann|5550100/);

  await db.query(`SELECT journal.purge_all('ticket')`);
  assert.deepEqual(await remains(db, forget), []);
});
