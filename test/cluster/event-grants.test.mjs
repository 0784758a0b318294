// No grant shows more of an entity's events than of its table, and no statistics hold a payload.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { scratchFolder, startCluster } from '../lib/index.mjs';

let cluster;
before(async () => {
  cluster = await startCluster({ settings: { 'journal.workers': 'off' }, extension: false });
  await cluster.sql(`CREATE ROLE app LOGIN; CREATE ROLE reader LOGIN IN ROLE pg_read_all_data;
    CREATE ROLE bypasser LOGIN BYPASSRLS; CREATE ROLE keeper LOGIN`);
});
after(() => cluster.destroy());

async function database(name, first = '') {
  const admin = await cluster.createDatabase(name);
  await admin.query(`CREATE EXTENSION IF NOT EXISTS journal; ${first};
    CREATE TABLE notes (id text PRIMARY KEY, tenant text, version integer);
    CREATE POLICY own ON notes USING (tenant = 'north');
    SELECT journal.define_entity('note', 'notes');
    SELECT journal.define_event('note', 'Made', on_create => $$ tenant = event.data->>'tenant' $$);
    SELECT journal.append('note', t, 'Made', jsonb_build_object('tenant', t), meta => '{"by": "ann"}')
    FROM unnest('{north,south}'::text[]) t`);
  return admin;
}

// A role that is refused sees nothing.
async function seen(database, user, table = 'note_events') {
  const session = await cluster.connect({ database, user });
  const tenants = await session
    .column(`SELECT data->>'tenant' FROM ${table} ORDER BY 1`)
    .catch((error) => (assert.equal(error.code, '42501'), []));
  await session.end();
  return tenants.join();
}

const policies = 'ALTER TABLE notes ENABLE ROW LEVEL SECURITY';
const grantAll = 'GRANT SELECT ON ALL TABLES IN SCHEMA public TO app';

test("the table's policies bind every grant on its events, in either order", async () => {
  for (const [name, steps] of [
    ['grant_first', [grantAll, policies]],
    ['grant_last', [policies, grantAll]],
    [
      'columns',
      [policies, 'GRANT SELECT ON notes TO app; GRANT SELECT (data) ON note_events TO app'],
    ],
  ]) {
    const admin = await database(name);
    for (const step of steps) await admin.query(step);
    assert.equal(await seen(name, 'app'), 'north');
    assert.equal(await seen(name, 'reader'), 'north');
    assert.equal(await seen(name, 'reader', 'journal_private.events'), '');
    await admin.query(`ALTER TABLE note_events DISABLE ROW LEVEL SECURITY;
      DROP POLICY journal_guard ON note_events`);
    assert.equal(await seen(name, 'app'), 'north');
    await admin.query('ALTER TABLE notes DISABLE ROW LEVEL SECURITY');
    assert.equal(await seen(name, 'app'), 'north,south');
    await admin.query(`${policies}; DROP TABLE notes`);
    assert.equal(await seen(name, 'app'), '');
    assert.equal(await seen(name, 'reader'), '');
  }
});

test('FORCE ROW LEVEL SECURITY binds the owner on the events, while the table has it', async () => {
  const admin = await database('forced');
  await admin.query(`ALTER TABLE notes OWNER TO keeper; ${policies}, FORCE ROW LEVEL SECURITY`);
  assert.equal(await seen('forced', 'keeper'), 'north');

  const keeper = await cluster.connect({ database: 'forced', user: 'keeper' });
  await keeper.query('SET journal.allow_direct_writes = on');
  assert.equal((await keeper.query(`UPDATE note_events SET meta = '{}'`)).rowCount, 1);
  await keeper.query('ALTER TABLE notes NO FORCE ROW LEVEL SECURITY');
  assert.equal(await seen('forced', 'keeper'), 'north,south');
  assert.equal(await keeper.value(`SELECT row_security_active('note_events')`), false);
});

test('a grant on the events lasts only while the table has it too', async () => {
  const admin = await database('surplus', 'ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO app');
  for (const grants of [
    'REVOKE ALL ON notes FROM app',
    'GRANT SELECT ON note_events TO app, bypasser',
    'GRANT SELECT (data) ON note_events TO PUBLIC',
    'GRANT SELECT (id) ON notes TO app; GRANT ALL ON note_events TO app',
    `${grantAll}, bypasser; REVOKE SELECT ON notes FROM app, bypasser`,
  ]) {
    await admin.query(grants);
    assert.equal(await seen('surplus', 'app'), '', grants);
    assert.equal(await seen('surplus', 'bypasser'), '', grants);
  }
  assert.match(admin.notices.at(-1).message, /revoked SELECT on public.note_events/);
  const { stdout } = await cluster.tool('pg_dump', ['-U', 'reader', 'surplus']);
  assert.match(stdout, /"tenant": "south"/, 'a role that reads all data can still dump');

  await admin.query(`GRANT SELECT ON notes, note_events TO keeper WITH GRANT OPTION;
    SET ROLE keeper; GRANT SELECT ON note_events TO app; RESET ROLE`);
  assert.equal(await seen('surplus', 'app'), '', 'nor does a grant of another grantor show any');
  assert.equal(await seen('surplus', 'keeper'), 'north,south');
});

const statistics = (session) =>
  session.column(`
    SELECT tablename || '.' || attname FROM pg_stats s WHERE s::text ~ 'south"|ann"|[{,]ann[,}]'
      AND schemaname <> 'pg_catalog'
    UNION ALL SELECT statistics_name FROM pg_stats_ext_exprs WHERE n_distinct IS NOT NULL`);

test('no statistics are kept on payloads', async () => {
  const admin = await database('analysed');
  await admin.query(`SELECT journal.save_snapshot('note', id, 1, '{"by": "ann"}') FROM notes;
    CREATE STATISTICS authors ON (meta->>'by') FROM note_events;
    ALTER TABLE note_events ALTER data SET STATISTICS 100`);
  await admin.query(`CREATE INDEX CONCURRENTLY ON note_events ((meta->>'by'))`);
  await admin.query('ANALYZE');
  assert.deepEqual(await statistics(admin), []);
});

test('a restore keeps both, also from a dump that has neither', async () => {
  const admin = await database('dumped');
  await admin.query(`${policies}; ${grantAll}`);
  const file = `${scratchFolder()}/dump`;
  await cluster.tool('pg_dump', ['-Fc', '-f', file, 'dumped']);
  const { stdout } = await cluster.tool('pg_restore', ['-f', '-', file]);
  const bare = stdout.replace(
    /^(CREATE POLICY journal_|ALTER TABLE .*note_events (ENABLE ROW|.* SET STATISTICS)).*$/gm,
    '',
  );
  await cluster.sql('CREATE DATABASE copy');
  const copy = await cluster.connect({ database: 'copy' });
  const restore = (...flags) =>
    cluster.tool('pg_restore', ['--exit-on-error', '-d', 'copy', ...flags, file]);
  for (const step of [
    () => cluster.psql(bare, { database: 'copy' }),
    () => restore('--clean'),
    () => restore('--clean', '-j3'),
  ]) {
    await step();
    assert.equal(await seen('copy', 'app'), 'north');
    await copy.query('ANALYZE');
    assert.deepEqual(await statistics(copy), []);
  }
});
