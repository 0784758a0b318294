// Runs the exporter against a real server, and the alert rules over what it serves.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { test } from 'node:test';
import { freePort } from '../../test/lib/cluster.mjs';
import {
  eventually,
  readSource,
  root,
  run,
  scratchFolder,
  withCluster,
} from '../../test/lib/index.mjs';

const EXPORTER = '/usr/bin/prometheus-sql-exporter';
const PROMTOOL = '/usr/bin/promtool';
const skip = ![EXPORTER, PROMTOOL].every(fs.existsSync) && 'no exporter, or no promtool';
const CONFIG = readSource('examples/monitoring/sql-exporter.yml');
const ROLE = /^CREATE ROLE journal_monitor .*/m.exec(readSource('docs/operations.md'))[0];

const SHOP = `
  SELECT journal.define_stream('sale', any_type => true), journal.define_stream('quiet', any_type => true);
  CREATE FUNCTION tally(event journal.event) RETURNS void LANGUAGE sql
    AS $$ SELECT 1 / (event.type <> 'Poison')::integer $$;
  SELECT journal.define_projection('totals', '{sale}', 'tally', mode => 'async');
  SELECT journal.define_projection('idle', '{quiet}', 'tally', mode => 'async');
  SELECT journal.define_effect('mail', 'sale', max_attempts => 1), journal.subscribe('search');`;
const sell = (count) => `SELECT journal.append_batch('sale', 'hush',
  (SELECT jsonb_agg('{"type": "Sold", "data": {"to": "hush"}}'::jsonb) FROM generate_series(1, ${count})));`;

/** Runs `body(scrape)` beside the exporter. `scrape()` gives a Map of its series to their values. */
async function withExporter(cluster, body) {
  const file = `${scratchFolder()}/config.yml`;
  const config = CONFIG.replace('localhost:5432/app', `127.0.0.1:${cluster.port}/postgres`);
  fs.writeFileSync(file, config.replace('interval: 15s', 'interval: 100ms'));
  const address = `127.0.0.1:${await freePort()}`;
  const flags = ['-config.file', file, '-web.listen-address', address];
  const exporter = spawn(EXPORTER, flags, { stdio: 'ignore', env: {} });
  const ended = once(exporter, 'close');
  const scrape = async () => {
    const text = await (await fetch(`http://${address}/metrics`)).text();
    return new Map([...text.matchAll(/^(sql_\w+\{.*\}) (\S+)$/gm)].map(([, s, v]) => [s, +v]));
  };
  try {
    await body(scrape);
  } finally {
    exporter.kill();
    await ended;
  }
}

const valueOf = (metrics, pattern) => [...metrics].find(([series]) => pattern.test(series))?.[1];

/** The metrics once every query has run again, which is when two further rounds have begun. */
async function fresh(scrape) {
  const readAt = (metrics) => valueOf(metrics, /col="read_at"/);
  let last = await eventually(scrape);
  for (let rounds = 0; rounds < 3; rounds++) {
    const before = readAt(last);
    await eventually(async () => readAt((last = await scrape())) !== before);
  }
  return last;
}

/** Asserts which alerts fire if every series keeps changing by as much each minute, for two hours. */
async function assertFiring(first, second, expected) {
  const input_series = [...second].map(([series, value]) => {
    const change = value - (first.get(series) ?? value);
    // An age that grows does so with the clock.
    const step = /_seconds"/.test(series) && change > 0 ? 60 : Math.max(change, 0);
    return { series, values: `${value}+${step}x120` };
  });
  const query = {
    expr: 'group by (alertname, kind, effect, projection, subscription) (ALERTS{alertstate="firing"})',
    eval_time: '2h',
    exp_samples: expected.map((alert) => {
      const [name, label = ''] = alert.split(' ');
      return { labels: `{alertname="Journal${name}", ${label}}`, value: 1 };
    }),
  };
  const file = `${scratchFolder()}/test.json`;
  const rule_files = [`${root}/examples/monitoring/alerts.yml`];
  const tests = [{ interval: '1m', input_series, promql_expr_test: [query] }];
  fs.writeFileSync(file, JSON.stringify({ rule_files, tests }));
  await run(PROMTOOL, ['test', 'rules', file]);
}

test('each alert fires for its fault, and none on a sound server', { skip }, () =>
  withCluster({ tcp: true }, async (cluster) => {
    const [db, holder] = await cluster.connectMany(2);
    await db.query(ROLE);
    await withExporter(cluster, async (scrape) => {
      const fired = new Set();
      const check = async (traffic, expected) => {
        const first = await fresh(scrape);
        await traffic();
        await assertFiring(first, await fresh(scrape), expected);
        for (const alert of expected) fired.add(`Journal${alert.split(' ')[0]}`);
      };
      await check(() => {}, []);

      await db.query(SHOP);
      await check(async () => {
        await db.query(sell(3));
        await db.query(`SELECT journal.ack(job_id, attempt) FROM journal.claim('mail')`);
        await eventually(() => db.value(`SELECT journal.wait_for('totals')`));
      }, []);
      const metrics = await scrape();
      assert.equal(valueOf(metrics, /^sql_journal_stats.*col="events".*kind="sale"/), 3);
      assert.equal(valueOf(metrics, /^sql_journal_effects.*col="done".*effect="mail"/), 3);
      assert.doesNotMatch([...metrics.keys()].join(), /hush/);

      await holder.query(`BEGIN; SELECT journal.append('quiet', 'q', 'Held')`);
      await db.query(sell(10_001));
      const refuse = async () => {
        const stale = `SELECT journal.append('sale', 'hush', 'Sold', expected_version => 0)`;
        for (let i = 0; i < 10; i++) await assert.rejects(db.query(stale), { code: 'JN001' });
        await db.query(`SELECT journal.nack(job_id, attempt, 'hush') FROM journal.claim('mail')`);
      };
      await check(refuse, [
        'FeedHeld',
        'ManyConflicts kind="sale"',
        'EffectBehind effect="mail"',
        'EffectFailing effect="mail"',
        'DeadJobs effect="mail"',
        'ProjectionBehind projection="totals"',
      ]);

      await holder.query('ROLLBACK');
      await db.query(`SELECT journal.pause('mail'), journal.append('sale', 'p', 'Poison')`);
      await eventually(() => db.value(`SELECT sum(failures) > 0 FROM journal.projections`));
      await db.query('ALTER DATABASE postgres SET journal.workers = off');
      await eventually(() => db.value(`SELECT worker_pid IS NULL FROM journal.status`));
      const lasting = [
        'WorkerProblem',
        'DeadJobs effect="mail"',
        'EffectPaused effect="mail"',
        'ProjectionFailing projection="totals"',
        'SubscriptionBehind subscription="search"',
      ];
      await check(() => {}, lasting);

      await cluster.stop();
      await eventually(async () => valueOf(await scrape(), /last_scrape_failed/) === 1);
      await assertFiring(new Map(), await scrape(), [...lasting, 'NotWatched']);
      await assertFiring(new Map(), new Map(), ['NotWatched']);

      const alerts = readSource('examples/monitoring/alerts.yml').match(/(?<=alert: )\w+/g);
      assert.deepEqual(alerts.sort(), [...fired, 'JournalNotWatched'].sort());
    });
  }),
);

test('a scrape reads no backlog, whatever the statistics say', () =>
  withCluster({ settings: { 'journal.workers': 'off', autovacuum: 'off' } }, async (cluster) => {
    const db = await cluster.connect();
    await db.query(ROLE + SHOP);
    const monitor = await cluster.connect({ user: 'journal_monitor' });
    const queries = CONFIG.match(/(?<=query: \|\n)( {10}.*\n)+/g);
    assert.equal(queries.length, CONFIG.match(/help:/g).length);
    const buffers = async (query) => {
      // The first run fills the caches of the catalogs.
      await monitor.query(query);
      const [{ Plan, JIT }] = await monitor.value(
        `EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ${query}`,
      );
      assert.equal(JIT, undefined, query);
      return Plan['Shared Hit Blocks'] + Plan['Shared Read Blocks'];
    };

    for (const step of [sell(20_000), 'ANALYZE']) {
      await db.query(step);
      for (const query of queries) {
        const read = await buffers(query);
        assert.ok(read < 100, `${read} buffers for ${query}`);
      }
    }
    assert.ok((await buffers('SELECT lag FROM journal.projections')) > 400);
    assert.ok((await buffers('SELECT backlog FROM journal.effects')) > 400);
  }));
