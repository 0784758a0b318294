// The archive: its size, and what reading and writing cost beside the same events live.
import fs from 'node:fs';
import { gunzipSync } from 'node:zlib';
import {
  interleave,
  peakMemory,
  report,
  root,
  scaled,
  serverTime,
  testData,
  withCluster,
} from '../lib/bench.mjs';

const log = testData('road_traffic_fines.csv.gz');
const settings = { shared_buffers: '1GB', max_wal_size: '8GB', autovacuum: 'off' };

async function reportSize(db, kind, work, target) {
  const perEvent = (side) =>
    db.value(`SELECT ${side}_bytes::float8 / ${side}_events FROM journal.storage WHERE kind = $1`, [
      kind,
    ]);
  const baseline = await perEvent('live');
  await db.query(`CALL journal.archive($1, 'infinity')`, [kind]);
  report({
    work,
    unit: 'bytes',
    ours: await perEvent('archived'),
    against: 'live',
    baseline,
    target,
  });
}

async function fines(cluster) {
  const db = await cluster.connect();
  await cluster.tool('psql', ['-Xq', '-f', `${root}/examples/fines/schema.sql`]);
  const [header, ...lines] = gunzipSync(fs.readFileSync(log.path)).toString().trimEnd().split('\n');
  await db.query(`CREATE UNLOGGED TABLE log (${header.split(',').map((name) => `${name} text`)})`);
  await cluster.tool('psql', ['-Xqc', 'COPY log FROM STDIN (FORMAT csv)'], {
    input: lines.slice(0, scaled(lines.length)).join('\n'),
  });
  await db.query(`
    CREATE VIEW source AS
    SELECT row_number() OVER (ORDER BY date, case_id, position::int) AS position, 'fine' AS kind,
           case_id AS entity_id, activity AS type, date::timestamp AT TIME ZONE 'UTC' AS recorded_at,
           jsonb_strip_nulls(jsonb_build_object('date', date, 'amount', amount::numeric, 'expense', expense::numeric,
             'payment_amount', payment_amount::numeric, 'article', article::int)) AS data
    FROM log AS log (case_id, position, activity, date, resource, amount, expense, payment_amount, total, article);
    SELECT journal.import('source')`);
  await reportSize(db, 'fine', 'the fines log, an archived event', 7);
}

const define = (kind) => `
  CREATE TABLE ${kind} (id uuid PRIMARY KEY, balance numeric NOT NULL DEFAULT 0, version bigint);
  SELECT journal.define_entity('${kind}', '${kind}');
  SELECT journal.define_event('${kind}', 'Booked', on_create => $$ balance = (event.data->>'amount')::numeric $$,
    on_update => $$ balance = balance + (event.data->>'amount')::numeric $$)`;
const payload = `jsonb_build_object('amount', i % 1000 * 0.01, 'currency', 'EUR',
  'reference', md5(i::text)::uuid, 'note', repeat('n', 50))`;
const idOf = (number) => `md5((${number})::text)::uuid`;
const batches = (kind, id, calls) => `
  WITH batch AS MATERIALIZED (
    SELECT jsonb_agg(jsonb_build_object('type', 'Booked', 'data', ${payload})) AS events FROM generate_series(1, 100) i)
  SELECT count(journal.append_batch('${kind}', ${id}, events)) FROM batch, generate_series(1, ${calls}) n`;

async function pages(db, query) {
  const [{ Plan }] = await db.value(`EXPLAIN (ANALYZE, BUFFERS, FORMAT json) ${query}`);
  return Plan['Shared Hit Blocks'] + Plan['Shared Read Blocks'];
}

// Each history has ten events, which lie far apart.
async function reads(cluster) {
  const db = await cluster.connect();
  const histories = scaled(30_000, 1000);
  for (const kind of ['live', 'old']) {
    await db.query(`${define(kind)};
      SELECT count(journal.append('${kind}', ${idOf(`i % ${histories}`)}, 'Booked', ${payload}))
      FROM generate_series(1, ${histories * 10}) i`);
  }
  await reportSize(db, 'old', 'a 150-byte payload with uuid ids, archived');
  await db.query('VACUUM ANALYZE');

  const compare = async (work, query, target, count = 1) => {
    const run = (kind) => async () => {
      await db.query('BEGIN');
      const time = await serverTime(db, () => db.query(query(kind)));
      await db.query('ROLLBACK');
      return (time * 1000) / count;
    };
    const { old, live } = await interleave(
      { old: run('old'), live: run('live') },
      { rounds: 5, warmups: 1 },
    );
    report({
      work: `${work}, archived`,
      unit: 'µs',
      ours: old,
      against: 'live',
      baseline: live,
      target,
    });
  };
  for (const [work, query] of Object.entries({
    verify_all: (kind) => `SELECT count(*) FROM journal.verify_all('${kind}')`,
    as_of: (kind) => `SELECT count(*) FROM journal.as_of(NULL::${kind}, now())`,
    'the feed': (kind) =>
      `SELECT count(data) FROM (SELECT * FROM journal.events WHERE kind = '${kind}' ORDER BY seq) e`,
  })) {
    await compare(`${work}, an event`, query, 1, histories * 10);
    const [ours, baseline] = [await pages(db, query('old')), await pages(db, query('live'))];
    report({
      work: `${work}, archived`,
      unit: 'pages',
      ours,
      against: 'live',
      baseline,
      target: 5,
    });
  }
  const each = `FROM generate_series(0, ${histories - 1}) i`;
  await compare(
    'load of ten events far apart',
    (kind) => `SELECT count(*) ${each}, journal.load('${kind}', ${idOf('i')})`,
    1 / 3,
    histories,
  );
  await compare(
    'append after a head',
    (kind) => `SELECT count(journal.append('${kind}', ${idOf('i')}, 'Booked', ${payload})) ${each}`,
    1 / 1.25,
    histories,
  );
}

async function longHistory(cluster) {
  const db = await cluster.connect();
  await db.query(`${define('long')}; ${batches('long', idOf(0), scaled(1000))};
    CREATE TABLE plain AS TABLE long_events; CREATE INDEX ON plain (entity_id, version); ANALYZE plain;
    CREATE FUNCTION fold(wanted text) RETURNS numeric LANGUAGE plpgsql AS $$
    DECLARE balance numeric := 0; e record;
    BEGIN
      FOR e IN SELECT type, data FROM plain WHERE entity_id = wanted ORDER BY version LOOP
        IF e.type = 'Booked' THEN balance := balance + (e.data->>'amount')::numeric; END IF;
      END LOOP;
      RETURN balance;
    END $$`);
  await db.query(`CALL journal.archive('long', 'infinity')`);
  const timed = (query) => () => serverTime(db, () => db.query(query));
  const { ours, baseline } = await interleave(
    {
      ours: timed(`SELECT journal.replay('long', ${idOf(0)})`),
      baseline: timed(`SELECT fold(${idOf(0)}::text)`),
    },
    { rounds: 15, warmups: 1 },
  );
  report({
    work: 'replay of a long archived history',
    unit: 'ms',
    ours,
    against: 'a PL/pgSQL loop',
    baseline,
    target: 3,
  });
}

async function archiving(cluster) {
  const calls = scaled(10_000);
  const rate = async (session, query) =>
    (calls * 100_000) / (await serverTime(session, () => session.query(query)));
  const [ours, baseline, memory] = [[], [], []];
  for (const kind of ['first', 'second', 'third']) {
    const [writer, archiver] = await cluster.connectMany(2);
    await writer.query(define(kind));
    baseline.push(await rate(writer, batches(kind, idOf('n'), calls)));
    const archive = async () =>
      ours.push(await rate(archiver, `CALL journal.archive('${kind}', 'infinity')`));
    memory.push(await peakMemory(archiver, archive));
  }
  const work = `archiving ${(calls * 100).toLocaleString('en')} events`;
  report({
    work,
    unit: 'events/s',
    ours,
    against: 'writing them, 100 a call',
    baseline,
    target: 1,
  });
  report({ work: `${work}: memory`, unit: 'MB', ours: memory });
}

for (const part of [...(log.skip ? [] : [fines]), reads, longHistory, archiving]) {
  await withCluster({ settings }, part);
}
