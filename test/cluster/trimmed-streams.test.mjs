// A stream whose events are all trimmed stays with its tenant.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startCluster } from '../lib/index.mjs';

let cluster, db, north, south;
before(async () => {
  cluster = await startCluster();
  [db, north, south] = await cluster.connectMany(3);
  await db.query(`CREATE ROLE app;
    CREATE FUNCTION me() RETURNS text STABLE RETURN current_setting('app.tenant');
    CREATE FUNCTION tenant_in(jsonb) RETURNS text IMMUTABLE RETURN $1->>'tenant';
    SELECT journal.define_meta(erased => $$ event.meta - 'actor' $$)`);
  await north.query(`SET ROLE app; SET app.tenant = 'north'`);
  await south.query(`SET ROLE app; SET app.tenant = 'south'`);
});
after(() => cluster.destroy());

const append = (tenant, kind) =>
  tenant.value(
    `SELECT journal.append($1, 'a', me(), jsonb_build_object('tenant', me(), 'text', 'hush'),
                           meta => jsonb_build_object('tenant', me(), 'actor', 'annabel'))`,
    [kind],
  );
const version = (tenant, kind) => tenant.value(`SELECT journal.version($1, 'a')`, [kind]);
const trim = (kind) => db.query(`CALL journal.trim($1, 'infinity')`, [kind]);
const kept = async (kind) =>
  (
    await db.column('SELECT last_row::text FROM journal_private.lives WHERE kind = $1', [kind])
  ).join();

let streams = 0;
async function trimmedUnder(policy) {
  const kind = `log${++streams}`;
  await db.query(`SELECT journal.define_stream('${kind}', any_type => true);
    GRANT SELECT, INSERT ON ${kind}_events TO app;
    ALTER TABLE ${kind}_events ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON ${kind}_events USING (${policy})`);
  await append(north, kind);
  await trim(kind);
  return kind;
}

async function assertHiddenFrom(tenant, kind) {
  assert.equal(await version(tenant, kind), '0');
  assert.deepEqual(await tenant.rows(`SELECT journal.load($1, 'a')`, [kind]), []);
  await assert.rejects(append(tenant, kind), { code: '42501' });
}

for (const policy of [
  `meta->>'tenant' = me()`,
  `coalesce(meta->>'tenant', me()) = me()`,
  `data #>> '{tenant}' = me() AND NOT meta ? 'locked'`,
  `data @> jsonb_build_object('tenant', me()) OR data @> '{"public": true}'`,
  `data['tenant'] = to_jsonb(me())`,
  `EXISTS (SELECT WHERE data->>'tenant' = me())`,
  `type = me() AND cause_seq IS NULL AND id IS NOT NULL`,
  `tenant_in(meta) = me()`,
]) {
  test(`under ${policy}`, async () => {
    const kind = await trimmedUnder(policy);
    for (const last of [1, 2]) {
      assert.doesNotMatch(await kept(kind), policy.includes('tenant_in') ? /hush/ : /hush|annabel/);
      await assertHiddenFrom(south, kind);
      assert.equal(await version(north, kind), `${last}`);
      await assert.rejects(north.query(`SELECT journal.load($1, 'a')`, [kind]), { code: 'JN018' });
      assert.equal(await append(north, kind), `${last + 1}`);
      await trim(kind);
    }
    await db.query(`SELECT journal.purge($1, 'a')`, [kind]);
    assert.equal(await kept(kind), '');
  });
}

test('a policy that reads what was not kept shows the stream to no tenant', async () => {
  const opaque = await trimmedUnder(`coalesce(tenant_in(data), me()) = me()`);
  assert.doesNotMatch(await kept(opaque), /hush/);
  const changed = await trimmedUnder(`meta->>'tenant' = me()`);
  await db.query(
    `ALTER POLICY own ON ${changed}_events USING (coalesce(data->>'tenant', me()) = me())`,
  );
  for (const kind of [opaque, changed]) await assertHiddenFrom(south, kind);
});

test('erasure reaches what was kept, or names it', async () => {
  const forget = (kind) => db.value(`SELECT journal.forget($1, 'a')->'remains'`, [kind]);
  const named = await trimmedUnder(`meta->>'tenant' = me()`);
  assert.deepEqual(await forget(named), [{ what: 'column', name: 'meta.tenant', kind: named }]);
  assert.equal(await version(north, named), '1');

  for (const erase of [
    forget,
    () => db.query(`SELECT journal.forget_meta('{"actor": "annabel"}')`),
  ]) {
    const kind = await trimmedUnder(`coalesce(tenant_in(meta), me()) = me()`);
    assert.match(await kept(kind), /annabel/);
    await erase(kind);
    assert.doesNotMatch(await kept(kind), /annabel/);
    await assertHiddenFrom(south, kind);
  }
});
