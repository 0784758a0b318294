// Dumps, template copies and pg_upgrade carry everything, fire nothing, and can be written to.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { assertSound, openBank, transfer } from '../lib/bank.mjs';
import { scratchFolder, startCluster } from '../lib/index.mjs';

const NOT_DUMPED = {
  events: 'an empty parent',
  gates: 'never has a live row',
  mark: 'the worker makes it again',
  origin: 'tells a copy from the original',
  pending_deletes: 'never has a committed row',
  removed_values: 'never has a live row',
  throttles: 'a service says so again',
};

// Until a test lets the worker in, nothing changes by itself.
const settings = { 'journal.workers': 'off' };
let cluster, original, checkpoint;

const relations = (session) =>
  session.rows(`
    SELECT relname AS name, c.oid::regclass::text AS relation, c.oid = ANY (extconfig) AS is_dumped
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, pg_extension
    WHERE extname = 'journal' AND nspname IN ('journal', 'journal_private') AND relkind IN ('r', 'p', 'S', 'm')
    ORDER BY 1`);

/** All that the journal and the application have stored. */
async function contents(session) {
  const result = {
    seq: await session.value('SELECT last_value FROM journal_private.seq'),
    indexes: await session.column(
      `SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1`,
    ),
  };
  const own = (await relations(session)).filter((r) => r.is_dumped && r.name !== 'seq');
  for (const table of [...own.map((r) => r.relation), 'accounts', 'stored', 'seen']) {
    result[table] = await session.column(`SELECT t::text FROM ${table} t ORDER BY 1`);
  }
  return result;
}

/** A tracked table that is tagged, migrated, sealed, trimmed and archived. */
async function keepNotes(session) {
  for (const statement of [
    `CREATE TABLE drafts (id integer PRIMARY KEY); SELECT journal.track('drafts'), journal.untrack('drafts')`,
    'CREATE TABLE notes (id integer PRIMARY KEY, body text, author text)',
    'ALTER TABLE notes ENABLE ROW LEVEL SECURITY',
    'CREATE POLICY own ON notes USING (author = current_user)',
    `SELECT journal.track('notes'), journal.define_seal('example.com/bank')`,
    `SELECT journal.define_tag('author', 'notes', $$ event.data->>'author' $$)`,
    `SELECT journal.define_retention('notes', '1 year')`,
    `INSERT INTO notes VALUES (1, 'a', 'ann'), (2, 'b', 'bob')`,
    `UPDATE notes SET body = 'c'`,
    'SELECT journal.seal()',
    `CALL journal.trim('notes', now())`,
    'ALTER TABLE notes RENAME body TO content',
    'DELETE FROM notes WHERE id = 2',
    `CALL journal.archive('notes', now())`,
    'SELECT journal.seal()',
  ]) {
    await session.query(statement);
  }
}

before(async () => {
  cluster = await startCluster({ settings, extension: false });
  const session = await cluster.createDatabase('bank');
  await openBank(cluster, 'bank');
  await session.query(`
    SELECT setval('journal_private.seq', 9007199254740992);
    SELECT journal.unsubscribe('consumer'), journal.subscribe('consumer', '{account,log}');
    SELECT journal.define_service('mail', 'http://127.0.0.1/unused');
    SELECT journal.append('log', 'a', 'Noted', '{"big": 1e400}', idempotency_key => 'first');
    SELECT journal.save_snapshot('log', 'a', 1, '{"n": 0.10}')`);
  await keepNotes(session);
  await transfer(session, 'a', 'b', 'one');
  await session.query('CALL journal.drain()');
  await transfer(session, 'b', 'c', 'two');
  await session.query(`SELECT consume(2); UPDATE accounts SET note = 'unmanaged'`);
  checkpoint = await session.value('SELECT journal.seal()');
  original = await contents(session);
  await session.end();
});

after(() => cluster.destroy());

async function assertGoesOn(target, database, { activated = false } = {}) {
  const session = await target.connect({ database });
  assert.deepEqual(await contents(session), original);
  assert.equal(await session.value('SELECT activated FROM journal.status'), activated);

  assert.deepEqual(await session.rows('SELECT * FROM journal.verify_seal($1)', [checkpoint]), []);
  assert.deepEqual(await session.rows(`SELECT * FROM journal.verify_all('notes')`), []);
  assert.equal(await transfer(session, 'a', 'b', 'one'), 1, 'the stored answer');
  assert.equal(await transfer(session, 'a', 'b', 'three'), 3, 'the next version');
  await assert.rejects(session.query('DELETE FROM accounts'), { code: 'JN015' });
  await assert.rejects(session.query('DELETE FROM log_events'), { code: 'JN015' });
  await assert.rejects(session.query('DROP EXTENSION journal'), { code: '2BP01' });
  if (!activated) {
    await session.query('CALL journal.drain()');
    assert.equal(await session.value('SELECT count(*)::int FROM journal.jobs'), 4);
  }
  await session.query(`ALTER DATABASE ${database} SET journal.workers = on`);
  await session.query('SET journal.workers = on; SELECT journal.activate()');
  await assertSound(session);
  await session.end();
}

async function dump(...flags) {
  const file = `${scratchFolder()}/dump`;
  await cluster.tool('pg_dump', ['-f', file, ...flags, 'bank']);
  return file;
}

const replay = (file, database) =>
  cluster.tool('psql', ['-Xq', '-v', 'ON_ERROR_STOP=1', '-f', file], { database });

test('every table and sequence is dumped and has rows here, or is known to need no dump', async () => {
  const session = await cluster.connect({ database: 'bank' });
  const left = (await relations(session)).filter((r) => !r.is_dumped).map((r) => r.name);
  await session.end();
  assert.deepEqual(left, Object.keys(NOT_DUMPED));
  assert.deepEqual(
    Object.keys(original).filter((table) => original[table].length === 0),
    ['journal_private.replica'], // A row there would stop all writes.
  );
});

test('a plain dump, then one with --clean', async () => {
  await cluster.sql('CREATE DATABASE plain');
  for (const flags of [[], ['--clean']]) {
    await replay(await dump(...flags), 'plain');
    await assertGoesOn(cluster, 'plain');
  }
});

test('a custom dump, restored by two processes, then again with --clean', async () => {
  const file = await dump('-Fc');
  await cluster.sql('CREATE DATABASE custom');
  for (const flags of [['-j2'], ['--clean'], ['--clean', '--if-exists', '--single-transaction']]) {
    await cluster.tool('pg_restore', ['--exit-on-error', '-d', 'custom', ...flags, file]);
    // From the second round on, the restore has run beside a live worker.
    await assertGoesOn(cluster, 'custom');
  }
});

test('a template copy', async () => {
  await cluster.sql('CREATE DATABASE copy TEMPLATE bank');
  await assertGoesOn(cluster, 'copy');
});

test('pg_upgrade', async () => {
  const newer = await cluster.pgUpgrade();
  await assertGoesOn(newer, 'bank', { activated: true }).finally(() => newer.destroy());
});
