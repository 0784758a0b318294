// The tools for the past on the real log of fines, imported with its own dates.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { gunzipSync } from 'node:zlib';
import { root, seededRandom, testData, withCluster } from '../lib/index.mjs';

const log = testData('road_traffic_fines.csv.gz');

async function importLog(cluster) {
  await cluster.tool('psql', ['-Xq', '-f', `${root}/examples/fines/schema.sql`]);
  await cluster.sql(`CREATE UNLOGGED TABLE log (
    case_id text, position integer, activity text, date date, resource text, amount numeric,
    expense numeric, payment_amount numeric, total text, article integer, points text,
    vehicle_class text, dismissal text, notification_type text, last_sent text, matricola text)`);
  await cluster.tool('psql', ['-Xqc', 'COPY log FROM STDIN (FORMAT csv, HEADER)'], {
    input: gunzipSync(fs.readFileSync(log.path)),
  });
  await cluster.sql(`
    CREATE VIEW source AS
    SELECT row_number() OVER (ORDER BY date, case_id, position) AS position, 'fine' AS kind,
           case_id AS entity_id, position AS version, activity AS type, date AT TIME ZONE 'UTC' AS recorded_at,
           jsonb_strip_nulls(jsonb_build_object('date', date, 'amount', amount, 'expense', expense,
             'payment_amount', payment_amount, 'article', article)) AS data
    FROM (SELECT case_id, position, activity, date::timestamp, amount, expense, payment_amount, article FROM log) log;
    SELECT journal.import('source')`);
}

// The same rows from the file alone, with no reducer.
const computed = `
  SELECT case_id, min(date),
         (array_agg(amount ORDER BY position DESC) FILTER (WHERE activity IN ('Create Fine', 'Add penalty')))[1],
         coalesce(sum(expense) FILTER (WHERE activity = 'Send Fine'), 0),
         coalesce(sum(payment_amount) FILTER (WHERE activity = 'Payment'), 0),
         count(*) FILTER (WHERE activity = 'Payment'),
         (array_agg(activity ORDER BY position DESC))[1], count(*)
  FROM log WHERE date <= $1 GROUP BY case_id`;

const row = 'id = ANY ($1)';
const event = (version) => `entity_id = ANY ($1) AND version = ${version}`;
const damages = [
  { problem: 'WRONG_VALUE', mended: true, sql: `UPDATE fines SET paid = paid + 0.01 WHERE ${row}` },
  { problem: 'WRONG_VERSION', mended: true, sql: `UPDATE fines SET version = 1 WHERE ${row}` },
  { problem: 'MISSING_ROW', mended: true, sql: `DELETE FROM fines WHERE ${row}` },
  {
    problem: 'ROW_OVER_DELETE',
    mended: true,
    sql: `UPDATE fine_events e SET type = 'Voided' FROM fines f
          WHERE f.${row} AND (entity_id, e.version) = (f.id, f.version)`,
  },
  { problem: 'HISTORY_GAP', sql: `UPDATE fines SET version = version + 1 WHERE ${row}` },
  { problem: 'HISTORY_GAP', sql: `DELETE FROM fine_events WHERE ${event(2)}` },
  { problem: 'NO_HISTORY', sql: `DELETE FROM fine_events WHERE ${event(1)}` },
  { problem: 'NO_HISTORY', sql: `DELETE FROM fine_events WHERE entity_id = ANY ($1)` },
  { problem: 'REPLAY_FAILED', sql: `UPDATE fine_events SET type = 'Lost' WHERE ${event(2)}` },
  {
    problem: 'REPLAY_FAILED',
    sql: `UPDATE fine_events SET data = data || '{"amount": "much"}' WHERE ${event(1)}`,
  },
  {
    problem: 'INVALID_DATA',
    sql: `UPDATE fine_events SET data = data - 'article' WHERE ${event(1)}`,
  },
];

test('the real log: time travel, and 1,000 damages', { skip: log.skip }, () =>
  withCluster({}, async (cluster) => {
    await importLog(cluster);
    const session = await cluster.connect();
    for (const date of ['2001-06-30', '2004-02-29', '2009-12-31']) {
      const { rows, differing } = await session.row(
        `SELECT count(*)::integer AS rows, count(*) FILTER (WHERE
                  (a.id, issued_on, amount, expenses, paid, payments, last_activity, version)
                  IS DISTINCT FROM (b.id, c1, c2, c3, c4, c5, c6, c7))::integer AS differing
         FROM journal.as_of(NULL::fines, $1::date::timestamp AT TIME ZONE 'UTC') a
         FULL JOIN (${computed}) b (id, c1, c2, c3, c4, c5, c6, c7) ON a.id = b.id`,
        [date],
      );
      assert.ok(rows > 5000 && rows < 121537);
      assert.equal(differing, 0);
    }

    await session.query(`
      SELECT journal.define_event(kind, type, '{"required": ["article"]}', on_create, replace => true)
      FROM journal.event_types WHERE type = 'Create Fine';
      SELECT journal.define_event('fine', 'Voided', delete_when => 'true');
      SET journal.allow_direct_writes = on`);
    const random = seededRandom();
    const cases = await session.column('SELECT id FROM fines WHERE version >= 3 ORDER BY id');
    const victims = random
      .shuffled(cases)
      .slice(0, 1000)
      .map((id) => ({ id, damage: random.pick(damages) }));
    for (const damage of damages) {
      const ids = victims.filter((victim) => victim.damage === damage).map(({ id }) => id);
      assert.ok(ids.length > 0);
      await session.query(damage.sql, [ids]);
    }
    await session.query('RESET journal.allow_direct_writes');

    const found = async () =>
      (
        await session.column(`SELECT entity_id || ' ' || problem FROM journal.verify_all('fine')`)
      ).sort();
    const listed = (some) => some.map(({ id, damage }) => `${id} ${damage.problem}`).sort();
    assert.deepEqual(await found(), listed(victims));

    const lasting = victims.filter(({ damage }) => !damage.mended);
    const report = await session.row(`CALL journal.repair_all('fine')`);
    assert.deepEqual(
      [+report.repaired, +report.unrepaired],
      [1000 - lasting.length, lasting.length],
    );
    assert.deepEqual(await found(), listed(lasting));
  }),
);
