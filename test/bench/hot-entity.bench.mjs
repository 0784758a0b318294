// Many writes to one entity in one transaction. PostgreSQL cannot prune the row's old versions
// before the commit, so each write gets slower, as each plain UPDATE does.
import assert from 'node:assert/strict';
import { interleave, report, scaled, serverTime, withCluster } from '../lib/bench.mjs';

const writes = scaled(10_000, 500);

await withCluster({ settings: { autovacuum: 'off', jit: 'off' } }, async (cluster) => {
  const session = await cluster.connect();
  await session.query(`
    CREATE TABLE items (id integer PRIMARY KEY, n integer NOT NULL DEFAULT 0, version integer);
    CREATE TABLE plain (LIKE items INCLUDING ALL);
    SELECT journal.define_entity('item', 'items');
    SELECT journal.define_event('item', 'Touched', on_create => '', on_update => 'n = n + 1');
    SET enable_seqscan = off`);

  const contender = (table, create, write) => async (round) => {
    const id = String(round);
    await session.query(create.replace('$id', id));
    const loop = `DO $$ BEGIN FOR i IN 1 .. ${writes} LOOP ${write.replace('$id', id)}; END LOOP; END $$`;
    const ms = await serverTime(session, () => session.query(loop));
    assert.equal(await session.value(`SELECT n FROM ${table} WHERE id = ${id}`), writes);
    return (ms * 1000) / writes;
  };
  const append = `journal.append('item', $id, 'Touched')`;
  const time = await interleave(
    {
      journal: contender('items', `SELECT ${append}`, `PERFORM ${append}`),
      plain: contender(
        'plain',
        'INSERT INTO plain VALUES ($id, 0, 1)',
        'UPDATE plain SET n = n + 1, version = version + 1 WHERE id = $id',
      ),
    },
    { rounds: 5, warmups: 1 },
  );
  report({
    work: `${writes.toLocaleString('en')} writes to one entity in one transaction`,
    unit: 'µs',
    ours: time.journal,
    against: 'plain UPDATEs of one row, with no event',
    baseline: time.plain,
  });
});
