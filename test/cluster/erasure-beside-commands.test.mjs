// A command that reads by plain SELECT while an erasure runs keeps no erased value in its answer.
import assert from 'node:assert/strict';
import { after, before, beforeEach, test } from 'node:test';
import { eventually, startCluster, untilBlocked } from '../lib/index.mjs';

const SCHEMA = `
  CREATE TABLE people (id integer PRIMARY KEY, email text, version integer);
  SELECT journal.define_entity('person', 'people');
  SELECT journal.define_event('person', 'Joined', on_create => $$ email = event.data->>'email' $$,
    erased => $$ event.data - 'email' $$);
  CREATE FUNCTION look_up(person jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
  DECLARE
    answer constant jsonb := to_jsonb('to ' || email) FROM people WHERE id = person::integer;
  BEGIN
    PERFORM pg_advisory_xact_lock_shared(1);
    RETURN answer;
  END $$;
  CREATE FUNCTION dismiss(person jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
  DECLARE
    answer constant jsonb := look_up(person);
  BEGIN
    PERFORM journal.forget('person', person::integer);
    RETURN answer;
  END $$;
  SELECT journal.define_command('look_up', 'look_up'), journal.define_command('dismiss', 'dismiss');`;

const ERASED = { erased: true };
let cluster, eraser, reader, observer;
let ann = 0;
let bob = 0;

const email = (id) => `person.${id}@example.com`;
const join = (id, address = email(id)) =>
  observer.query(`SELECT journal.append('person', $1::integer, 'Joined', $2)`, [
    id,
    { email: address },
  ]);
const run = (id, command = 'look_up') =>
  reader.value(`SELECT journal.run('${command}', '${id}', idempotency_key => '${id}')`);
const forget = (id) => eraser.query(`SELECT journal.forget('person', ${id})`);

async function assertErased(id, command) {
  assert.deepEqual(await run(id, command), ERASED);
  const holders = 'SELECT count(*) FROM journal_private.answers WHERE content::text ~ $1';
  assert.equal(await observer.value(holders, [email(id)]), '0');
}

before(async () => {
  cluster = await startCluster({ settings: { lock_timeout: '20s' } });
  await cluster.psql(SCHEMA);
  [eraser, reader, observer] = await cluster.connectMany(3);
});
after(() => cluster.destroy());
beforeEach(async () => {
  [ann, bob] = [bob + 1, bob + 2];
  await join(ann);
  await join(bob);
});

test('a command that runs while the erasure is open, and one about somebody else', async () => {
  await eraser.query('BEGIN; SAVEPOINT inside');
  await forget(ann);
  assert.equal(await run(ann), `to ${email(ann)}`);
  await run(bob);
  await eraser.query('COMMIT');
  await assertErased(ann);
  assert.equal(await run(bob), `to ${email(bob)}`);
});

test('a command that reads before the erasure and ends after it and a vacuum', async () => {
  await observer.query('SELECT pg_advisory_lock(1)');
  const running = run(ann);
  await untilBlocked(observer, reader);
  await forget(ann);
  await observer.query('VACUUM journal_private.removed_values');
  await observer.query('SELECT pg_advisory_unlock(1)');
  assert.equal(await running, `to ${email(ann)}`);
  await assertErased(ann);
});

test('a command that begins after the erasure, with an older snapshot', async () => {
  await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
  await forget(ann);
  assert.equal(await run(ann), `to ${email(ann)}`);
  await reader.query('COMMIT');
  await assertErased(ann);
});

test('the erasure waits for an open command only if its answer has the value', async () => {
  await reader.query('BEGIN');
  await run(ann);
  await forget(bob);
  const erasing = forget(ann);
  await untilBlocked(observer, eraser);
  await reader.query('COMMIT');
  await erasing;
  await assertErased(ann);
});

test('a command that erases what it has read', async () => {
  assert.equal(await run(ann, 'dismiss'), `to ${email(ann)}`);
  await assertErased(ann, 'dismiss');
});

test('a long value', async () => {
  await join(1000, 'é'.repeat(5000));
  await eraser.query('BEGIN');
  await forget(1000);
  await run(1000);
  await eraser.query('COMMIT');
  assert.deepEqual(await run(1000), ERASED);
});

test('an erasure that was rolled back, or that had ended, takes no answer', async () => {
  await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
  await eraser.query(`BEGIN; SELECT journal.forget('person', ${ann}); ROLLBACK`);
  await run(ann);
  await reader.query('COMMIT');
  assert.equal(await run(ann), `to ${email(ann)}`);

  // An older transaction keeps the erasure within the range that the command looks through.
  await observer.query('BEGIN; SELECT pg_current_xact_id()');
  await forget(bob);
  await reader.query(`SELECT journal.append('person', 2000, 'Joined', $1)`, [
    { email: email(bob) },
  ]);
  await run(2000);
  await observer.query('COMMIT');
  assert.equal(await run(2000), `to ${email(bob)}`);
});

test('vacuum leaves nothing of the removed values', async () => {
  await forget(ann);
  const size = `SELECT pg_relation_size('journal_private.removed_values')`;
  assert.equal(await observer.value('SELECT count(*) FROM journal_private.removed_values'), '0');
  await eventually(async () => {
    await observer.query('VACUUM journal_private.removed_values');
    return (await observer.value(size)) === '0';
  });
});
