// The statements that the jobs of a parallel restore send at once do not deadlock, in any order.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { scratchFolder, startCluster, untilBlocked } from '../lib/index.mjs';

const DUMP_SETTINGS = `SET search_path = ''; SET check_function_bodies = off`;
const GUARD = `CREATE TRIGGER journal_guard AFTER INSERT OR UPDATE OR DELETE ON public.people
  FOR EACH ROW EXECUTE FUNCTION journal_private.guard()`;
let cluster, dump;
before(async () => {
  cluster = await startCluster({ settings: { 'journal.workers': 'off' } });
  await cluster.sql(`
    CREATE TABLE people (id integer PRIMARY KEY, version integer) PARTITION BY LIST (id);
    CREATE TABLE few PARTITION OF people FOR VALUES IN (1);
    CREATE TABLE rest PARTITION OF people DEFAULT PARTITION BY HASH (id);
    CREATE TABLE rest_0 PARTITION OF rest FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE notes (id integer PRIMARY KEY, version integer);
    SELECT journal.define_entity('person', 'people'), journal.define_entity('note', 'notes')`);
  dump = `${scratchFolder()}/dump`;
  await cluster.tool('pg_dump', ['-Fc', '-f', dump, 'postgres']);
});
after(() => cluster.destroy());

/** Gives three jobs in a new database that has the dump's tables, and `restore` for a later section. */
async function startRestore(database) {
  const restore = (section) =>
    cluster.tool('pg_restore', ['--exit-on-error', `--section=${section}`, '-d', database, dump]);
  await cluster.sql(`CREATE DATABASE ${database}`);
  await restore('pre-data');
  const jobs = await cluster.connectMany(3, { database });
  for (const job of jobs) await job.query(DUMP_SETTINGS);
  return { jobs, restore };
}

for (const [partition, id] of [
  ['few', 1],
  ['rest_0', 2],
]) {
  test(`a guard is created while partition ${partition} is being loaded`, async () => {
    const { jobs, restore } = await startRestore(partition);
    const [loader, guard, observer] = jobs;
    await restore('data');
    await loader.query(`BEGIN; TRUNCATE ONLY public.${partition}`);
    const guarding = guard.query(GUARD);
    await untilBlocked(observer, guard);
    const loading = loader.query(`INSERT INTO public.${partition} VALUES (${id}, 1); COMMIT`);
    await Promise.all([guarding, loading]);
    const guarded = `SELECT count(*) FROM pg_trigger WHERE tgname = 'journal_guard' AND tgparentid <> 0`;
    assert.equal(await observer.value(guarded), '3');
  });
}

test("a guard does not wait for another kind's events while it holds its own kind", async () => {
  const { jobs, restore } = await startRestore('other_kind');
  const [builder, guard, observer] = jobs;
  // With no kinds loaded, the events do not follow yet.
  await observer.query('ALTER TABLE public.notes ENABLE ROW LEVEL SECURITY');
  await restore('data');
  // The lock stands for a foreign key to people, which has got as far as its first table.
  await builder.query('BEGIN; LOCK public.note_events IN SHARE ROW EXCLUSIVE MODE');
  // The guard learns during its wait that the other kind's table has changed.
  await observer.query('BEGIN; LOCK public.people; ALTER TABLE public.notes ADD PRIMARY KEY (id)');
  const guarding = guard.query(GUARD);
  await untilBlocked(builder, guard);
  await observer.query('COMMIT');
  await Promise.all([
    guarding,
    builder.query('LOCK public.people IN SHARE ROW EXCLUSIVE MODE; COMMIT'),
  ]);
  await guard.query(`CREATE TRIGGER journal_guard AFTER INSERT OR UPDATE OR DELETE ON public.notes
    FOR EACH ROW EXECUTE FUNCTION journal_private.guard()`);
  const protects = `SELECT relrowsecurity FROM pg_class WHERE relname = 'note_events'`;
  assert.equal(
    await observer.value(protects),
    true,
    "its own guard protects the other kind's events",
  );
});

test('two indexes are built on events whose dump has a statistics target', async () => {
  const { jobs, restore } = await startRestore('statistics');
  const [first, second] = jobs;
  await first.query('ALTER TABLE ONLY public.note_events ALTER data SET STATISTICS 500');
  await restore('data');
  // The lock stands for an index that is still being built.
  await first.query('BEGIN; LOCK public.note_events IN SHARE MODE');
  await second.query(`SET lock_timeout = '5s'; CREATE INDEX ON public.note_events (type)`);
  await first.query('CREATE INDEX ON public.note_events (recorded_at); COMMIT');
  const target = `SELECT attstattarget FROM pg_attribute
    WHERE attrelid = 'public.note_events'::regclass AND attname = 'data'`;
  assert.equal(await first.value(target), 0);
});
