// Encodings and collations that do not order or compare text by its UTF-8 bytes.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { assertSound, openBank, transfer } from '../lib/bank.mjs';
import { startCluster } from '../lib/index.mjs';

const NAMES = ['Zebra', 'apple', 'Äpfel', '_x', 'éa', 'Apple', 'a b', 'ab', '10', '9'];
let cluster;
before(async () => (cluster = await startCluster({ extension: false })));
after(() => cluster.destroy());

async function lacksIcu(t) {
  if (
    (
      await cluster.sql(
        `SELECT FROM pg_collation WHERE collprovider = 'i' AND collname = 'und-x-icu'`,
      )
    ).length
  )
    return false;
  t.skip('the server is built without ICU');
  return true;
}

async function databaseWith(database, options) {
  await cluster.sql(`CREATE DATABASE ${database} TEMPLATE template0 ${options}`);
  const session = await cluster.connect({ database });
  await session.query(`SET client_encoding = 'UTF8'; CREATE EXTENSION journal`);
  return session;
}

for (const [database, options] of [
  ['latin1', `ENCODING 'LATIN1'`],
  ['icu', `LOCALE_PROVIDER icu ICU_LOCALE 'de-u-kn-true'`],
]) {
  test(`ids and names of any case and accent work in ${database}`, async (t) => {
    if (database === 'icu' && (await lacksIcu(t))) return;
    const session = await databaseWith(database, options);
    await openBank(cluster, database);
    for (const from of NAMES) for (const to of NAMES) await transfer(session, from, to, from + to);
    assert.equal(await transfer(session, 'Zebra', 'Äpfel', 'ZebraÄpfel'), 1);
    await assertSound(session);
    assert.deepEqual(
      await session.rows(`SELECT id, balance FROM journal.as_of(NULL::accounts, now()) ORDER BY 1`),
      await session.rows(`SELECT id, balance FROM accounts ORDER BY 1`),
    );
    for (const [condition, value] of [
      ['entity_id = $1', 'Äpfel'],
      ['entity_id > $1', 'apple'],
      ['entity_id = ANY ($1)', NAMES.slice(0, 4)],
    ]) {
      const count = (from) =>
        session.value(`SELECT count(*) FROM ${from} WHERE ${condition}`, [value]);
      const plain = `(SELECT entity_id COLLATE "default" FROM stored) e`;
      assert.equal(await count('journal.events'), await count(plain), condition);
    }

    await session.query(`
      BEGIN; SET LOCAL journal.allow_direct_writes = on;
      UPDATE accounts SET balance = 7 WHERE id IN ('Äpfel', '9'); DELETE FROM accounts WHERE id = 'Zebra';
      COMMIT`);
    const damaged = await session.column(`SELECT entity_id FROM journal.verify_all('account')`);
    assert.deepEqual(damaged.sort(), ['9', 'Zebra', 'Äpfel']);
    await session.query(`CALL journal.repair_all('account')`);
    await assertSound(session);

    // Lists of kinds and types are searched by halves, so their order must not be the locale's.
    const each = (sql) => session.query(`SELECT ${sql} FROM unnest($1::text[]) name`, [NAMES]);
    await each('journal.define_stream(name, any_type => true)');
    await each(`journal.define_effect(name, name, types => $1)`);
    await session.query(`CREATE FUNCTION see_named(e journal.event) RETURNS void
                         LANGUAGE sql AS $$ SELECT see('named', e.seq) $$`);
    await session.query(
      `SELECT journal.define_projection('named', $1, 'see_named', $1), journal.subscribe('named', $1, $1)`,
      [NAMES],
    );
    await each('journal.append(name, name, name)');
    for (const from of [
      `seen WHERE reader = 'named'`,
      `journal.poll('named')`,
      `unnest('{${NAMES}}'::text[]) name, journal.claim(name)`,
    ]) {
      assert.equal(await session.value(`SELECT count(*)::int FROM ${from}`), NAMES.length, from);
    }
    await assert.rejects(
      session.query(`SELECT journal.append('Äpfel', 'é', 'X', '{}', 5)`),
      (e) => {
        assert.deepEqual([e.code, JSON.parse(e.detail).entity_id], ['JN001', 'é']);
        return true;
      },
    );
  });
}

test('a key that ignores case never gets two histories for one row', async (t) => {
  if (await lacksIcu(t)) return;
  const session = await databaseWith('blind', '');
  await session.query(`
    CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
    CREATE TABLE users (id text COLLATE blind PRIMARY KEY, n integer NOT NULL DEFAULT 0, version integer);
    SELECT journal.define_entity('user', 'users');
    SELECT journal.define_event('user', 'Seen', on_create => '', on_update => 'n = n + 1');
    SELECT journal.define_event('user', 'Left', delete_when => 'true')`);
  const append = (id, type) =>
    session.value(`SELECT journal.append('user', $1::text, $2)`, [id, type]);
  const damage = () => session.rows(`SELECT * FROM journal.verify_all('user')`);

  assert.equal(await append('Ann', 'Seen'), '1');
  await assert.rejects(append('ann', 'Seen'), { code: 'JN010' });
  await assert.rejects(session.query(`SELECT journal.repair('user', 'ANN')`), { code: 'JN010' });
  assert.equal(await append('Ann', 'Left'), '2');
  // The row is gone, so another spelling starts a history of its own and takes the key.
  assert.equal(await append('ann', 'Seen'), '1');
  await assert.rejects(append('Ann', 'Seen'), { code: 'JN010' });
  assert.deepEqual(await damage(), []);
  await session.query(`CALL journal.repair_all('user')`);
  assert.deepEqual(await session.rows('TABLE users'), [{ id: 'ann', n: 0, version: 1 }]);
  assert.deepEqual(
    await session.column(
      `SELECT entity_id FROM journal.events WHERE entity_id COLLATE blind = 'ANN'`,
    ),
    ['Ann', 'Ann', 'ann'],
  );
});
