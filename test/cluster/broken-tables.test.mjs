// Tables that a kind cannot rely on are refused.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startCluster } from '../lib/index.mjs';

let cluster, db;
before(async () => {
  cluster = await startCluster({ settings: { 'journal.workers': 'off' } });
  db = await cluster.connect();
  await db.query(`
    CREATE TABLE bare (id text PRIMARY KEY, n integer, version integer);
    CREATE TABLE sound (LIKE bare INCLUDING ALL);
    SELECT journal.define_entity(kind, kind::regclass), journal.define_event(kind, 'Made', on_create => 'n = 1')
    FROM unnest('{bare,sound}'::text[]) kind`);
});
after(() => cluster.destroy());

for (const table of ['bare', 'bare_events']) {
  test(`a kind that has lost the guard of ${table} takes no write, and excuses no other`, async () => {
    const restorer = await cluster.connect();
    await restorer.query(`SET check_function_bodies = off; SET row_security = off;
      SELECT set_config('search_path', '', false)`);
    await restorer.query(`DROP TRIGGER journal_guard ON public.${table}`);

    const append = (kind) => `SELECT journal.append('${kind}', '${table}', 'Made')`;
    for (const session of [db, restorer]) {
      for (const write of [
        append('bare'),
        `SELECT journal.write('bare', 'b', '[{"type": "Made"}]')`,
        `CALL journal.archive('bare', now())`,
      ]) {
        await assert.rejects(session.query(write), {
          code: 'JN011',
          message: /lacks the journal's/,
        });
      }
      await assert.rejects(session.query('ALTER TABLE public.sound DROP n'), { code: 'JN011' });
      await assert.rejects(session.query('DROP TABLE public.sound_events'), { code: 'JN011' });
    }
    assert.equal(await db.value(append('sound')), '1');

    await db.query(`SELECT journal.define_entity('bare', 'bare')`);
    assert.equal(await db.value(append('bare')), '1');
    await assert.rejects(db.query(`DELETE FROM ${table}`), { code: 'JN015' });
    await restorer.end();
  });
}

test('a key that is NOT NULL but NOT VALID is refused until it is validated', async (t) => {
  if (Number(await db.value('SHOW server_version_num')) < 180000)
    return t.skip('needs PostgreSQL 18');
  await db.query(`CREATE TABLE loose (id text UNIQUE, version integer);
    INSERT INTO loose VALUES (NULL, 1);
    ALTER TABLE loose ADD CONSTRAINT filled NOT NULL id NOT VALID`);
  const define = `SELECT journal.define_entity('loose', 'loose', key => 'id')`;
  const refusal = { code: 'JN011', message: /allows NULL in "id"/ };
  await assert.rejects(db.query(define), refusal);
  await db.query(`DELETE FROM loose; ALTER TABLE loose VALIDATE CONSTRAINT filled; ${define}`);
  await assert.rejects(
    db.query('ALTER TABLE loose DROP CONSTRAINT filled, ADD NOT NULL id NOT VALID'),
    refusal,
  );
  assert.deepEqual(await db.rows(`SELECT * FROM journal.verify_all('loose')`), []);
});
