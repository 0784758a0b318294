import assert from 'node:assert/strict';
import { test } from 'node:test';
import { untilBlocked, withCluster } from '../lib/index.mjs';

const NODES = `
  CREATE ROLE keeper LOGIN; CREATE ROLE clerk LOGIN;
  GRANT CREATE ON SCHEMA public TO keeper;
  SELECT journal.grant_define('keeper');
  SET ROLE keeper;
  CREATE TABLE nodes (gone integer, id text PRIMARY KEY, version bigint NOT NULL, parent text REFERENCES nodes);
  ALTER TABLE nodes DROP gone;
  GRANT ALL ON nodes TO clerk;
  SELECT journal.define_entity('node', 'nodes');
  SELECT journal.define_event('node', 'Set', on_create => $$ parent = event.data->>'parent' $$, on_update => '');
  SELECT journal.define_event('node', 'Gone', delete_when => 'true');
  SELECT journal.define_stream('note', any_type => true);
  SELECT journal.define_effect('mail', 'node');
  SELECT journal.define_tag('node', 'node', 'event.entity_id');`;

const withNodes = (body) =>
  withCluster({}, async (cluster) => {
    await cluster.psql(NODES);
    await body(cluster, await cluster.connect({ user: 'keeper' }), await cluster.connect());
  });

const leftovers = (admin) =>
  admin.row(`SELECT (SELECT count(*) FROM nodes)::int AS rows, (SELECT count(*) FROM journal.events WHERE kind = 'node')::int AS events,
    (SELECT count(*) FROM journal_private.jobs)::int AS jobs,
    ((SELECT count(*) FROM journal_private.answers) + (SELECT count(*) FROM journal_private.write_keys))::int AS keys,
    (SELECT count(*) FROM journal_private.tagged_events)::int AS tags`);

test('purge takes one history with all that hangs on it, and purge_all the rest', () =>
  withNodes(async (cluster, keeper, admin) => {
    const set = (id, key, data = {}) =>
      keeper.value("SELECT journal.append('node', $1::text, 'Set', $3, idempotency_key => $2)", [
        id,
        key,
        data,
      ]);
    await set('a', 'k1');
    await set('b', 'k2', { parent: 'a' });
    await set('c', 'k3');
    await set('c', 'k4');
    await keeper.query("SELECT journal.append('note', 'c', 'Made')");

    await keeper.query("CALL journal.archive('node', 'infinity')");

    const clerk = await cluster.connect({ user: 'clerk' });
    for (const call of ["purge('node', 'c')", "purge_all('node')"]) {
      await assert.rejects(clerk.query(`SELECT journal.${call}`), { code: '42501' });
    }
    await assert.rejects(keeper.query("SELECT journal.purge('none', 'a')"), { code: 'JN014' });
    await assert.rejects(keeper.query("SELECT journal.purge('node', 'a')"), { code: '23503' });

    await keeper.query('ALTER TABLE nodes ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY');
    assert.equal(await keeper.value("SELECT journal.purge('node', 'c')"), '2');
    assert.equal(await keeper.value("SELECT journal.purge('node', 'c')"), '0');
    await keeper.query('ALTER TABLE nodes DISABLE ROW LEVEL SECURITY');
    assert.deepEqual(await leftovers(admin), { rows: 2, events: 2, jobs: 2, keys: 2, tags: 2 });
    assert.equal(await set('c', 'k4'), '1');
    await keeper.query("SELECT journal.append('node', 'c', 'Gone')");

    await keeper.query('ALTER TABLE nodes ENABLE ROW LEVEL SECURITY');
    assert.equal(await keeper.value("SELECT journal.purge_all('node')"), '4');
    assert.deepEqual(await leftovers(admin), { rows: 0, events: 0, jobs: 0, keys: 0, tags: 0 });
    await keeper.query(
      'ALTER TABLE note_events ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY',
    );
    assert.equal(await keeper.value("SELECT journal.purge('note', 'c')"), '1');
    assert.deepEqual(
      await admin.column(
        "SELECT action FROM journal.audit WHERE action ^@ 'purge' AND kind = 'node' ORDER BY at",
      ),
      ['purge', 'purge', 'purge_all'],
    );
    await assert.rejects(keeper.query('DELETE FROM node_events'), { code: 'JN015' });
  }));

test('a writer that races a purge is purged with the rest, or starts at version 1', () =>
  withNodes(async (cluster, keeper, admin) => {
    const writer = await cluster.connect();
    for (const kind of ['node', 'note']) {
      for (const purge of [`journal.purge('${kind}', 'a')`, `journal.purge_all('${kind}')`]) {
        const append = `SELECT journal.append('${kind}', 'a', 'Set')`;
        await writer.query(`${append}; COMMIT; BEGIN; ${append}`);
        await keeper.query('BEGIN');
        const purging = keeper.value(`SELECT ${purge}`);
        await untilBlocked(admin, keeper);
        await writer.query('COMMIT');
        assert.equal(await purging, '2');

        const appending = writer.value(append);
        await untilBlocked(admin, writer);
        await keeper.query('COMMIT');
        assert.equal(await appending, '1');
        await keeper.query(`SELECT ${purge}`);
      }
    }
  }));

test('on a tracked table a purge records nothing, and keeps plain inserts out', () =>
  withCluster({}, async (cluster) => {
    const [owner, writer, observer] = await cluster.connectMany(3);
    await owner.query(`
      CREATE TABLE items (n integer PRIMARY KEY, note text);
      SELECT journal.track('items'), journal.define_meta('{"required": ["never"]}',
        stamp => $$ '{"role": "forged", "shift": 1}' $$);
      INSERT INTO items VALUES (1), (2), (3);
      DELETE FROM items WHERE n = 1`);
    await owner.query('BEGIN');
    assert.equal(await owner.value("SELECT journal.purge('items', '1')"), '2');
    const inserting = writer.query('INSERT INTO items VALUES (1)');
    await untilBlocked(observer, writer);
    await owner.query('COMMIT');
    await inserting;
    assert.deepEqual(await owner.rows("SELECT version, meta FROM journal.load('items', '1')"), [
      { version: '1', meta: { role: 'postgres', shift: 1 } },
    ]);

    await owner.query(
      "UPDATE items SET note = 'x' WHERE n = 2 RETURNING journal.purge('items', n)",
    );
    assert.deepEqual(await owner.column('SELECT entity_id FROM journal.events ORDER BY 1'), [
      '1',
      '3',
    ]);
    await owner.query(
      'CREATE TRIGGER t BEFORE UPDATE ON items FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()',
    );
    await owner.query('ALTER TABLE items ENABLE ROW LEVEL SECURITY');
    assert.equal(await owner.value("SELECT journal.purge_all('items')"), '2');
    assert.deepEqual(
      await owner.rows('SELECT FROM items UNION ALL SELECT FROM journal.events'),
      [],
    );
  }));

test('a purge of a kind with no effects reads no jobs', () =>
  withCluster({ settings: { 'journal.workers': 'off' } }, async (cluster) => {
    await cluster.psql(`
      SELECT journal.define_stream(kind, any_type => true) FROM unnest('{busy,quiet}'::text[]) kind;
      SELECT journal.define_effect('work', 'busy');
      SELECT journal.append(kind, n::text, 'Made')
      FROM unnest('{busy,quiet}'::text[]) kind, generate_series(1, 50) n;
      ANALYZE journal_private.jobs`);
    const session = await cluster.connect();
    await session.query(`BEGIN; SELECT journal.purge('quiet', '1'), journal.purge_all('quiet')`);
    const read = `SELECT pg_stat_get_xact_tuples_returned('journal_private.jobs'::regclass)`;
    assert.equal(await session.value(read), '0');
  }));
