// A partition can change under locks that leave its parent's writers running.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { untilBlocked, withCluster } from '../lib/index.mjs';

const withTally = (body) =>
  withCluster({}, async (cluster) => {
    await cluster.psql(`
      CREATE TABLE tally (id integer PRIMARY KEY, n integer, version integer) PARTITION BY RANGE (id);
      CREATE TABLE low PARTITION OF tally FOR VALUES FROM (0) TO (10);
      SELECT journal.define_entity('tally', 'tally');
      SELECT journal.define_event('tally', 'Counted', on_create => 'n = 1', on_update => 'n = n + 1')`);
    await body(...(await cluster.connectMany(3)));
  });
const count = (session, id) =>
  session.value(`SELECT journal.append('tally', $1::integer, 'Counted')`, [id]);
const places = (session) =>
  session.column(`SELECT tableoid::regclass || ' ' || id FROM tally ORDER BY id`);

test('a writer keeps up an index that was added to one partition', () =>
  withTally(async (writer, admin) => {
    await count(writer, 1);
    await admin.query('CREATE INDEX CONCURRENTLY by_n ON low (n)');
    await admin.query('REINDEX INDEX CONCURRENTLY low_pkey');
    await count(writer, 1);
    await count(writer, 2);
    await admin.query(`CREATE EXTENSION amcheck;
      SELECT bt_index_check('by_n', true), bt_index_check('low_pkey', true);
      SET enable_seqscan = off`);
    assert.deepEqual(await admin.column('SELECT id FROM low WHERE n > 0 ORDER BY n'), [2, 1]);
  }));

test('a writer that waits for the default partition uses one that is attached meanwhile', () =>
  withTally(async (writer, admin, observer) => {
    await admin.query('CREATE TABLE rest PARTITION OF tally DEFAULT');
    await count(writer, 50);
    await admin.query(`BEGIN; CREATE TABLE teens (LIKE tally);
      ALTER TABLE tally ATTACH PARTITION teens FOR VALUES FROM (10) TO (20)`);
    const writing = count(writer, 15);
    await untilBlocked(observer, writer);
    await admin.query('COMMIT');
    assert.equal(await writing, '1');
    assert.deepEqual(await places(observer), ['teens 15', 'rest 50']);
  }));

test('a partition that gets a row while its detach waits stays attached', () =>
  withTally(async (writer, admin, observer) => {
    await writer.query('BEGIN');
    await count(writer, 1);
    const refused = assert.rejects(admin.query('ALTER TABLE tally DETACH PARTITION low'), {
      code: 'JN015',
    });
    await untilBlocked(observer, admin);
    await writer.query('COMMIT');
    await refused;
    assert.deepEqual(await places(observer), ['low 1']);
  }));
