// Every way from a database that 0.1.0 filled to this version keeps all of it, and it all goes on.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { assertSound, transfer } from '../lib/bank.mjs';
import { assertSameCatalog } from '../lib/catalog.mjs';
import { readSource, scratchFolder } from '../lib/index.mjs';
import { buildReleased, startReleased } from '../lib/released.mjs';
import { assertNewCallsWork } from './new-calls.mjs';

const UPDATE = 'ALTER EXTENSION journal UPDATE';
let cluster, dumps, queries, stored;

/** For each table that holds state, a query of the columns that 0.1.0 gave it. */
const stateQueries = (session) =>
  session.column(`
    SELECT format('SELECT (%s)::text FROM %s ORDER BY 1', string_agg(quote_ident(attname), ', ' ORDER BY attnum), c.oid::regclass)
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND attname <> 'log_cnt'
    WHERE c.oid IN (SELECT unnest(extconfig) FROM pg_extension)
       OR (relnamespace = 'public'::regnamespace AND relkind = 'r')
    GROUP BY c.oid`);

const USERS_OBJECTS = `
  SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
  UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgname = 'see' ORDER BY 1`;

async function state(session) {
  const result = {};
  for (const query of [...queries, USERS_OBJECTS]) result[query] = await session.column(query);
  return result;
}

/** A fresh install in which the user has granted and revoked the same. */
async function assertLikeFresh(target, session) {
  await target.sql('DROP DATABASE IF EXISTS fresh');
  const fresh = await target.createDatabase('fresh');
  const privileges = /^(GRANT|REVOKE|SELECT journal.grant_define).*/gm;
  const statements = readSource('test/upgrade/filling.sql').match(privileges);
  await fresh.query(statements.filter((text) => text.includes('journal.')).join('\n'));
  await assertSameCatalog(session, fresh).finally(() => fresh.end());
}

async function assertGoesOn(target, database) {
  const session = await target.connect({ database });
  await assertLikeFresh(target, session);
  assert.deepEqual(await state(session), stored);
  const value = (sql) => session.value(`SELECT ${sql}`);

  assert.equal(await transfer(session, 'a', 'b', 'one'), 1, 'the stored answer');
  assert.equal(await transfer(session, 'a', 'b', 'three'), 3, 'the next version');
  assert.equal(
    await value(`journal.append('log', 'a', 'Noted', '{"n": 1}', idempotency_key => 'first')`),
    '1',
  );
  assert.equal(
    await value(`state::text FROM journal.load_snapshot('log', 'a'::text)`),
    '{"n": 0.10}',
  );
  await assert.rejects(session.query('DELETE FROM accounts'), { code: 'JN015' });
  await assert.rejects(session.query('DELETE FROM log_events'), { code: 'JN015' });
  await assert.rejects(session.query('ALTER TABLE people DROP name'), { code: 'JN011' });

  assert.equal(await value(`note('a')`), '2');
  assert.equal(await value('count(*) FROM recent'), '2');
  assert.deepEqual(await value('data FROM first_log'), { n: 1 });
  assert.equal(await value('dead FROM health'), '1');
  assert.equal(await value(`erase(1)->'row'->>'name'`), 'gone');
  assert.equal(await value(`count(*) FROM journal.verify_all('person')`), '0');
  const clerk = await target.connect({ database, user: 'clerk' });
  assert.deepEqual(await clerk.column('SELECT DISTINCT kind FROM journal.events'), ['account']);
  await assert.rejects(clerk.query('SELECT erase(2)'), { code: '42501' });

  await session.query(`ALTER DATABASE ${database} SET journal.workers = on`);
  await session.query('SET journal.workers = on; SELECT journal.activate()');
  const jobs = (effect, state) =>
    `FROM journal.jobs WHERE effect = '${effect}' AND state = '${state}'`;
  assert.equal(await value(`journal.ack(job_id, attempt) ${jobs('outside', 'running')}`), true);
  assert.equal(await value(`done FROM journal.effects WHERE name = 'outside'`), '1');
  assert.equal(await value(`bool_or(events > 0) FROM journal.stats`), true);
  assert.equal(await value(`journal.retry(job_id) ${jobs('outside', 'dead')}`), true);
  assert.equal(await value(`count(*) FROM journal.claim('outside')`), '3');
  await session.query(`SELECT journal.append('person', 2, 'Left')`);
  assert.equal(await value(`count(*) ${jobs('reminder', 'waiting')}`), '2');
  assert.equal(
    await value(`count(*) FROM generate_series(0, 1) half, journal.poll('halves', half)`),
    '6',
  );

  // The bank's consumer takes every kind, and its check knows only the bank's own.
  await session.query(`
    SELECT consume();
    DELETE FROM seen WHERE seq IN (SELECT raw_seq FROM person_events UNION SELECT raw_seq FROM retired_events)`);
  await assertSound(session);
  await assertNewCallsWork(session);
  await session.query(`ALTER DATABASE ${database} RESET journal.workers`);
  await Promise.all([session.end(), clerk.end()]);
}

describe('from 0.1.0', await buildReleased(), () => {
  before(async () => {
    cluster = await startReleased({ 'journal.workers': 'off', autovacuum: 'off' });
    const session = await cluster.connect({ database: 'bank' });
    queries = await stateQueries(session);
    stored = await state(session);
    await session.end();
    dumps = scratchFolder();
    for (const format of ['plain', 'custom'])
      await cluster.tool('pg_dump', ['-F', format, '-f', `${dumps}/${format}`, 'bank']);
    await cluster.sql('CREATE DATABASE updated TEMPLATE bank');
    await cluster.installFiles();
    await cluster.restart();
  });

  after(() => cluster?.destroy());

  test('the database has every kind of state', () => {
    const empty = Object.keys(stored).filter((query) => stored[query].length === 0);
    // A row in this one would stop all writes.
    assert.deepEqual(
      empty.map((query) => /FROM (\S+)/.exec(query)[1]),
      ['journal_private.replica'],
    );
  });

  test('ALTER EXTENSION UPDATE, which neither reads nor rewrites an events table', async () => {
    const session = await cluster.connect({ database: 'updated' });
    const traces = () =>
      session.rows(`
        SELECT relname, relfilenode, pg_stat_get_xact_numscans(oid) AS scans,
               pg_stat_get_xact_blocks_fetched(oid) AS blocks
        FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i') ORDER BY 1`);
    await session.query('BEGIN');
    const untouched = await traces();
    await session.query(UPDATE);
    assert.deepEqual(await traces(), untouched);
    await session.query('COMMIT');
    await session.end();
    await assertGoesOn(cluster, 'updated');
  });

  test('a plain dump', async () => {
    await cluster.sql('CREATE DATABASE plain');
    await cluster.psql(`\\i ${dumps}/plain`, { database: 'plain' });
    await assertGoesOn(cluster, 'plain');
  });

  test('a custom dump', async () => {
    await cluster.sql('CREATE DATABASE custom');
    await cluster.tool('pg_restore', ['--exit-on-error', '-j2', '-d', 'custom', `${dumps}/custom`]);
    await assertGoesOn(cluster, 'custom');
  });

  test('pg_upgrade, then the update', async () => {
    for (const database of ['updated', 'plain', 'custom', 'fresh'])
      await cluster.sql(`DROP DATABASE IF EXISTS ${database} (FORCE)`);
    const newer = await cluster.pgUpgrade();
    try {
      await newer.psql(UPDATE, { database: 'bank' });
      await assertGoesOn(newer, 'bank');
    } finally {
      await newer.destroy();
    }
  });
});
