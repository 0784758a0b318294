// Only a lookup in an index of three levels or more descends ahead to prefetch its leaf.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { withCluster } from '../lib/index.mjs';

const HISTORIES = 6000;
// Long keys make the indexes tall. Their common part comes first, so inner pages hold all of it.
const id = (n) => `repeat('x', 140) || md5((${n})::text)`;

test('writes find their histories while tall indexes split and shrink', () =>
  withCluster({ settings: { synchronous_commit: 'off' } }, async (cluster) => {
    const [admin, ...writers] = await cluster.connectMany(3);
    await admin.query(`
      CREATE TABLE items (id text PRIMARY KEY, count integer, version integer);
      SELECT journal.define_entity('item', 'items');
      SELECT journal.define_event('item', 'Seen', on_create => 'count = 1', on_update => 'count = count + 1');
      SELECT journal.define_event('item', 'Gone', delete_when => 'true')`);
    const append = (session, type, first, last) =>
      session.query(`DO $$ BEGIN FOR n IN ${first}..${last} LOOP
        PERFORM journal.append('item', ${id('n')}, '${type}');
        COMMIT;
      END LOOP; END $$`);

    await Promise.all(writers.map((writer) => append(writer, 'Seen', 1, HISTORIES)));
    assert.equal(
      Number(await admin.value('SELECT count(*) FROM items WHERE count = 2')),
      HISTORIES,
    );
    // An inner page has room for fewer than 60 such keys.
    assert.ok(Number(await admin.value(`SELECT pg_relation_size('items_pkey') / 8192`)) > 120);

    await append(writers[0], 'Gone', 11, HISTORIES);
    await Promise.all([admin.query('VACUUM items'), append(writers[1], 'Seen', 1, 1000)]);
    assert.equal(Number(await admin.value('SELECT sum(count) FROM items')), 10 * 3 + 990);
    assert.equal((await admin.query(`SELECT journal.verify_all('item')`)).rowCount, 0);
  }));
