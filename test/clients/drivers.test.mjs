// The Python and Java examples, and what each driver makes of the journal's arguments.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readSource, root, run, withCluster } from '../lib/index.mjs';

// A double cannot hold the odd numbers from here on.
const START = 2n ** 53n;

const python = (cluster, file, ...args) =>
  run('/usr/bin/python3', [`${root}/${file}`, ...args], { env: cluster.env() });
const java = (cluster, file, ...args) => {
  const url = `jdbc:postgresql://127.0.0.1:${cluster.port}/postgres?user=postgres`;
  const flags = ['-XX:TieredStopAtLevel=1', '-cp', '/usr/share/java/postgresql.jar'];
  return run('java', [...flags, `${root}/${file}`, url, ...args]);
};

const drivers = [
  ['psycopg', python, 'examples/python/orders.py', 'test/clients/parameters.py'],
  ['JDBC', java, 'examples/java/Orders.java', 'test/clients/Parameters.java'],
];

const withOrders = (body) =>
  withCluster({ tcp: true }, async (cluster) => {
    await cluster.psql(`${readSource('examples/python/schema.sql')}
      SELECT setval('journal_private.seq', ${START});
      SELECT journal.define_stream('log', any_type => true);
      SELECT journal.define_effect('outside', 'log');
      SELECT journal.subscribe('reader', '{log}');
      SELECT journal.append('log', 'first', 'Noted');`);
    await body(cluster);
  });

for (const [name, launch, example, parameters] of drivers) {
  test(`${name}: the example writes, catches a conflict and follows the feed from a cursor`, () =>
    withOrders(async (cluster) => {
      const { stdout } = await launch(cluster, example, String(START + 1n));
      const [conflict, ...feed] = stdout.trim().split('\n');
      const { code, expected, actual } = JSON.parse(conflict.replace('conflict: ', ''));
      assert.deepEqual([code, expected, actual], ['CONFLICT', 1, 2]);
      assert.deepEqual(feed, [`${START + 2n} 1 OrderPlaced`, `${START + 3n} 2 OrderPaid`]);
      assert.equal(await cluster.psql('SELECT total, status, version FROM orders'), '25.00|paid|2');
    }));

  test(`${name}: ids, JSON, NULLs, intervals, arrays, CALL and large cursors`, () =>
    withOrders(async (cluster) =>
      assert.equal((await launch(cluster, parameters)).stdout, 'ok\n'),
    ));
}

test('node-postgres: ids, JSON, NULLs, intervals, arrays, CALL and large cursors', () =>
  withOrders(async (cluster) => {
    const db = await cluster.connect();
    const append = (id, data) =>
      db.value('SELECT journal.append($1, $2, $3, $4, $5, $6, $7)', [
        'log',
        id,
        'Noted',
        data,
        null,
        null,
        null,
      ]);
    assert.deepEqual(
      [await append(7, { n: 1 }), await append('7', '{"n": 2}'), await append(7n, {})],
      ['1', '2', '3'],
    );
    assert.deepEqual(
      await db.column(`SELECT data FROM journal.load('log', $1, as_of => $2)`, [
        7,
        new Date(Date.now() + 1000),
      ]),
      [{ n: 1 }, { n: 2 }, {}],
    );
    await db.query('SELECT journal.lock_all($1, $2)', ['log', [7, 'a']]);

    const seq = await db.value('SELECT seq FROM journal.poll($1, max_count => $2, wait => $3)', [
      'reader',
      1,
      '10ms',
    ]);
    assert.equal(
      await db.value('SELECT journal.checkpoint($1, $2)', ['reader', seq]),
      String(START + 1n),
    );
    assert.equal((await db.row('CALL journal.repair_all($1)', ['order'])).repaired, '0');
  }));

test('lock_all takes arrays of every type that an id may have, and of no other', () =>
  withOrders(async (cluster) => {
    const [holder, other] = await cluster.connectMany(2);
    await other.query(`SET lock_timeout = '20ms'`);
    const uuid = 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11';
    for (const [type, id] of Object.entries({
      uuid,
      varchar: 'a',
      smallint: 1,
      integer: 2,
      bigint: 3,
    })) {
      await holder.query('BEGIN');
      await holder.query(`SELECT journal.lock_all('log', $1::${type}[])`, [[id]]);
      await assert.rejects(other.query(`SELECT journal.lock('log', $1)`, [id]), { code: '55P03' });
      await holder.query('ROLLBACK');
    }
    await assert.rejects(holder.query(`SELECT journal.lock_all('log', ARRAY[true])`), {
      code: 'JN010',
    });
  }));
