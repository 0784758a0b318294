// Writes and replay, beside hand-written SQL, Message DB and Emmett.
//
// Every contender starts with the same histories, gets the same 150-byte payload and meta as
// parameters, and runs as a role that is no superuser. After each run its rows are counted.
// The journal, and only the journal, also validates each payload.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import {
  elapsed,
  installPeers,
  interleave,
  report,
  root,
  scale,
  scaled,
  serverTime,
  withCluster,
} from '../lib/bench.mjs';

const CLIENTS = 16;
const HISTORIES = CLIENTS * scaled(100_000 / CLIENTS);
const ROUNDS = scale < 1 ? 3 : 15;

// One kind of stream that all clients share, and one for each client.
const CARTS = ['cart', ...Array.from({ length: CLIENTS }, (_, client) => `cart${client}`)];

const data = {
  sku: '0198c0de-7a11-7b22-8c33-9d44ae55bf66',
  price: 19.99,
  size: 42,
  at: '2025-06-01T12:00:00Z',
  note: 'leave it with the neighbour if nobody is at home',
};
const meta = { actor: 'user-4711', request: 'req-0123456789' };
const schema = {
  type: 'object',
  required: Object.keys(data),
  properties: {
    sku: { type: 'string', format: 'uuid' },
    price: { type: 'number', minimum: 0 },
    size: { type: 'integer' },
    at: { type: 'string', format: 'date-time' },
    note: { type: 'string', maxLength: 200 },
  },
};
const items = (count) => JSON.stringify(Array(count).fill({ type: 'ItemAdded', data }));

async function install(cluster, admin) {
  const peers = await installPeers(
    '@eventide/message-db@1.3.1',
    '@event-driven-io/emmett-postgresql@0.42.0',
  );
  await cluster.tool('/bin/bash', [`${peers.modules}/@eventide/message-db/database/install.sh`], {
    env: { DATABASE_NAME: 'postgres', CREATE_DATABASE: 'off' },
  });
  await admin.query(peers.require('@event-driven-io/emmett-postgresql').schemaSQL.join(';\n'));
  await cluster.psql(fs.readFileSync(`${root}/test/bench/engine/baselines.sql`));

  await admin.query(`
    SELECT journal.define_entity('order', 'journal_orders');
    SELECT journal.define_event('order', 'OrderOpened',
      on_create => $$ total = 0, items = 0, status = 'open' $$);
    SELECT journal.define_stream(kind) FROM unnest('{${CARTS}}'::text[]) AS kind`);
  await admin.query(
    `SELECT journal.define_event(kind, 'ItemAdded', schema => $1) FROM unnest($2::text[]) AS kind`,
    [schema, CARTS],
  );
  await admin.query(
    `SELECT journal.define_event('order', 'ItemAdded', schema => $1,
              require => $$ status = 'open' $$,
              on_update => $$ total = total + (event.data->>'price')::numeric, items = items + 1 $$)`,
    [schema],
  );
  await admin.query(`
    CREATE ROLE writer LOGIN;
    GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA public TO writer;
    REVOKE ALL ON order_events FROM writer;
    GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO writer`);
}

/** Gives each contender the histories order-0, order-1… with one event each. */
async function fill(admin) {
  const each = `FROM generate_series(0, ${HISTORIES - 1}) AS n, concat('order-', n) AS id`;
  const statements = [
    `SELECT count(journal.append('order', id, 'OrderOpened', $1, meta => $2)) ${each}`,
    `SELECT count(journal.append('cart', id, 'ItemAdded', $1, meta => $2)) ${each}`,
    `SELECT count(journal.append('cart' || n % ${CLIENTS}, id, 'ItemAdded', $1, meta => $2)) ${each}`,
    `SELECT count(*) ${each}, emt_append_to_stream(ARRAY[gen_random_uuid()::text], ARRAY[$1::jsonb],
       ARRAY[$2::jsonb], '{1}', '{OrderOpened}', '{E}', id, 'order', 0, 'emt:default')`,
    `INSERT INTO message_store.messages (stream_name, position, type, data, metadata)
     SELECT stream, 0, 'ItemAdded', $1, $2
     ${each}, unnest(ARRAY[id, 'cart' || n % ${CLIENTS} || '-' || n]) AS stream`,
    ...['plpgsql', 'protocol', 'statement', 'insert', 'batch'].map(
      (name) => `INSERT INTO ${name}_events (entity_id, version, type, data, meta)
                 SELECT id, 1, 'OrderOpened', $1, $2 ${each}`,
    ),
  ];
  await admin.query('SET search_path = public, message_store');
  for (const statement of statements) await admin.query(statement, [data, meta]);
  for (const name of ['plpgsql', 'protocol', 'statement', 'emmett']) {
    await admin.query(`INSERT INTO ${name}_orders SELECT id, 0, 0, 'open', 1 ${each}`);
  }
  await admin.query('VACUUM ANALYZE');
  await admin.query('CHECKPOINT');
}

/** Wraps a run, which gives `{figure, written}`, in a check that the tables grew by that much. */
function checked(admin, { events, orders }, run) {
  const sizes = async () => [
    Number(await admin.value(`SELECT count(*) FROM ${events}`)),
    ...(orders ? [Number(await admin.value(`SELECT sum(items) FROM ${orders}`))] : []),
  ];
  return async (round) => {
    const before = await sizes();
    const { figure, written } = await run(round);
    assert.deepEqual(
      await sizes(),
      before.map((size) => size + written),
      `rows of ${events}`,
    );
    return figure;
  };
}

const JOURNAL_ORDERS = { events: 'order_events', orders: 'journal_orders' };
const JOURNAL_CARTS = { events: 'cart_events' };

/** The backend's processor time for a write, called in a loop on the server. */
async function serverTimes(cluster, admin) {
  const writer = await cluster.connect({ user: 'writer' });
  await writer.query('SET synchronous_commit = off');
  const writes = scaled(10_000, 1000);

  for (const [work, perTransaction, target] of [
    ['entity write, server time', 1000, 1.6],
    ['entity write and its commit, server time', 1],
  ]) {
    const contender = (tables, call) =>
      checked(admin, tables, async (round) => {
        const loop = `DO $$
          DECLARE data jsonb := '${JSON.stringify(data)}'; meta jsonb := '${JSON.stringify(meta)}';
                  id text; version bigint;
          BEGIN
            FOR n IN ${round * writes + 1}..${(round + 1) * writes} LOOP
              id := 'order-' || (n * 7919::bigint % ${HISTORIES})::text;
              version := ${call};
              IF n % ${perTransaction} = 0 THEN COMMIT; END IF;
            END LOOP;
          END $$`;
        const milliseconds = await serverTime(writer, () => writer.query(loop));
        return { figure: (1000 * milliseconds) / writes, written: writes };
      });
    const { ours, baseline } = await interleave(
      {
        ours: contender(
          JOURNAL_ORDERS,
          `journal.append('order', id, 'ItemAdded', data, meta => meta)`,
        ),
        baseline: contender(
          { events: 'plpgsql_events', orders: 'plpgsql_orders' },
          'add_item(id, data, meta)',
        ),
      },
      { rounds: ROUNDS, warmups: 1 },
    );
    report({ work, unit: 'µs', ours, against: 'a PL/pgSQL function', baseline, target });
  }
}

const ID = `'order-' || :n`;
const CHANGE = `SET total = total + ${data.price}, items = items + 1, version = version + 1`;
const COLUMNS = '(entity_id, version, type, data, meta)';
// A bare INSERT looks nothing up, so it is handed a version that cannot collide.
const ANY_VERSION = '\\set version random(2, 4000000000000000000)';

// What a library does that keeps a row and its events from the client's side.
const protocol = (ordering) => ({
  events: 'protocol_events',
  orders: 'protocol_orders',
  script: `BEGIN;
    ${ordering}
    SAVEPOINT write;
    SELECT * FROM protocol_orders WHERE id = ${ID} FOR UPDATE;
    SELECT max(version) + 1 AS version FROM protocol_events WHERE entity_id = ${ID} \\gset
    INSERT INTO protocol_events ${COLUMNS} VALUES (${ID}, :version, 'ItemAdded', :data, :meta);
    UPDATE protocol_orders ${CHANGE} WHERE id = ${ID};
    RELEASE write;
    COMMIT`,
});
const EMMETT_APPEND = `emt_append_to_stream(ARRAY[gen_random_uuid()::text], ARRAY[:data::jsonb],
  ARRAY[:meta::jsonb], '{1}', '{ItemAdded}', '{E}', ${ID}, 'order', NULL, :partition)`;
const messageDb = (stream) => ({
  against: 'Message DB',
  events: 'message_store.messages',
  user: 'message_store',
  script: `SELECT write_message(gen_random_uuid()::text, ${stream}, 'ItemAdded', :data, :meta)`,
});

const ENTITY_WRITES = [
  {
    ...JOURNAL_ORDERS,
    script: `SELECT journal.append('order', ${ID}, 'ItemAdded', :data, meta => :meta)`,
  },
  {
    ...protocol('SELECT pg_advisory_xact_lock(1);'),
    against: 'a client-side protocol',
    unlike: 'one lock orders all its writers',
    target: 6,
  },
  { ...protocol(''), against: 'a client-side protocol without that lock' },
  {
    against: 'Emmett with an inline row update',
    target: 2.5,
    events: 'emt_messages',
    orders: 'emmett_orders',
    script: `BEGIN;
      SELECT * FROM ${EMMETT_APPEND};
      UPDATE emmett_orders ${CHANGE} WHERE id = ${ID} AND status = 'open';
      COMMIT`,
  },
  {
    against: 'one bare UPDATE and INSERT',
    target: 0.95,
    events: 'statement_events',
    orders: 'statement_orders',
    script: `WITH changed AS (
        UPDATE statement_orders ${CHANGE} WHERE id = ${ID} AND status = 'open' RETURNING id, version)
      INSERT INTO statement_events ${COLUMNS}
      SELECT id, version, 'ItemAdded', :data, :meta FROM changed`,
  },
];

const STREAM_APPENDS = [
  {
    ...JOURNAL_CARTS,
    script: `SELECT journal.append('cart', ${ID}, 'ItemAdded', :data, meta => :meta)`,
  },
  { ...messageDb(ID), unlike: 'it locks the one category', target: 3 },
  {
    against: 'Emmett, in one statement',
    events: 'emt_messages',
    script: `SELECT * FROM ${EMMETT_APPEND}`,
  },
  {
    against: 'a bare INSERT',
    target: 0.85,
    events: 'insert_events',
    script: `${ANY_VERSION}
      INSERT INTO insert_events ${COLUMNS} VALUES (${ID}, :version, 'ItemAdded', :data, :meta)`,
  },
];

// Message DB's writers take turns within a category, so here each client has one of its own.
const SEPARATE_APPENDS = [
  {
    events: `(${CARTS.slice(1)
      .map((kind) => `SELECT FROM ${kind}_events`)
      .join(' UNION ALL ')}) AS events`,
    script: `SELECT journal.append('cart' || :client_id, ${ID}, 'ItemAdded', :data, meta => :meta)`,
  },
  { ...messageDb(`'cart' || :client_id || '-' || :n`), target: 2 },
];

const batches = (kind, tables) => [
  { ...tables, script: `SELECT journal.append_batch('${kind}', ${ID}, :batch, meta => :meta)` },
  {
    against: 'a bare INSERT … SELECT',
    target: 1,
    events: 'batch_events',
    script: `${ANY_VERSION}
      INSERT INTO batch_events ${COLUMNS}
      SELECT ${ID}, :version::bigint + place, event->>'type', event->'data', :meta
      FROM jsonb_array_elements(:batch) WITH ORDINALITY AS batch (event, place)`,
  },
];

/** Events a second through pgbench. The first contender is the journal. */
async function throughput(cluster, admin, work, contenders, { eventsPerCall = 1, ...load }) {
  // Each client keeps to histories of its own, because Emmett refuses the loser of a race.
  const pick = `\\set n random(0, ${HISTORIES / CLIENTS - 1}) * ${CLIENTS} + :client_id\n`;
  const variables = {
    data: JSON.stringify(data),
    meta: JSON.stringify(meta),
    batch: items(100),
    partition: 'emt:default',
  };
  const args = Object.entries(variables).map(([name, value]) => `--define=${name}=${value}`);
  args.push(`--jobs=${Math.min(2, load.clients)}`);

  const runs = contenders.map(({ script, user = 'writer', ...tables }) =>
    checked(admin, tables, async () => {
      const { tps, transactions } = await cluster.pgbench(pick + script, { user, args, ...load });
      return { figure: tps * eventsPerCall, written: transactions * eventsPerCall };
    }),
  );
  const rates = await interleave({ ...runs }, { rounds: ROUNDS });
  for (const [index, { against, target, unlike }] of contenders.entries()) {
    if (against)
      report({
        work,
        unit: 'events/s',
        ours: rates[0],
        against,
        baseline: rates[index],
        target,
        unlike,
      });
  }
}

async function replay(cluster, admin) {
  const length = 1000 * scaled(100);
  await admin.query(`SELECT journal.append('order', 'long', 'OrderOpened', meta => $1)`, [meta]);
  await admin.query(
    `SELECT journal.append_batch('order', 'long', $1, meta => $2) FROM generate_series(1, $3)`,
    [items(1000), meta, length / 1000],
  );
  await admin.query(`INSERT INTO plpgsql_events ${COLUMNS}
    SELECT entity_id, version, type, data, meta FROM order_events WHERE entity_id = 'long' ORDER BY version`);
  await admin.query('VACUUM ANALYZE order_events, plpgsql_events');

  const reader = await cluster.connect({ user: 'writer' });
  const row = await reader.value(`SELECT to_jsonb(o) FROM journal_orders o WHERE id = 'long'`);
  assert.equal(row.items, length);
  const contender = (call) => () =>
    elapsed(async () => assert.deepEqual(await reader.value(`SELECT ${call}`), row));
  const { ours, baseline } = await interleave(
    {
      ours: contender(`journal.replay('order', 'long')`),
      baseline: contender(`replay_order('long')`),
    },
    { rounds: 21, warmups: 1 },
  );
  const work = `replay of ${length.toLocaleString('en-US')} events`;
  report({ work, unit: 'ms', ours, against: 'a PL/pgSQL loop', baseline, target: 2 });
}

/** Table and indexes, for the same events as the peers hold them. */
async function bytesPerEvent(admin) {
  const size = (table) =>
    admin.value(
      `SELECT (SELECT sum(pg_total_relation_size(oid)) FROM pg_class
                         WHERE oid = $1::regclass OR pg_partition_root(oid) = $1::regclass AND relkind = 'r')::float8
                        / count(*) FROM ${table}`,
      [table],
    );
  const ours = await size('cart_events');
  for (const [against, table] of [
    ['Message DB', 'message_store.messages'],
    ['Emmett', 'emt_messages'],
  ]) {
    report({
      work: 'bytes per event, with indexes',
      unit: 'bytes',
      ours,
      against,
      baseline: await size(table),
    });
  }
}

// No checkpoint or vacuum may start during one contender's turn and spare the others.
const settings = {
  fsync: 'on',
  shared_buffers: '2GB',
  max_wal_size: '16GB',
  checkpoint_timeout: '1h',
  autovacuum: 'off',
};

await withCluster({ settings }, async (cluster) => {
  const admin = await cluster.connect();
  await install(cluster, admin);
  await fill(admin);
  await bytesPerEvent(admin);
  await serverTimes(cluster, admin);

  const durable = { clients: CLIENTS, seconds: scaled(2) };
  await throughput(cluster, admin, 'entity write, 16 durable clients', ENTITY_WRITES, durable);
  await throughput(cluster, admin, 'stream append, 16 durable clients', STREAM_APPENDS, durable);
  await throughput(
    cluster,
    admin,
    'stream append, 16 durable clients, a category each',
    SEPARATE_APPENDS,
    durable,
  );

  const bulk = { clients: 1, transactions: scaled(400, 50), eventsPerCall: 100 };
  await throughput(
    cluster,
    admin,
    '100 stream events a call',
    batches('cart', JOURNAL_CARTS),
    bulk,
  );
  await throughput(
    cluster,
    admin,
    '100 entity events a call',
    batches('order', JOURNAL_ORDERS),
    bulk,
  );

  await replay(cluster, admin);
});
