// Every public function and view, called by seven roles about one history that belongs to `ann`.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { archiveKinds } from '../lib/archive.mjs';
import { withCluster } from '../lib/index.mjs';
import { assertInternalsClosed } from '../lib/internals.mjs';

const roles = ['stranger', 'reader', 'writer', 'tenant', 'bypasser', 'rival', 'owner'];
const mayRead = ['reader', 'writer', 'owner'];

const setup = `
  ${roles.map((role) => `CREATE ROLE ${role} LOGIN;`).join(' ')}
  ALTER ROLE bypasser BYPASSRLS;
  GRANT CREATE ON SCHEMA public TO owner, rival;
  SELECT journal.grant_define('owner'), journal.grant_define('rival');
  SELECT journal.define_service('mail', 'http://127.0.0.1:1/token-in-path',
    'whsec_${Buffer.alloc(32, 7).toString('base64')}', '{"authorization": "token-in-header"}');

  SELECT journal.define_seal('notes');

  SET ROLE rival;
  SELECT journal.define_stream('rivals', any_type => true);

  SET ROLE owner;
  CREATE TABLE notes (id text PRIMARY KEY, tenant text, body text, version integer);
  INSERT INTO notes VALUES ('old', 'ann', 'hush', 0);
  CREATE TABLE spare (id text PRIMARY KEY, version integer);
  ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
  CREATE POLICY staff ON notes TO reader, writer USING (true);
  CREATE POLICY own ON notes TO tenant USING (tenant = current_user);
  GRANT SELECT ON notes TO reader;
  GRANT SELECT, INSERT, UPDATE, DELETE ON notes TO writer, tenant;
  SELECT journal.define_entity('note', 'notes');
  SELECT journal.define_stream('log', any_type => true);
  SELECT journal.define_event('note', 'Made', erased => $$ '{}' $$,
    on_create => $$ tenant = 'ann', body = event.data->>'body' $$);
  SELECT journal.define_event('note', 'Seen', on_update => '');
  SELECT journal.define_event('note', 'Unused');
  SELECT journal.define_upcast('note', 'Looked', 'Seen');
  SELECT journal.define_tag('note', 'note', 'event.entity_id');
  SELECT journal.define_meta(erased => $$ event.meta - 'by' $$);
  CREATE FUNCTION see(jsonb) RETURNS jsonb LANGUAGE sql
    RETURN journal.write('note', 'a', '[{"type": "Seen"}]');
  CREATE FUNCTION project(journal.event) RETURNS void LANGUAGE sql AS '';
  CREATE FUNCTION project_all(journal.event[]) RETURNS void LANGUAGE sql AS '';
  CREATE FUNCTION reset() RETURNS void LANGUAGE sql AS '';
  CREATE FUNCTION handle(journal.event, uuid) RETURNS void LANGUAGE sql AS '';
  SELECT journal.define_command('see', 'see');
  SELECT journal.define_projection('list', '{note}', 'project', reset => 'reset');
  SELECT journal.define_effect(name, 'note', types => '{Made}') FROM unnest('{due,held}'::text[]) name;
  SELECT journal.define_effect('handled', 'note', 'handle', '{Made}');
  SELECT journal.append('note', 'a', 'Made', '{"body": "hush"}', meta => '{"by": "hush"}',
    idempotency_key => 'k');
  SELECT journal.run('see', idempotency_key => 'k');
  SELECT journal.save_snapshot('note', 'a', 1, '"hush"');
  SELECT journal.subscribe('owners');
  SELECT journal.define_retention('note', '1 year');
  CREATE VIEW source AS SELECT 1 AS position, 'note' AS kind, 'new' AS entity_id, 'Made' AS type,
    '{}'::jsonb AS data;
  GRANT SELECT ON source TO PUBLIC;
  RESET ROLE;
`;

// y: it works and gives something. 0: it gives no row, NULL, false or 0. -: 42501.
// The columns are in the order of `roles`. :held and :due are jobs' ids.
const all = 'y y y y y y y';
const readers = '- y y 0 - - y';
const writers = '- - y 0 - - y';
const owner = '- - - - - - y';
const definers = '- - - - - y y';
const nobody = '- - - - - - -';
const matrix = [
  ['- - y JN002 - - y', `append('note', 'a', 'Seen')`],
  ['- - JN001 JN001 - - JN001', `append('note', 'a', 'Seen', expected_version => 9)`],
  ['- - JN003 - - - y', `append('note', 'a', 'Made', '{"body": "hush"}', idempotency_key => 'k')`],
  ['- - y JN002 - - y', `append_batch('note', 'a', '[{"type": "Seen"}]')`],
  [writers, `write('note', 'a', '[]') AS w WHERE w->>'version' <> '0'`],
  ['- - JN011 JN011 - - JN011', `create('note', 'Made')`],
  [owner, `create('log', 'Made', idempotency_key => 'k')`],
  [writers, `lock('note', 'a')`],
  ['- - y y - - y', `lock_all('note', '{a}')`],
  ['- - y y - - y', `lock_tags('{note:a}')`],
  ['- - y JN002 - - y', `append_if('note', 'a', '[{"type": "Seen"}]', '[{"tags": ["note:b"]}]')`],
  [
    '- - JN001 - - - JN001',
    `append_if('note', 'a', '[{"type": "Seen"}]', '[{"tags": ["note:a"]}]')`,
  ],
  ['- 0 0 0 - - y', `recall('note', 'a', 'k')`],
  ['- - y JN002 - - y', `run('see', idempotency_key => 'k')`],
  ['JN013 y y JN013 JN013 JN013 y', `bind('{}', 1)`],
  [all, `meta()`],
  [all.replaceAll('y', 'PT409'), `reject('CONFLICT', 'no')`],
  [all, `validate('false', '1')`],
  [all, `horizon()`],
  [all, `partition_of('a', 1000)`],
  [all.replaceAll('y', '0'), `replaying()`],

  [readers, `load('note', 'a')`],
  ['0 y y 0 0 0 y', `query('[{"tags": ["note:a"]}]')`],
  ['0 y y 0 0 0 y', `query('[]')`],
  [readers, `version('note', 'a')`],
  [readers, `replay('note', 'a')`],
  [readers, `history('note', 'a')`],
  [readers, `verify('note', 'a') WHERE expected IS NOT NULL OR actual IS NOT NULL`],
  [readers, `verify_all('note')`],
  [readers, `load_snapshot('note', 'a')`],
  ['- - y JN013 - - y', `save_snapshot('note', 'a', 1, '1')`],
  ['- y y y - - y', `wait_for('list')`],
  [readers, `wait(0, '0', '{note}')`],
  ['0 y y 0 0 0 y', `wait(0, '0')`],
  ['- y y y - - y', `subscribe('mine', '{note}')`],
  [owner, `poll('owners')`],
  ['0 y y 0 0 0 y', `poll('mine')`, `SELECT journal.subscribe('mine')`],
  [owner, `checkpoint('owners', 1)`],
  [owner, `unsubscribe('owners')`],

  [writers, `claim('due')`],
  [writers, `ack(:held, 1)`],
  [writers, `ack_all(ARRAY[:held]::uuid[], '{1}') taken WHERE taken > 0`],
  [writers, `nack(:held, 1, 'no')`],
  [writers, `extend(:held, 1)`],
  [owner, `retry(:due)`],
  [owner, `discard(:due)`],
  ['0 0 0 0 0 0 y', `run_pending()`],
  [owner, `pause('due')`],
  [owner, `resume('due')`],

  [owner, `repair('note', 'a')`],
  [owner, `adopt('note', 'old', 'Made', '{"body": "hush"}')`],
  [owner, `forget('note', 'a')`],
  [owner, `forget('note', 'a', dry_run => true)`],
  [owner, `forget_tag('note:a')`],
  [owner, `forget_tag('note:a', dry_run => true)`],
  [owner, `forget_meta('{"by": "hush"}', '{note}')`],
  [owner, `purge('note', 'a')`],
  [owner, `purge_all('note')`],
  [owner, `import('source')`],
  [definers, `seal()`],
  ['- - - - - 0 0', `verify_seal(:checkpoint)`],
  ['JN006 y y JN006 JN006 JN006 y', `prove(1, :checkpoint)`],
  [definers, `define_seal('notes')`],
  [nobody, `define_seal('other', replace => true)`],
  [nobody, `drop_seal()`],

  [owner, `define_entity('spare', 'spare')`],
  [owner, `define_stream('log', replace => true)`],
  [definers, `define_stream('fresh')`],
  [owner, `define_event('note', 'Fresh')`],
  [owner, `define_upcast('note', 'Glanced', 'Seen')`],
  [definers, `define_meta(replace => true)`],
  [definers, `define_command('fresh', 'see')`],
  [owner, `define_command('see', 'see', retries => 1, replace => true)`],
  [owner, `define_projection('fresh', '{note}', 'project')`],
  [owner, `define_projection('fresh', '{note}', 'project_all')`],
  [owner, `define_projection('list', '{log}', 'project', replace => true)`],
  ['- - - - - - -', `define_projection('list', '{rivals}', 'project', replace => true)`],
  [owner, `define_effect('fresh', 'note')`],
  ['- - - - - JN011 -', `define_effect('due', 'rivals', replace => true)`],
  [owner, `define_tag('fresh', 'note', 'event.type')`],
  [owner, `drop_tag('note', 'note')`],
  [owner, `drop_entity('note')`],
  [owner, `track('spare', events_schema => 'public')`],
  [owner, `untrack('note')`],
  [owner, `drop_stream('log')`],
  [owner, `drop_event('note', 'Unused')`],
  [owner, `drop_upcast('note', 'Looked')`],
  [definers, `drop_meta()`],
  [owner, `drop_command('see')`],
  [owner, `drop_projection('list')`],
  [owner, `drop_effect('due')`],
  [nobody, `define_service('fresh', 'http://127.0.0.1:1/')`],
  [nobody, `drop_service('mail')`],
  [nobody, `grant_define('stranger')`],
  [nobody, `revoke_define('owner')`],
  [nobody, `activate()`],

  ['0 y y 0 0 0 y', `events`],
  ['0 y y 0 0 0 y', `jobs`],
  ['0 y y 0 0 0 y', `effects WHERE backlog > 0`],
  ['0 0 0 0 0 0 y', `effects WHERE done + failed >= 0`],
  ['0 0 0 0 0 0 y', `stats WHERE kind = 'note'`],
  ['0 0 0 0 0 0 y', `subscriptions`],
  ['0 0 0 0 0 0 y', `audit WHERE kind = 'note'`],
  ['0 0 0 0 0 0 y', `projections WHERE lag IS NOT NULL`],
  [all.replaceAll('y', '0'), `progress`],
  ...['kinds', 'event_types', 'upcasts', 'commands', 'services', 'errors', 'status'].map((view) => [
    all,
    view,
  ]),
  [all, `meta_definition`],
  [all, `seal_definition`],
  [all, `tags`],
  [all, `retentions`],
  ['0 0 0 0 0 0 y', `storage WHERE kind = 'note'`],
  [owner, `define_retention('note', '1 day', replace => true)`],
  [owner, `drop_retention('note', if_exists => true)`],

  // These commit, and the last ones change what the others would see.
  [owner.replace('y', '0'), `CALL archive('note', '-infinity')`],
  [owner.replace('y', '0'), `CALL trim('note', '-infinity')`],
  [owner, `CALL rerun('list')`],
  [owner, `CALL rebuild('list')`],
  [owner, `CALL repair_all('note')`],
  [owner, `CALL adopt_all('note')`],
  ['0 0 0 0 0 0 y', `CALL drain()`],
  [readers, `as_of(NULL::notes, now())`, undefined, `DELETE FROM notes WHERE id = 'old'`],
];

async function outcome(session, sql, prelude) {
  const commits = sql.startsWith('CALL ');
  const text = commits ? `CALL journal.${sql.slice(5)}` : `SELECT * FROM journal.${sql}`;
  if (!commits) await session.query(`BEGIN; ${prelude ?? ''}`);
  try {
    const { rows } = await session.query(text);
    const gives = (row) => Object.values(row).some((value) => ![null, false, '0'].includes(value));
    const isVoid = commits && rows.every((row) => Object.keys(row).length === 0);
    return { mark: isVoid || rows.some(gives) ? 'y' : '0', shown: JSON.stringify(rows) };
  } catch (error) {
    const shown = JSON.stringify({ ...error, message: error.message });
    return { mark: error.code === '42501' ? '-' : error.code, shown };
  } finally {
    if (!commits) await session.query('ROLLBACK');
  }
}

const checkMatrix = (t, isArchived) =>
  withCluster({ settings: { 'journal.workers': 'off' } }, async (cluster) => {
    const admin = await cluster.connect();
    await admin.query(setup);
    if (isArchived) await archiveKinds(admin);
    const held = await admin.value(`SELECT job_id FROM journal.claim('held', lease => '1h')`);
    const due = await admin.value(`SELECT job_id FROM journal.jobs WHERE effect = 'due'`);
    const checkpoint = await admin.value('SELECT journal.seal()');
    const sessions = await Promise.all(roles.map((user) => cluster.connect({ user })));

    await t.test('has every function and view', async () => {
      const named = new Set(matrix.map(([, sql]) => /^(?:CALL )?(\w+)/.exec(sql)[1]));
      const names = await admin.column(`
        SELECT proname FROM pg_proc WHERE pronamespace = 'journal'::regnamespace
        UNION SELECT relname FROM pg_class WHERE relnamespace = 'journal'::regnamespace AND relkind <> 'c'`);
      assert.deepEqual([...named].sort(), names.sort());
    });

    await t.test('each role gets what it may, and is shown nothing else', async () => {
      const wrong = [];
      for (const [expected, template, prelude, surgery] of matrix) {
        if (surgery) await admin.query(`SET journal.allow_direct_writes = on; ${surgery}`);
        const sql = template
          .replace(':held', `'${held}'`)
          .replace(':due', `'${due}'`)
          .replace(':checkpoint', `'${checkpoint}'`);
        const marks = [];
        for (const [i, session] of sessions.entries()) {
          const { mark, shown } = await outcome(session, sql, prelude);
          marks.push(mark);
          const secrets = mayRead.includes(roles[i]) ? /token-in|whsec/ : /token-in|whsec|hush/;
          if (secrets.test(shown)) wrong.push(`${sql} shows ${roles[i]} ${shown}`);
        }
        if (marks.join(' ') !== expected) wrong.push(`${sql}: ${marks.join(' ')}, not ${expected}`);
      }
      assert.deepEqual(wrong, []);
    });

    await t.test('a conflict does not tell a tenant the version', () =>
      assert.rejects(
        sessions[3].query(`SELECT journal.append('note', 'a', 'Seen', expected_version => 9)`),
        (error) => JSON.parse(error.detail).actual === 0,
      ),
    );

    await t.test('no role has a way into the internals', async () => {
      const open = await admin.column(
        `SELECT format('%s %s', role, oid::regclass) FROM unnest($1::text[]) role, pg_class
         WHERE relkind IN ('r', 'v', 'f') AND has_table_privilege(role, oid, CASE
           WHEN relnamespace = 'journal'::regnamespace THEN 'INSERT, UPDATE, DELETE, TRIGGER'
           WHEN relnamespace = 'journal_private'::regnamespace THEN 'SELECT, INSERT, UPDATE, DELETE' END)
         UNION SELECT role FROM unnest($1::text[]) role
         WHERE has_schema_privilege(role, 'journal_private', 'USAGE')`,
        [roles],
      );
      assert.deepEqual(open, []);
    });

    await t.test('nor by another road', () => assertInternalsClosed(cluster, admin));
  });

test('the privilege matrix', (t) => checkMatrix(t, false));
test('the privilege matrix over archived events', (t) => checkMatrix(t, true));
