// What tracking adds to plain writes, beside an audit trigger and the extension periods.
//
// The audit trigger stores the old and the new row as jsonb, and has the one index that finding a
// row's history needs. Each measurement gets new tables. A cost is the backend's processor time, less
// that of the same statement on an untracked table.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import {
  interleave,
  peakMemory,
  report,
  root,
  run,
  scale,
  scaled,
  scratchFolder,
  serverTime,
  withCluster,
} from '../lib/bench.mjs';

const ROWS = scaled(100_000);
const ROUNDS = { rounds: 5 };

const NARROW = {
  columns: `customer integer, status text, total numeric(12, 2), currency text, due date,
            created_at timestamptz, is_sent boolean, reference uuid, note text`,
  values: `n % 1000, 'open', n % 9999 / 4.0, 'EUR', date '2030-01-01' + n % 365, now(), false,
           md5(n::text)::uuid, 'Delivery to the side door, order ' || n`,
};
const extra = Array.from({ length: 90 }, (_, i) => i);
const WIDE = {
  columns: `${NARROW.columns}, ${extra.map((i) => `c${i} ${i % 2 ? 'integer' : 'text'}`)}`,
  values: `${NARROW.values}, ${extra.map((i) => (i % 2 ? `n + ${i}` : `'value ${i}'`))}`,
};
const LARGE = {
  columns: `${NARROW.columns}, document text`,
  values: `${NARROW.values}, (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 32768) i)`,
};
const rowsOf = (shape, count) => `SELECT n, ${shape.values} FROM generate_series(1, ${count}) n`;

const CONTENDERS = {
  plain: {},
  ours: {
    history: 'work.invoices_events',
    setup: `SELECT journal.track('work.invoices', events_schema => 'work')`,
  },
  audit: {
    history: 'work.audit',
    setup: `
      CREATE TABLE work.audit (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, row_id bigint NOT NULL,
        operation text NOT NULL, at timestamptz NOT NULL, role text NOT NULL, old jsonb, new jsonb);
      CREATE INDEX ON work.audit (row_id, id);
      CREATE FUNCTION work.audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO work.audit (row_id, operation, at, role, old, new)
        VALUES (coalesce(NEW.id, OLD.id), TG_OP, now(), session_user, to_jsonb(OLD), to_jsonb(NEW));
        RETURN NULL;
      END $$;
      CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON work.invoices
      FOR EACH ROW EXECUTE FUNCTION work.audit()`,
  },
  periods: {
    history: 'work.invoices_history',
    setup: `CREATE EXTENSION periods CASCADE;
            SELECT periods.add_system_time_period('work.invoices');
            SELECT periods.add_system_versioning('work.invoices')`,
  },
};

await run(`${root}/scripts/need`, ['periods'], { stdio: 'inherit' });

const settings = { fsync: 'on', shared_buffers: '512MB', max_wal_size: '8GB', autovacuum: 'off' };
await withCluster({ settings }, async (cluster) => {
  const admin = await cluster.connect();
  const hasPeriods = await admin.value(
    `SELECT count(*) = 1 FROM pg_available_extensions WHERE name = 'periods'`,
  );

  /** Gives `body` a session in a new database, where the contender watches `count` rows. */
  async function withTable(name, shape, count, body) {
    const session = await cluster.createDatabase('trial');
    await session.query(`
      CREATE SCHEMA work;
      CREATE TABLE work.invoices (id bigint PRIMARY KEY, ${shape.columns});
      INSERT INTO work.invoices ${rowsOf(shape, count)}`);
    await session.query(CONTENDERS[name].setup ?? '');
    await session.query('VACUUM');
    const result = await body(session);
    await session.end();
    await admin.query('DROP DATABASE trial WITH (FORCE)');
    return result;
  }
  const each = (names, measure) =>
    interleave(Object.fromEntries(names.map((name) => [name, () => measure(name)])), ROUNDS);

  const stored = (session, { history }) =>
    history &&
    session.row(`SELECT count(*), pg_total_relation_size('${history}') AS bytes FROM ${history}`);

  /** Reports the cost added to each row, and gives the bytes that each contender stored for one. */
  async function compare(work, statement, options) {
    const { shape = NARROW, rows = ROWS, startsEmpty = false, targets = {} } = options;
    const peers = ['audit', ...(targets.periods && hasPeriods ? ['periods'] : [])];
    const bytes = {};
    const times = await each(['plain', 'ours', ...peers], (name) =>
      withTable(name, shape, startsEmpty ? 0 : rows, async (session) => {
        const before = await stored(session, CONTENDERS[name]);
        const time = await serverTime(session, async () =>
          assert.equal((await session.query(statement)).rowCount, rows),
        );
        const after = await stored(session, CONTENDERS[name]);
        if (after) {
          assert.equal(after.count - before.count, rows);
          bytes[name] = (after.bytes - before.bytes) / rows;
        }
        return time;
      }),
    );
    const added = (name) =>
      times[name].map((time, round) => ((time - times.plain[round]) * 1000) / rows);
    for (const peer of peers) {
      report({
        work,
        unit: 'µs added a row',
        ours: added('ours'),
        against: peer === 'audit' ? 'an audit trigger' : peer,
        baseline: added(peer),
        target: targets[peer],
      });
    }
    return bytes;
  }

  const count = ROWS.toLocaleString('en');
  const UPDATE = `UPDATE work.invoices SET status = 'paid'`;
  const bytes = await compare(`UPDATE of ${count} rows`, UPDATE, {
    targets: { audit: 2, periods: 6 },
  });
  report({
    work: 'a change of one column in ten, with indexes',
    unit: 'bytes',
    ours: bytes.ours,
    against: 'an audit trigger',
    baseline: bytes.audit,
    target: 3,
  });

  const INSERT = `INSERT INTO work.invoices ${rowsOf(NARROW, ROWS)}`;
  await compare(`INSERT of ${count} rows`, INSERT, { startsEmpty: true });
  const file = `${scratchFolder()}/invoices.tsv`;
  fs.writeFileSync(file, `${await cluster.psql(`COPY (${rowsOf(NARROW, ROWS)}) TO STDOUT`)}\n`);
  await compare(`COPY of ${count} rows`, `COPY work.invoices FROM '${file}'`, {
    startsEmpty: true,
  });
  await compare(`DELETE of ${count} rows`, 'DELETE FROM work.invoices', {});
  await compare('UPDATE of one column in 100', UPDATE, { shape: WIDE, rows: scaled(10_000, 500) });
  const beside = { shape: LARGE, rows: 20 };
  await compare('UPDATE beside a value of 1 MB', UPDATE, beside);

  const script = `\\set id random(1, ${ROWS})
                  UPDATE work.invoices SET total = total + 1 WHERE id = :id;`;
  const load = { clients: 16, seconds: Math.max(1, 2 * scale), database: 'trial' };
  const rates = await each(['plain', 'ours', 'audit'], (name) =>
    withTable(name, NARROW, ROWS, async () => (await cluster.pgbench(script, load)).tps),
  );
  const row = { work: 'single updates, 16 durable clients', unit: 'updates/s', ours: rates.ours };
  report({ ...row, against: 'the untracked table', baseline: rates.plain, target: 0.75 });
  report({ ...row, against: 'an audit trigger', baseline: rates.audit });

  // Any AFTER trigger has PostgreSQL queue an entry for each row, even one that does nothing.
  const many = scaled(10_000_000);
  const growth = (name, setup) =>
    withTable(name, { columns: 'n integer', values: 'n' }, 0, async (session) => {
      await session.query(setup);
      return peakMemory(session, () =>
        session.query(`INSERT INTO work.invoices SELECT generate_series(1, ${many})`),
      );
    });
  report({
    work: `memory of an INSERT of ${many.toLocaleString('en')} rows`,
    unit: 'MB',
    ours: await growth('ours', ''),
    against: 'an empty AFTER trigger',
    baseline: await growth(
      'plain',
      `CREATE FUNCTION idle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
       CREATE TRIGGER idle AFTER INSERT ON work.invoices FOR EACH ROW EXECUTE FUNCTION idle()`,
    ),
  });
});
