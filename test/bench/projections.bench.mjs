// An inline projection beside the same body as a row trigger, and how fast an async one catches up.
//
// The body adds each event to one of 1,000 rows. The writer is neither a superuser nor the owner.
import assert from 'node:assert/strict';
import {
  elapsed,
  eventually,
  interleave,
  report,
  scaled,
  serverTime,
  withCluster,
} from '../lib/bench.mjs';

const HISTORIES = scaled(10_000, 1000);
const BACKLOG = scaled(20, 10) * HISTORIES;

const body = (event, sales) => `
  INSERT INTO ${sales} VALUES (${event}.data->>'sku', 1, (${event}.data->'price')::numeric)
  ON CONFLICT (sku) DO UPDATE SET items = ${sales}.items + 1, total = ${sales}.total + excluded.total;`;
const payload = `jsonb_build_object('sku', 'sku-' || n % 1000, 'price', 19.99, 'note', repeat('x', 100))`;

const setup = (kind) => `
  CREATE TABLE ${kind}_orders (id text PRIMARY KEY, items integer NOT NULL DEFAULT 0, version integer);
  CREATE TABLE ${kind}_sales (sku text PRIMARY KEY, items bigint NOT NULL, total numeric NOT NULL);
  SELECT journal.define_entity('${kind}', '${kind}_orders'),
         journal.define_event('${kind}', 'ItemAdded', on_create => '', on_update => 'items = items + 1');
  GRANT ALL ON ${kind}_orders, ${kind}_sales TO writer;
  CREATE FUNCTION ${kind}_handler(event journal.event) RETURNS void LANGUAGE plpgsql
  AS $$ BEGIN ${body('event', `${kind}_sales`)} END $$;`;

async function assertCounted(admin, kind) {
  assert.equal(
    await admin.value(`SELECT sum(items) FROM ${kind}_sales`),
    await admin.value(`SELECT count(*) FROM ${kind}_events`),
  );
}

async function inline(cluster, admin) {
  await admin.query(`${setup('projected')} ${setup('triggered')} ${setup('defined')}
    SELECT journal.define_projection('inline', '{projected}', 'projected_handler');
    CREATE FUNCTION on_event() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN ${body('NEW', 'triggered_sales')} RETURN NULL; END $$;
    CREATE TRIGGER sales AFTER INSERT ON triggered_events FOR EACH ROW EXECUTE FUNCTION on_event();
    CREATE FUNCTION as_owner() RETURNS trigger LANGUAGE plpgsql
    SECURITY DEFINER SET search_path = public, pg_temp
    AS $$ BEGIN ${body('NEW', 'defined_sales')} RETURN NULL; END $$;
    CREATE TRIGGER sales AFTER INSERT ON defined_events FOR EACH ROW EXECUTE FUNCTION as_owner()`);
  const writer = await cluster.connect({ user: 'writer' });
  await writer.query('SET synchronous_commit = off');

  const contender = (kind) => async () => {
    await admin.query(`VACUUM ${kind}_orders, ${kind}_sales`);
    const loop = `DO $$ DECLARE version bigint; BEGIN
      FOR n IN 1..${HISTORIES} LOOP
        version := journal.append('${kind}', n, 'ItemAdded', ${payload});
        COMMIT;
      END LOOP;
    END $$`;
    return (1000 * (await serverTime(writer, () => writer.query(loop)))) / HISTORIES;
  };
  const kinds = ['projected', 'triggered', 'defined'];
  const { projected, triggered, defined } = await interleave(
    Object.fromEntries(kinds.map((kind) => [kind, contender(kind)])),
    { rounds: 15, warmups: 2 },
  );
  for (const kind of kinds) await assertCounted(admin, kind);
  const row = { work: 'entity write with an inline projection', unit: 'µs', ours: projected };
  report({
    ...row,
    against: 'the same body as a row trigger',
    unlike: 'it runs as the writer',
    baseline: triggered,
    target: 1,
  });
  report({ ...row, against: 'the same body as a SECURITY DEFINER trigger', baseline: defined });
}

async function behind(cluster, admin) {
  await admin.query(`${setup('followed')} ${setup('single')}
    CREATE FUNCTION nothing(journal.event) RETURNS void LANGUAGE plpgsql AS 'BEGIN END';
    SELECT count(journal.append('followed', n % ${HISTORIES}, 'ItemAdded', ${payload}))
    FROM generate_series(1, ${BACKLOG}) n`);
  await admin.query('VACUUM ANALYZE');
  await admin.query('CHECKPOINT');

  const catchUp = async (handler) => {
    await admin.query('TRUNCATE followed_sales');
    const milliseconds = await elapsed(async () => {
      await admin.query(
        `SELECT journal.define_projection('async', '{followed}', $1, mode => 'async')`,
        [handler],
      );
      // In short waits: the snapshot of a long one would keep every old version of the read model.
      const hasCaughtUp = () => admin.value(`SELECT journal.wait_for('async', '50ms')`);
      await eventually(hasCaughtUp, { timeout: 300_000 });
    });
    await admin.query(`SELECT journal.drop_projection('async')`);
    return (1000 * BACKLOG) / milliseconds;
  };
  const write = `\\set n random(1, ${HISTORIES})
    SELECT journal.append('single', n, 'ItemAdded', ${payload}) FROM CAST(:n AS integer) AS n`;
  const rates = await interleave(
    {
      upsert: async () => {
        const rate = await catchUp('followed_handler');
        await assertCounted(admin, 'followed');
        return rate;
      },
      empty: () => catchUp('nothing'),
      single: async () =>
        (await cluster.pgbench(write, { transactions: HISTORIES, user: 'writer' })).tps,
    },
    { rounds: 3 },
  );
  report({
    work: 'async projection catching up, an upsert each',
    unit: 'events/s',
    ours: rates.upsert,
    against: 'one client’s durable writes',
    baseline: rates.single,
    target: 5,
  });
  report({
    work: 'async projection catching up, empty handler',
    unit: 'events/s',
    ours: rates.empty,
  });
}

await withCluster({ settings: { fsync: 'on' } }, async (cluster) => {
  const admin = await cluster.connect();
  await admin.query('CREATE ROLE writer LOGIN');
  await inline(cluster, admin);
  await behind(cluster, admin);
});
