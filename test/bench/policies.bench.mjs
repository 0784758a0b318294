// An append under a tenant policy, beside the same append to a table with no row-level security.
//
// The writer is no superuser, and owns no table. Both sides have the same histories and events.
import assert from 'node:assert/strict';
import { interleave, report, scale, scaled, serverTime, withCluster } from '../lib/bench.mjs';

const HISTORIES = scaled(50_000, 1000);
const WRITES = scaled(2000, 1000);
const ROUNDS = { rounds: scale < 1 ? 9 : 41, warmups: 2 };

const TENANT = `current_setting('app.tenant')`;
const POLICIES = {
  open: null,
  setting: (tenant) => `${tenant} = ${TENANT}`,
  subquery: (tenant) => `${tenant} IN (SELECT name FROM tenants WHERE member = current_user)`,
};

const SHAPES = {
  entity: {
    define: (kind) => `
      CREATE TABLE ${kind} (id text PRIMARY KEY, tenant text NOT NULL, total numeric, version integer);
      SELECT journal.define_entity('${kind}', '${kind}');
      SELECT journal.define_event('${kind}', 'Paid',
        on_create => $$ tenant = event.meta->>'tenant', total = 0 $$,
        on_update => $$ total = total + (event.data->>'price')::numeric $$)`,
    table: (kind) => kind,
    tenant: 'tenant',
  },
  stream: {
    define: (kind) => `SELECT journal.define_stream('${kind}', any_type => true)`,
    table: (kind) => `${kind}_events`,
    tenant: `meta->>'tenant'`,
  },
};

const append = (kind, n) =>
  `journal.append('${kind}', 'id-' || (${n}) * 7919::bigint % ${HISTORIES}, 'Paid',
                  '{"price": 19.99}', meta => '{"tenant": "north"}')`;

const settings = { shared_buffers: '1GB', max_wal_size: '8GB', autovacuum: 'off' };
await withCluster({ settings }, async (cluster) => {
  const admin = await cluster.connect();
  await admin.query(`
    CREATE ROLE writer LOGIN;
    CREATE TABLE tenants AS SELECT 'north' AS name, 'writer'::name AS member;
    GRANT SELECT ON tenants TO writer`);
  for (const [shape, { define, table, tenant }] of Object.entries(SHAPES)) {
    for (const [name, policy] of Object.entries(POLICIES)) {
      const kind = `${shape}_${name}`;
      await admin.query(define(kind));
      await admin.query(`GRANT SELECT, INSERT, UPDATE ON ${table(kind)} TO writer`);
      if (policy) {
        await admin.query(`
          ALTER TABLE ${table(kind)} ENABLE ROW LEVEL SECURITY;
          CREATE POLICY own ON ${table(kind)} USING (${policy(tenant)})`);
      }
      await admin.query(
        `SELECT count(${append(kind, 'n')}) FROM generate_series(1, ${HISTORIES}) n`,
      );
    }
  }
  await admin.query('VACUUM ANALYZE');

  const writer = await cluster.connect({ user: 'writer' });
  await writer.query(`SET synchronous_commit = off; SET app.tenant = 'north'`);
  const CALLS = {
    'in one statement': (kind, first, last) =>
      `SELECT count(${append(kind, 'n')}) FROM generate_series(${first}, ${last}) n`,
    'one a transaction': (kind, first, last) =>
      `DO $$ DECLARE version bigint; BEGIN
         FOR n IN ${first}..${last} LOOP version := ${append(kind, 'n')}; COMMIT; END LOOP;
       END $$`,
  };

  for (const shape of Object.keys(SHAPES)) {
    const kinds = Object.keys(POLICIES).map((name) => [name, `${shape}_${name}`]);
    let written = HISTORIES;
    for (const [how, sqlOf] of Object.entries(CALLS)) {
      const contender = (kind) => async (round) => {
        const sql = sqlOf(kind, round * WRITES + 1, (round + 1) * WRITES);
        return (1000 * (await serverTime(writer, () => writer.query(sql)))) / WRITES;
      };
      const costs = await interleave(
        Object.fromEntries(kinds.map(([name, kind]) => [name, contender(kind)])),
        ROUNDS,
      );
      written += (ROUNDS.rounds + ROUNDS.warmups) * WRITES;
      for (const [, kind] of kinds) {
        assert.equal(Number(await admin.value(`SELECT count(*) FROM ${kind}_events`)), written);
      }
      const row = { unit: 'µs', against: 'no policy', baseline: costs.open };
      const work = (policy) => `${shape} append, ${policy}, ${how}`;
      report({ ...row, work: work('tenant policy'), ours: costs.setting, target: 1 / 1.25 });
      report({ ...row, work: work('policy with a subquery'), ours: costs.subquery });
    }
    await writer.query(`SET app.tenant = 'south'`);
    await assert.rejects(writer.query(`SELECT ${append(`${shape}_setting`, 1)}`), {
      code: '42501',
    });
    await writer.query(`SET app.tenant = 'north'`);
  }
});
