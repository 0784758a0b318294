// Every public function and view, at two sizes, from 1 and 16 clients of pgbench and from Node.js. It
// has no targets: it is there to show a call that is slow, that slows down with size, or that does not share the machine.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { elapsed, reportSurvey, root, scaled, seededRandom, withCluster } from '../lib/bench.mjs';

const SIZES = [scaled(10_000, 500), scaled(100_000, 5000)];
const CLIENTS = [1, 16];
const MILLISECONDS_EACH = 120;

const ID = '(:n::integer)';
const ADD = `'Added', '{"price": 19.99}'`;
const EVENTS = `'[{"type": "Added", "data": {"price": 1}}, {"type": "Added", "data": {"price": 2}}]'`;
const KIND = `'k' || (1 + :n % 49)`;
const select = (...calls) => calls.map((call) => `SELECT * FROM journal.${call};`).join('\n');
const undone = (...calls) => `BEGIN;\n${select(...calls)}\nROLLBACK;`;
const TAG = `'customer:' || ${ID}`;
const TAGGED = `jsonb_build_array(jsonb_build_object('tags', ARRAY[${TAG}]))`;
const page = (filter) => select(`events WHERE ${filter} seq > :n ORDER BY seq LIMIT 100`);
const answer = (call) => `BEGIN; SELECT journal.${call} FROM journal.claim('outside', 1); COMMIT;`;

const asApplication = {
  append: select(`append('plain', ${ID}, ${ADD})`),
  'append, one hot entity': select(`append('plain', 1, ${ADD})`),
  'append, under a policy': select(`append('policed', ${ID}, ${ADD})`),
  'append, 8 partitions': select(`append('parted', ${ID}, ${ADD})`),
  'append, 50 kinds': select(`append(${KIND}, 1 + :n / 51, ${ADD})`),
  'append, a stream': select(`append('stream', ${ID}, ${ADD})`),
  'append, a new history': select(`append('plain', gen_random_uuid(), 'Opened')`),
  'append, with a key': select(
    `append('plain', ${ID}, ${ADD}, idempotency_key => gen_random_uuid()::text)`,
  ),
  'append, with a job': select(`append('mail', ${ID}, ${ADD})`),
  create: select(`create('stream', 'Opened')`),
  'append, with a tag': select(
    `append('tagged', ${ID}, 'Added', jsonb_build_object('customer', ${ID}))`,
  ),
  append_if: select(
    `append_if('tagged', ${ID}, jsonb_build_array(jsonb_build_object('type', 'Added', 'data',
       jsonb_build_object('customer', ${ID}))), ${TAGGED}, 1e15::bigint)`,
  ),
  'UPDATE of a tracked row': `UPDATE tracked SET total = total + 1 WHERE id = ${ID}`,
  'append_batch of 2': select(`append_batch('plain', ${ID}, ${EVENTS})`),
  'write of 2': select(`write('plain', ${ID}, ${EVENTS})`),
  run: select(`run('add', jsonb_build_object('id', ${ID}))`),
  lock: select(`lock('plain', ${ID})`),
  'lock_all of 2': select(`lock_all('plain', ARRAY[${ID}, ${ID} + 1]::text[])`),
  lock_tags: select(`lock_tags(ARRAY[${TAG}])`),
  'bind, meta, replaying': `SELECT journal.bind('{"actor": "a"}'), journal.meta(), journal.replaying()`,
  'bind with a cause': select(`bind('{}', ${ID})`),
  'reject, caught': `SELECT refused() -- journal.reject`,
  recall: select(`recall('plain', ${ID}, 'key')`),
  'validate, partition_of': `SELECT journal.validate('{"required": ["a"]}', jsonb_build_object('a', ${ID})), journal.partition_of('a', 4)`,
  version: select(`version('plain', ${ID})`),
  load: select(`load('plain', 1 + ${ID})`),
  'load, under a policy': select(`load('policed', ${ID})`),
  'load, archived': select(`load('old', ${ID})`),
  'load, tracked': select(`load('tracked', ${ID})`),
  'query by a tag': select(`query(${TAGGED})`),
  save_snapshot: select(`save_snapshot('stream', ${ID}, 1, '{"total": 2}')`),
  load_snapshot: select(`load_snapshot('stream', ${ID})`),
  replay: select(`replay('plain', 1 + ${ID})`),
  history: select(`history('plain', 1 + ${ID})`),
  verify: select(`verify('plain', 1 + ${ID})`),
  'verify, 8 partitions': select(`verify('parted', ${ID})`),
  'events, 100 of one kind': page(`kind = 'plain' AND`),
  'events, 100 under a policy': page(`kind = 'policed' AND`),
  'events, 100 of 61 kinds': page(''),
  'events, one history': select(`events WHERE kind = 'plain' AND entity_id = (1 + ${ID})::text`),
  'events, 100 archived': page(`kind = 'old' AND`),
  wait: select(`wait(${ID})`),
  horizon: select('horizon()'),
  'poll of 100, one kind': select(`poll('one', :client_id)`),
  'poll of 100, 61 kinds': select(`poll('all', :client_id)`),
  checkpoint: select(`checkpoint('all', 1, :client_id)`),
  'subscribe, unsubscribe': select(
    `subscribe('s' || :client_id)`,
    `unsubscribe('s' || :client_id)`,
  ),
  wait_for: select(`wait_for('behind')`),
  'claim, extend, ack': answer('extend(job_id, attempt), journal.ack(job_id, attempt)'),
  'append of 10, claim, ack_all': `SELECT journal.append('bulk', ${ID}, 'Sent') FROM generate_series(1, 10);
    SELECT journal.ack_all(array_agg(job_id), array_agg(attempt)) FROM journal.claim('bulk', 10)`,
  'claim, nack': answer(`nack(job_id, attempt, 'failed')`),
};

const asOwner = {
  'claim, retry, discard': answer('retry(job_id), journal.discard(job_id)'),
  'pause, resume': undone(`pause('handled')`, `resume('handled')`),
  repair: select(`repair('plain', 1 + ${ID})`),
  adopt: undone(`adopt('k50', 'old' || :client_id, 'Opened', '{}')`),
  forget: undone(`forget('plain', 1 + ${ID})`),
  'forget, archived': undone(`forget('old', ${ID})`),
  forget_tag: undone(`forget_tag(${TAG})`),
  purge: undone(`purge('plain', 1 + ${ID})`),
  'purge, archived': undone(`purge('old', ${ID})`),
  'import of 100': undone(`import('source')`),
  'drain, idle': 'CALL journal.drain()',
  'status, progress, errors': select('status', 'progress', 'errors'),
  subscriptions: select('subscriptions'),
  'the views of definitions': select(
    ...[
      'kinds',
      'event_types',
      'upcasts',
      'meta_definition',
      'commands',
      'services',
      'projections',
      'tags',
      'retentions',
      'seal_definition',
    ],
  ),
  stats: select('stats'),
  'audit, the first 100': select('audit LIMIT 100'),
  'jobs, the first 100': select('jobs LIMIT 100'),
};

// One session at a time is how these are used: they read a whole kind, or take turns on a lock.
const alone = {
  effects: select('effects'),
  storage: select('storage'),
  verify_all: select(`verify_all('plain')`),
  as_of: 'SELECT count(*) FROM journal.as_of(NULL::plain, now())',
  repair_all: `CALL journal.repair_all('plain')`,
  'adopt_all, with nothing to adopt': `CALL journal.adopt_all('tracked')`,
  'track and untrack': undone(`track('untracked')`, `untrack('untracked')`),
  'define and drop a tag': undone(
    `define_tag('price', 'tagged', $$ event.data->>'price' $$)`,
    `drop_tag('price', 'tagged')`,
  ),
  'archive, with nothing to move': `CALL journal.archive('plain', '2000-01-01')`,
  'trim, with nothing to remove': `CALL journal.trim('plain', '2000-01-01')`,
  purge_all: undone(`purge_all('policed')`),
  'append, run_pending': undone(`append('small', ${ID}, 'Handled')`, 'run_pending()'),
  forget_meta: undone(`forget_meta(jsonb_build_object('actor', 1 + ${ID}))`),
  'rerun, a tenth of the size': `CALL journal.rerun('inline')`,
  'rebuild, a tenth of the size': `CALL journal.rebuild('inline')`,
  activate: select('activate()'),
  'define and drop an entity': undone(`define_entity('spare', 'spare')`, `drop_entity('spare')`),
  'define and drop a stream': undone(`define_stream('spare')`, `drop_stream('spare')`),
  'define and drop an event and an upcast': undone(
    ...[
      `define_event('plain', 'New', on_update => 'total = 1')`,
      `define_upcast('plain', 'Old', 'New')`,
    ],
    ...[`drop_upcast('plain', 'Old')`, `drop_event('plain', 'New')`],
  ),
  'drop and define meta, a command, a service': undone(
    ...['drop_meta()', 'define_meta()', `drop_command('add')`, `define_command('add', 'add')`],
    ...[`drop_service('nowhere')`, `define_service('nowhere', 'http://localhost/never-used')`],
  ),
  'define and drop a projection and an effect': undone(
    ...[`define_projection('p', '{plain}', 'ignore', backfill => false)`, `drop_projection('p')`],
    ...[`define_effect('e', 'plain')`, `drop_effect('e')`],
  ),
  'define and drop a retention': undone(
    `define_retention('plain', '1 year')`,
    `drop_retention('plain')`,
  ),
  'define and drop a seal': undone(`define_seal('example.com')`, 'drop_seal()'),
  'grant_define, revoke_define': undone(`grant_define('app')`, `revoke_define('app')`),
};

// The seal exists only for these, so that its worker does not slow the other calls.
const SEAL = `SELECT journal.define_seal('example.com'); CREATE TABLE checkpoint AS SELECT journal.seal()`;
const UNSEAL = 'SELECT journal.drop_seal(); DROP TABLE checkpoint';
const sealed = [
  { work: 'seal, with nothing new', script: select('seal()') },
  { work: 'prove', script: select(`prove(${ID}, (TABLE checkpoint))`) },
  { work: 'verify_seal', script: select('verify_seal((TABLE checkpoint))'), clients: [1] },
  { work: 'forget, sealed', script: asOwner.forget },
];

const unsealed = [
  ...Object.entries(asApplication).map(([work, script]) => ({ work, script, user: 'app' })),
  { work: 'connect and SELECT 1', script: 'SELECT 1', user: 'app', args: ['--connect'] },
  { work: 'connect and append', script: asApplication.append, user: 'app', args: ['--connect'] },
  ...Object.entries(asOwner).map(([work, script]) => ({ work, script })),
  ...Object.entries(alone).map(([work, script]) => ({ work, script, clients: [1] })),
];
// These commit, and have their work to do only once.
const once = [
  { work: 'archive', script: `CALL journal.archive('trimmed', 'infinity')` },
  { work: 'trim', script: `CALL journal.trim('trimmed', 'infinity')` },
];
const cases = [...unsealed, ...sealed, ...once];

async function checkCoverage(cluster) {
  const names = await cluster.sql(`
    SELECT proname AS name FROM pg_proc WHERE pronamespace = 'journal'::regnamespace
    UNION SELECT viewname FROM pg_views WHERE schemaname = 'journal'`);
  const scripts = cases.map(({ script }) => script).join('\n');
  const missing = names.filter(({ name }) => !new RegExp(`journal\\.${name}\\b`).test(scripts));
  assert.deepEqual(missing, []);
}

/** Microseconds per call over all clients, without each client's first, which fills its caches. */
async function time(cluster, { script, user, args = [] }, size, clients) {
  const run = (transactions) =>
    cluster.pgbench(`\\set n random(1, ${size - 1})\n${script}`, {
      user,
      args,
      clients,
      transactions,
    });
  const total = ({ tps, transactions }) => (1e3 * transactions) / tps;
  const first = total(await run(1));
  for (let more = first > MILLISECONDS_EACH ? 1 : 8; ;) {
    const rest = Math.max(1, total(await run(1 + more)) - first);
    const wanted = Math.max(MILLISECONDS_EACH, first / 2);
    if (rest > wanted || more * clients > 2000) return (1e3 * rest) / (more * clients);
    more = Math.ceil(more * Math.min(16, (1.5 * wanted) / rest));
  }
}

/** The same through node-postgres, which sends the text of each call. */
async function timeFromNode(cluster, { script, user = 'postgres' }, size) {
  const session = await cluster.connect({ user });
  const random = seededRandom(size);
  const call = () =>
    session.query(
      script.replace(/(?<!:):n\b/g, random.int(1, size - 1)).replaceAll(':client_id', 0),
    );
  await call();
  let [calls, spent] = [0, 0];
  for (; spent < MILLISECONDS_EACH && calls < 200; calls++) spent += await elapsed(call);
  await session.end();
  return (1e3 * spent) / calls;
}

const figures = new Map(cases.map((each) => [each, []]));

async function measure(cluster, size, chosen) {
  for (const each of chosen) {
    for (const clients of CLIENTS) {
      const applies = (each.clients ?? CLIENTS).includes(clients);
      figures.get(each).push(applies ? await time(cluster, each, size, clients) : null);
    }
    figures.get(each).push(each.args ? null : await timeFromNode(cluster, each, size));
  }
}

for (const size of SIZES) {
  await withCluster(
    { settings: { shared_buffers: '1GB', max_wal_size: '4GB' } },
    async (cluster) => {
      const setup = fs.readFileSync(`${root}/test/bench/survey/setup.sql`);
      const took = await elapsed(() => cluster.psql(`\\set histories ${size}\n${setup}`));
      console.log(`${size} histories a kind, filled in ${Math.round(took / 1000)} s`);
      await checkCoverage(cluster);
      // Writes go last, so that the others see the stated size.
      await measure(
        cluster,
        size,
        unsealed.filter((each) => !isWrite(each)),
      );
      await cluster.psql(SEAL);
      await measure(cluster, size, sealed);
      await cluster.psql(UNSEAL);
      for (const each of once) {
        figures.get(each).push(null, null, 1e3 * (await elapsed(() => cluster.sql(each.script))));
      }
      await measure(cluster, size, unsealed.filter(isWrite));
    },
  );
}

function isWrite({ script }) {
  return /journal\.(append|write|run|create)|^UPDATE/.test(script);
}

reportSurvey({
  headings: [
    'µs a call',
    ...SIZES.flatMap((size) =>
      ['1 client', '16 clients', 'Node.js'].map(
        (caller) => `${size.toLocaleString('en-US')} histories, ${caller}`,
      ),
    ),
  ],
  lines: cases.map((each) => [each.work, ...figures.get(each)]),
});
