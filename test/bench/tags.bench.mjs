// Conditional appends beside plain ones and beside @dcb-es/event-store-postgres, and a query by tag
// beside a load.
//
// The peer runs with its default advisory locks and one pooled connection for each client. Its
// table is analysed before every round, since its condition check depends on a good plan, and it is
// measured with two forms of condition, of which the faster one counts.
import assert from 'node:assert/strict';
import {
  elapsed,
  installPeers,
  interleave,
  median,
  pg,
  report,
  scale,
  scaled,
  seededRandom,
  withCluster,
} from '../lib/bench.mjs';

const CLIENTS = 16;
// A turn is bounded by time, because the contenders differ in speed by a factor of ten and more.
const TURN_MILLISECONDS = scaled(1000, 300);
const STORED = scaled(100_000);
const ROUNDS = { rounds: scale < 1 ? 3 : 5, warmups: 1 };

// The adapter's package names its core by a workspace path, which npm cannot install.
const peers = await installPeers('@dcb-es/event-store-postgres@7.0.1', {
  overrides: { '@dcb-es/event-store': '7.0.1' },
});
const load = (name) => import(`${peers.modules}/@dcb-es/${name}/dist/index.js`);
const { Query, SequencePosition, Tags } = await load('event-store');
const { PostgresEventStore } = await load('event-store-postgres');

const define = (session, kind, tags) =>
  session.query(
    `SELECT journal.define_stream('${kind}', any_type => true);
     SELECT journal.define_tag(name, '${kind}', format('event.data->>%L', name))
     FROM unnest('{${tags}}'::text[]) name`,
  );

/** Event n is in history n % (total / 10), so the ten events of a history lie far apart. */
async function fill(session, kind, total) {
  await session.query(`
    CREATE OR REPLACE VIEW source AS
    SELECT n AS position, '${kind}' AS kind, id AS entity_id, 'Enrolled' AS type,
           jsonb_build_object('student', id, 'course', n::text) AS data
    FROM generate_series(1, ${total}) n, LATERAL (SELECT (n % ${Math.ceil(total / 10)})::text) ids (id)`);
  const milliseconds = await elapsed(() => session.query(`SELECT journal.import('source')`));
  await session.query('VACUUM ANALYZE');
  return (total / milliseconds) * 1000;
}

await withCluster({ settings: { fsync: 'on', shared_buffers: '512MB' } }, async (cluster) => {
  const [admin, ...sessions] = await cluster.connectMany(CLIENTS + 1);
  await define(admin, 'plain', []);
  await define(admin, 'tagged', ['student', 'course']);
  for (const kind of ['plain', 'tagged']) await fill(admin, kind, STORED);

  const pool = new pg.Pool({ ...cluster.config(), max: CLIENTS, idleTimeoutMillis: 0 });
  const peer = new PostgresEventStore({ pool });
  await peer.ensureInstalled();
  await admin.query(`
    INSERT INTO events (type, tags, payload)
    SELECT 'Enrolled', ARRAY['student=' || n % ${Math.ceil(STORED / 10)}, 'course=' || n], '{}'
    FROM generate_series(1, ${STORED}) n`);

  // Each append is about a new student and a new course, so no condition fails.
  let next = 0;
  const rate = (append, lastSeq) => async () => {
    await admin.query('ANALYZE events');
    const after = lastSeq && (await admin.value(lastSeq));
    const first = next;
    const end = performance.now() + TURN_MILLISECONDS;
    const client = async (session) => {
      while (performance.now() < end) {
        await append(session, { student: `s${next}`, course: `c${next++}` }, after);
      }
    };
    const milliseconds = await elapsed(() => Promise.all(sessions.map(client)));
    return ((next - first) / milliseconds) * 1000;
  };
  const types = ['Enrolled'];
  const ofPeer = (itemsOf) =>
    rate(
      (_, data, after) =>
        peer.append({
          events: { type: 'Enrolled', tags: Tags.fromObj(data), data, metadata: {} },
          condition: {
            failIfEventsMatch: Query.fromItems(itemsOf(data).map((tags) => ({ types, tags }))),
            after: SequencePosition.fromString(after),
          },
        }),
      'SELECT max(sequence_position) FROM events',
    );
  const rates = await interleave(
    {
      plain: rate((session, data) =>
        session.query({
          name: 'plain',
          text: `SELECT journal.append('plain', $1::text, 'Enrolled', $2)`,
          values: [data.course, data],
        }),
      ),
      ours: rate(
        (session, data, after) =>
          session.query({
            name: 'conditional',
            text: `SELECT journal.append_if('tagged', $1::text, $2, $3, $4)`,
            values: [
              data.course,
              JSON.stringify([{ type: 'Enrolled', data }]),
              JSON.stringify([
                { types, tags: [`student:${data.student}`] },
                { types, tags: [`course:${data.course}`] },
              ]),
              after,
            ],
          }),
        'SELECT journal.horizon()',
      ),
      either: ofPeer(({ student, course }) => [
        Tags.fromObj({ student }),
        Tags.fromObj({ course }),
      ]),
      both: ofPeer((data) => [Tags.fromObj(data)]),
    },
    ROUNDS,
  );
  await pool.end();

  const row = { work: 'append_if with two tags, 16 clients', unit: 'appends/s', ours: rates.ours };
  report({ ...row, against: 'a plain append', baseline: rates.plain, target: 0.8 });
  const baseline = median(rates.either) > median(rates.both) ? rates.either : rates.both;
  report({ ...row, against: '@dcb-es/event-store-postgres', baseline, target: 2 });
});

for (const total of [STORED, scaled(5_000_000)]) {
  await withCluster(
    { settings: { shared_buffers: '512MB', max_wal_size: '4GB' } },
    async (cluster) => {
      const session = await cluster.connect();
      await define(session, 'tagged', ['student']);
      const events = `${total.toLocaleString('en')} events`;
      const imported = await fill(session, 'tagged', total);
      report({ work: `import with one tag, ${events}`, unit: 'events/s', ours: imported });

      const random = seededRandom(1);
      const READS = 2000;
      const cost = (name, text, argumentOf) => async () => {
        const milliseconds = await elapsed(async () => {
          for (let i = 0; i < READS; i++) {
            const values = [argumentOf(random.int(0, Math.floor(total / 10) - 1))];
            assert.ok((await session.query({ name, text, values })).rowCount >= 9);
          }
        });
        return (milliseconds / READS) * 1000;
      };
      const costs = await interleave(
        {
          load: cost('load', `SELECT * FROM journal.load('tagged', $1::text)`, String),
          query: cost(
            'query',
            'SELECT * FROM journal.query($1)',
            (id) => `[{"tags": ["student:${id}"]}]`,
          ),
        },
        ROUNDS,
      );
      report({
        work: `query of ten by tag, among ${events}`,
        unit: 'µs',
        ours: costs.query,
        against: 'a load of ten',
        baseline: costs.load,
        target: 1 / 2,
      });
    },
  );
}
