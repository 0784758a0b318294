// Migrations that could slip past the checks: those that look like a restore, those that commit
// before they end, and those that change what a stored search path means.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { scratchFolder, startCluster } from '../lib/index.mjs';

let cluster;
before(async () => {
  cluster = await startCluster({ settings: { 'journal.workers': 'off' } });
  await cluster.psql(`
    CREATE SCHEMA lib;
    SET search_path = public, lib;
    CREATE FUNCTION lib.step() RETURNS integer IMMUTABLE RETURN 1;
    CREATE FUNCTION next(integer) RETURNS integer LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1 + step(); END';
    CREATE TABLE things (id text NOT NULL, count integer, size integer DEFAULT 1, version integer);
    CREATE UNIQUE INDEX things_key ON things (id);
    CREATE TABLE parts (id text PRIMARY KEY, thing text REFERENCES things (id), version integer);
    CREATE TRIGGER quiet BEFORE UPDATE ON parts FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
    CREATE POLICY everyone ON things USING (true);
    CREATE FUNCTION bump(jsonb) RETURNS jsonb RETURN to_jsonb(journal.append('thing', 'a', 'Bumped'));
    SELECT journal.define_entity('thing', 'things', key => 'id'), journal.define_entity('part', 'parts');
    SELECT journal.define_event('thing', 'Made', on_create => 'count = 0');
    SELECT journal.define_event('thing', 'Bumped', on_update => 'count = next(count), size = size + 1');
    SELECT journal.define_command('bump', 'bump');
    SELECT journal.append('thing', 'a', 'Made')`);
});
after(() => cluster.destroy());

const preamble = `SET check_function_bodies = off; SET row_security = off;
  SELECT set_config('search_path', '', false)`;

async function stillWrites(database) {
  const session = await cluster.connect({ database });
  await session.query(`SELECT journal.run('bump')`);
  assert.deepEqual(await session.rows(`SELECT * FROM journal.verify_all('thing')`), []);
  await session.end();
}

async function checksUnderPreamble(database) {
  const session = await cluster.connect({ database });
  await session.query(preamble);
  for (const change of [
    'ALTER TABLE public.things DROP count',
    'ALTER TABLE public.things RENAME count TO total',
    'ALTER TABLE public.things ALTER count TYPE integer USING count + 1',
    'ALTER TABLE public.things ALTER size SET DEFAULT 2',
    'ALTER TABLE public.things ALTER id DROP NOT NULL',
    'ALTER TABLE public.parts DROP CONSTRAINT parts_pkey',
    'ALTER TABLE public.thing_events ADD extra integer',
    'ALTER FUNCTION public.next VOLATILE',
    'ALTER FUNCTION public.next SET SCHEMA lib',
    `CREATE OR REPLACE FUNCTION public.next(integer) RETURNS integer VOLATILE RETURN 1`,
    'DROP INDEX public.things_key CASCADE',
    'DROP TABLE public.thing_events',
    'DROP FUNCTION public.next',
    'DROP FUNCTION public.bump',
  ]) {
    await assert.rejects(session.query(change), { code: 'JN011' }, change);
  }
  await session.query(`BEGIN;
    CREATE TABLE public.lots (id text PRIMARY KEY, version integer) PARTITION BY LIST (id);
    SELECT journal.define_entity('lot', 'public.lots');
    CREATE TABLE public.all_lots PARTITION OF public.lots DEFAULT`);
  await assert.rejects(session.query('TRUNCATE public.all_lots'), { code: 'JN015' });
  await session.end();
  await stillWrites(database);
}

test("a migration that starts with a dump's settings is checked", () =>
  checksUnderPreamble('postgres'));

test('so it is after each way to restore, activated or not', async () => {
  const file = `${scratchFolder()}/dump`;
  await cluster.tool('pg_dump', ['-Fc', '-f', file, 'postgres']);
  await cluster.sql('CREATE DATABASE copy');
  const restore = (...flags) =>
    cluster.tool('pg_restore', ['--exit-on-error', '-d', 'copy', ...flags, file]);
  for (const flags of [['-j4'], ['--clean', '-j4'], ['--clean', '--single-transaction']]) {
    await restore(...flags);
    await checksUnderPreamble('copy');
  }
  await cluster.psql('SELECT journal.activate()', { database: 'copy' });
  await restore('--clean');
  await checksUnderPreamble('copy');
});

test('dropping a guard under those settings warns', async () => {
  const session = await cluster.connect();
  await session.query(`${preamble}; BEGIN; DROP TRIGGER journal_guard ON public.things; ROLLBACK`);
  assert.match(session.notices[0].message, /taken for a restore/);
  await session.end();
});

test('DROP INDEX CONCURRENTLY is refused before it spoils an index that a kind needs', async () => {
  const session = await cluster.connect();
  await session.query('ALTER TABLE parts DROP CONSTRAINT parts_thing_fkey');
  for (const [index, columns] of [
    ['things_key', 'things (id) INCLUDE (size)'],
    ['thing_events_entity_id_version_idx', 'thing_events (entity_id text_pattern_ops, version)'],
  ]) {
    await assert.rejects(session.query(`DROP INDEX CONCURRENTLY ${index}`), { code: 'JN011' });
    await stillWrites('postgres');
    await session.query(`CREATE UNIQUE INDEX CONCURRENTLY ON ${columns}`);
    await session.query(`DROP INDEX CONCURRENTLY ${index}`);
    await stillWrites('postgres');
  }
  await session.end();
});

test("a renamed schema stays on the search path of a reducer's functions", async () => {
  await cluster.sql('ALTER SCHEMA lib RENAME TO library');
  await stillWrites('postgres');
});
