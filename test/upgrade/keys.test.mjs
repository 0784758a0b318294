// The idempotency keys that 0.1.0 stored answer a retry, and are erased and removed like new ones.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { buildReleased, startReleased } from '../lib/released.mjs';

const SCHEMA = `
  CREATE TABLE people (id text PRIMARY KEY, name text, version integer);
  SELECT journal.define_entity('person', 'people');
  SELECT journal.define_event('person', 'Named', erased => $$ '{}'::jsonb $$,
    on_create => $$ name = event.data->>'name' $$, on_update => $$ name = event.data->>'name' $$);
  CREATE FUNCTION greet(ids jsonb) RETURNS jsonb LANGUAGE sql
  RETURN (SELECT jsonb_agg(journal.append('person', id, 'Named')) FROM jsonb_array_elements_text(ids) id);
  SELECT journal.define_command('greet', 'greet');`;

const write = (id, key = 'old', name = `the name of ${id}`) =>
  `SELECT journal.write('person', '${id}', '[{"type": "Named", "data": {"name": "${name}"}}]', idempotency_key => '${key}')`;
const greet = (...ids) =>
  `SELECT journal.run('greet', '${JSON.stringify(ids)}', idempotency_key => '${ids}')`;
const CALLS = [write('a'), write('b'), greet('a'), greet('a', 'b'), greet('b')];

async function answers(session) {
  const all = [];
  for (const call of CALLS) all.push(await session.value(call));
  return all;
}

test('keys outside ASCII, in LATIN1 and then in UTF-8', await buildReleased(), async () => {
  const cluster = await startReleased({ 'journal.workers': 'off' });
  const connect = async (database) => {
    const session = await cluster.connect({ database });
    await session.query(`SET client_encoding = 'UTF8'`);
    return session;
  };
  const all = async (session, calls) => {
    const results = [];
    for (const call of calls) results.push(await session.value(call));
    return results;
  };
  try {
    await cluster.sql(`CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0`);
    const old = await connect('latin');
    await old.query(`CREATE EXTENSION journal; ${SCHEMA}
      SELECT journal.define_stream('Bücher', any_type => true)`);
    const oldCalls = [write('Zoë'), write('a', 'clé'), greet('Zoë')];
    const oldAnswers = await all(old, oldCalls);
    await old.end();
    await cluster.installFiles();
    await cluster.restart();
    await cluster.psql('ALTER EXTENSION journal UPDATE', { database: 'latin' });

    const latin = await connect('latin');
    assert.deepEqual(await all(latin, oldCalls), oldAnswers);
    const calls = [
      write('René', 'new', 'plain'),
      `SELECT journal.append('Bücher', 'Émile', 'Lent', idempotency_key => 'new')`,
    ];
    const first = await all(latin, calls);
    const mismatching = [write('b', 'clé'), greet('René')];
    await all(latin, mismatching);

    await cluster.sql('CREATE DATABASE unicode');
    const { stdout: dump } = await cluster.tool('pg_dump', ['--encoding=UTF8', 'latin']);
    await cluster.psql(dump, { database: 'unicode' });
    const unicode = await connect('unicode');
    assert.deepEqual(await all(unicode, calls), first);
    for (const call of mismatching) await assert.rejects(unicode.query(call), { code: 'JN016' });
    await unicode.query(`SELECT journal.purge('person', 'René')`);
    assert.deepEqual(
      await unicode.column('SELECT entity_id FROM journal_private.write_keys ORDER BY 1'),
      ['b', 'Émile'],
    );
  } finally {
    await cluster.destroy();
  }
});

test('the keys of 0.1.0, after an update and after a restore', await buildReleased(), async () => {
  const cluster = await startReleased({ 'journal.workers': 'off' });
  try {
    const old = await cluster.createDatabase('updated');
    await old.query(SCHEMA);
    const first = await answers(old);
    await old.end();
    const { stdout: dump } = await cluster.tool('pg_dump', ['updated']);
    await cluster.installFiles();
    await cluster.restart();
    await cluster.psql('ALTER EXTENSION journal UPDATE', { database: 'updated' });
    await cluster.sql('CREATE DATABASE restored');
    await cluster.psql(dump, { database: 'restored' });

    for (const database of ['updated', 'restored']) {
      const session = await cluster.connect({ database });
      await session.query(`BEGIN; SELECT journal.purge_all('person'); ${write('c')}; ROLLBACK`);
      assert.deepEqual(await answers(session), first, database);
      assert.equal(await session.value(`SELECT journal.recall('person', 'a', 'old')`), '1');
      await assert.rejects(session.query(write('a', 'old', 'another')), { code: 'JN016' });
      const added = await session.value(write('a', 'new'));
      assert.equal(added.version, 4);
      assert.deepEqual(await session.value(write('a', 'new')), added);

      await session.query(`SELECT journal.forget('person', 'a')`);
      const erased = (await answers(session)).map((answer) => answer.erased === true);
      assert.deepEqual(erased, [true, false, true, true, false]);
      await session.query(`SELECT journal.purge('person', 'b')`);
      assert.deepEqual(await session.value(greet('b')), [1]);
      assert.equal((await session.value(write('b'))).version, 2);
    }
  } finally {
    await cluster.destroy();
  }
});
