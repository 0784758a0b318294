// Changes to one partition that would part its rows from their events.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startCluster, untilBlocked } from '../lib/index.mjs';

let cluster, writer, admin, reader, observer;
before(async () => {
  cluster = await startCluster({ settings: { 'journal.workers': 'off' } });
  [writer, admin, reader, observer] = await cluster.connectMany(4);
});
after(() => cluster.destroy());

const define = (kind, { key = 'id', columns = '' } = {}) =>
  admin.query(`
    CREATE TABLE ${kind} (id integer PRIMARY KEY, n integer, version integer ${columns})
    PARTITION BY RANGE (${key});
    SELECT journal.define_entity('${kind}', '${kind}');
    SELECT journal.define_event('${kind}', 'Counted', on_create => 'n = 1', on_update => 'n = n + 1')`);
const count = (session, kind, id) =>
  session.value(`SELECT journal.append($1, $2::integer, 'Counted')`, [kind, id]);
const major = () => admin.value(`SELECT current_setting('server_version_num')::integer / 10000`);

async function refusesWritesWhileDetaching(kind, bounds) {
  await admin.query(`CREATE TABLE ${kind}_low PARTITION OF ${kind} FOR VALUES ${bounds}`);
  await reader.query(`BEGIN; SELECT FROM ${kind}`);
  await writer.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
  const detaching = admin.query(`ALTER TABLE ${kind} DETACH PARTITION ${kind}_low CONCURRENTLY`);
  try {
    await untilBlocked(observer, admin);
    await assert.rejects(count(writer, kind, 1), { code: '23514' }, 'under an older snapshot');
    for (const level of ['READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE']) {
      await writer.query(`ROLLBACK; BEGIN ISOLATION LEVEL ${level}`);
      await assert.rejects(count(writer, kind, 1), { code: '23514' }, level);
    }
  } finally {
    await Promise.all([writer.query('ROLLBACK'), reader.query('COMMIT'), detaching]);
  }
}

test('a partition that is being detached takes no row', async () => {
  await define('plain');
  await refusesWritesWhileDetaching('plain', 'FROM (0) TO (10)');
  await define('doubled', { key: 'id, id' });
  await refusesWritesWhileDetaching('doubled', 'FROM (0, 0) TO (10, 10)');
  if ((await major()) < 18) return;
  await define('computed', { columns: ', twice integer GENERATED ALWAYS AS (2 * n) VIRTUAL' });
  await refusesWritesWhileDetaching('computed', 'FROM (0) TO (10)');
});

test('a table that gets a row while it waits to be attached is refused', async () => {
  await define('filled');
  await admin.query('CREATE TABLE incoming (LIKE filled)');
  await writer.query('BEGIN; INSERT INTO incoming VALUES (1, 1, 1)');
  const refused = assert.rejects(
    admin.query('ALTER TABLE filled ATTACH PARTITION incoming DEFAULT'),
    { code: 'JN015' },
  );
  await untilBlocked(observer, admin);
  await writer.query('COMMIT');
  await refused;
});

test('a session that has used the kind cannot make a partition unlogged', async () => {
  await define('logged');
  await admin.query(`CREATE TABLE leaf PARTITION OF logged FOR VALUES FROM (0) TO (10);
    CREATE TABLE branch PARTITION OF logged DEFAULT PARTITION BY LIST (id);
    CREATE UNLOGGED TABLE brief (LIKE logged)`);
  for (const change of [
    'ALTER TABLE leaf SET UNLOGGED',
    'CREATE UNLOGGED TABLE twig PARTITION OF branch DEFAULT',
    'ALTER TABLE branch ATTACH PARTITION brief DEFAULT',
  ]) {
    await count(admin, 'logged', 1);
    await count(admin, 'logged', 1);
    await assert.rejects(admin.query(change), { code: 'JN011' }, change);
  }
});

test('a partition cannot generate a managed column', async (t) => {
  if ((await major()) > 15) return t.skip('PostgreSQL refuses such a partition');
  await define('given');
  await admin.query(`
    CREATE TABLE generating (id integer NOT NULL, n integer GENERATED ALWAYS AS (42) STORED, version integer);
    ALTER TABLE given ATTACH PARTITION generating DEFAULT`);
  await assert.rejects(count(writer, 'given', 1), { code: 'JN005', message: /"n" was changed/ });
});
