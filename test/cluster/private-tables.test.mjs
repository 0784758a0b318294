// A role that policies bind reads nothing past them in the journal's own tables, and no copy that it
// makes is partial without an error.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { archiveKinds } from '../lib/archive.mjs';
import { eventually, readSource, untilBlocked, withCluster } from '../lib/index.mjs';

const TABLES = `snapshots answers tagged_events lives jobs archive_blocks archive_directory
  seal_blocks write_keys`.split(/\s+/);
const ROLES = `CREATE ROLE reader LOGIN IN ROLE pg_read_all_data;
  CREATE ROLE keeper LOGIN IN ROLE pg_read_all_data;
  CREATE ROLE backup LOGIN BYPASSRLS IN ROLE pg_read_all_data;`;

const withNotes = (body) =>
  withCluster({ settings: { 'journal.workers': 'off', wal_level: 'logical' } }, async (cluster) => {
    await cluster.psql(`${readSource('test/fixtures/tenants.sql')} ${ROLES}
      ALTER TABLE notes OWNER TO keeper, ENABLE ROW LEVEL SECURITY;
      CREATE POLICY own ON notes USING (tenant = current_setting('app.tenant', true));
      SELECT journal.define_tag('body', 'note', $$ event.data->>'body' $$), journal.define_seal('test');
      SELECT journal.define_effect('mail', 'note');
      SET app.tenant = 'north';
      SELECT journal.append('note', id, 'Written', '{"body": "secret"}',
                            idempotency_key => id) FROM unnest('{a,b}'::text[]) id;
      SELECT journal.save_snapshot('note', 'a', 1, '"secret"'), journal.append('note', 'b', 'Deleted');
      CREATE FUNCTION echo(jsonb) RETURNS jsonb RETURN $1;
      SELECT journal.define_command('echo', 'echo'), journal.run('echo', '{}', idempotency_key => 'k');
      SELECT journal.seal();`);
    const db = await cluster.connect();
    await archiveKinds(db);
    await body(db, cluster);
  });

const counts = async (session) => {
  const result = {};
  for (const table of TABLES) {
    const count = session.value(`SELECT count(*) FROM journal_private.${table}`);
    result[table] = await count.catch((error) => error.code);
  }
  return result;
};
const refused = Object.fromEntries(TABLES.map((table) => [table, '42501']));

test('pg_read_all_data is refused for as long as any policy binds it', () =>
  withNotes(async (db, cluster) => {
    const all = await counts(db);
    assert.ok(!Object.values(all).includes('0'));
    const as = (user) => cluster.connect({ user });
    const reader = await as('reader');
    assert.deepEqual(await counts(reader), refused);
    assert.deepEqual(await reader.rows('TABLE journal.jobs'), []);
    assert.notEqual(await reader.value('SELECT count(*) FROM journal.audit'), '0');
    assert.deepEqual(await counts(await as('backup')), all);
    assert.deepEqual(await counts(await as('keeper')), all);

    await db.query('ALTER TABLE notes DISABLE ROW LEVEL SECURITY');
    assert.deepEqual(await counts(reader), all);
    await cluster.tool('pg_dump', [], { user: 'reader' });
    await db.query(
      `SELECT journal.define_stream('log'); ALTER TABLE log_events ENABLE ROW LEVEL SECURITY`,
    );
    assert.deepEqual(await counts(reader), refused);
  }));

test('a dump is whole or fails, and its restore is protected', () =>
  withNotes(async (db, cluster) => {
    for (const flags of [[], ['--enable-row-security']]) {
      await assert.rejects(
        cluster.tool('pg_dump', flags, { user: 'reader' }),
        /row-level security/,
      );
    }
    for (const [user, flags] of [
      ['backup', []],
      ['keeper', ['--enable-row-security']],
    ]) {
      const database = `by_${user}`;
      await db.query(`CREATE DATABASE ${database}`);
      const copy = await cluster.connect({ database });
      await cluster.psql((await cluster.tool('pg_dump', flags, { user })).stdout, { database });
      assert.deepEqual(await counts(copy), await counts(db));
      assert.deepEqual(await counts(await cluster.connect({ database, user: 'reader' })), refused);
    }
  }));

test('a logical replica gets all of them, or its first copy fails', () =>
  withNotes(async (db, cluster) => {
    await db.query(`CREATE PUBLICATION everything FOR ALL TABLES;
      ALTER ROLE reader REPLICATION; ALTER ROLE backup REPLICATION`);
    const { stdout } = await cluster.tool('pg_dump', ['--schema-only', '--no-publications']);
    const settings = { wal_retrieve_retry_interval: '100ms' };
    await withCluster({ extension: false, settings }, async (replica) => {
      await replica.psql(`CREATE ROLE app; ${ROLES} ${stdout}`);
      const copy = await replica.connect();
      await copy.query(`CREATE SUBSCRIPTION copy CONNECTION '${cluster.conninfo()} user=reader'
                        PUBLICATION everything`);
      const options = { timeout: 90_000 };
      await eventually(() => /cannot use the journal's private/.test(replica.log()), options);
      await copy.query(`ALTER SUBSCRIPTION copy CONNECTION '${cluster.conninfo()} user=backup'`);
      const isCopied = `SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel`;
      await eventually(() => copy.value(isCopied), options);
      assert.deepEqual(await counts(copy), await counts(db));
    });
  }));

test('the first policy waits for no user of those tables', () =>
  withNotes(async (db, cluster) => {
    await db.query('ALTER TABLE notes DISABLE ROW LEVEL SECURITY');
    const other = await cluster.connect();
    await other.query(
      `BEGIN; LOCK ${TABLES.map((t) => `journal_private.${t}`)} IN ROW EXCLUSIVE MODE`,
    );
    await db.query('ALTER TABLE notes ENABLE ROW LEVEL SECURITY');
    assert.deepEqual(await counts(await cluster.connect({ user: 'reader' })), refused);
  }));

test('the protection stays while another transaction uses one of those tables', () =>
  withNotes(async (db, cluster) => {
    await db.query(
      'CREATE FUNCTION backlog() RETURNS bigint RETURN (SELECT count(*) FROM journal_private.jobs)',
    );
    const [other, reader] = [await cluster.connect(), await cluster.connect({ user: 'reader' })];
    // The second call finds all in its caches but the role's memberships. Looking those up takes in
    // the change, just after the rewriter has seen that the table has row-level security.
    await other.query(`BEGIN; SELECT backlog(); SET ROLE reader; SELECT 'backlog'::regproc`);
    await db.query('ALTER TABLE notes DISABLE ROW LEVEL SECURITY');
    assert.notEqual(await other.value('SELECT backlog()'), '0');
    assert.match(JSON.stringify(db.notices), /keep their row-level security/);
    assert.deepEqual(await counts(reader), await counts(db));

    await other.query('COMMIT');
    await db.query('ALTER TABLE notes DISABLE ROW LEVEL SECURITY');
    await cluster.tool('pg_dump', [], { user: 'reader' });
  }));

for (const level of ['READ COMMITTED', 'REPEATABLE READ']) {
  test(`a GRANT on the events and a REVOKE on the table see each other, in ${level}`, () =>
    withNotes(async (db, cluster) => {
      const [first, second] = await cluster.connectMany(2);
      await db.query('CREATE ROLE clerk');
      const statements = [
        'GRANT SELECT ON note_events TO clerk',
        'REVOKE SELECT ON notes FROM clerk',
      ];
      for (const [early, late] of [statements, [...statements].reverse()]) {
        await db.query('GRANT SELECT ON notes TO clerk');
        await first.query(`BEGIN; ${early}`);
        await second.query(`BEGIN ISOLATION LEVEL ${level}`);
        const ended = second.query(late).catch((error) => error);
        await untilBlocked(db, second);
        await first.query('COMMIT');
        const { code } = await ended;
        assert.equal(code, level === 'READ COMMITTED' ? undefined : '40001');
        await second.query(code ? `ROLLBACK; ${late}` : 'COMMIT');
        assert.equal(
          await db.value(`SELECT has_table_privilege('clerk', 'note_events', 'SELECT')`),
          false,
        );
      }
    }));
}
