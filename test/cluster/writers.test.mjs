// Many real sessions on few histories.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { withCluster } from '../lib/index.mjs';

const setup = `
  CREATE TABLE plain (id text PRIMARY KEY, n integer NOT NULL DEFAULT 0, version integer);
  CREATE TABLE parted (LIKE plain INCLUDING ALL) PARTITION BY LIST (id);
  CREATE TABLE part PARTITION OF parted DEFAULT;
  SELECT journal.define_entity(kind, kind::regclass),
         journal.define_event(kind, 'Touched', on_create => '', on_update => 'n = n + 1'),
         journal.define_event(kind, 'Toggled', on_create => '', delete_when => 'true')
  FROM unnest('{plain,parted}'::text[]) kind;
  SELECT journal.define_stream('stream', any_type => true)`;
const kinds = ['plain', 'parted', 'stream'];
const upTo = (count) => Array.from({ length: count }, (_, i) => i + 1);

test('racing writers', (t) =>
  withCluster({}, async (cluster) => {
    await cluster.psql(setup);
    const sessions = await cluster.connectMany(20);

    await t.test('of 16 that expect one version, one wins', async () => {
      for (const level of ['READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE']) {
        for (const [kind, expected] of kinds.flatMap((kind) => [0, 1].map((n) => [kind, n]))) {
          const racers = sessions.slice(0, 16);
          await Promise.all(racers.map((s) => s.query(`BEGIN ISOLATION LEVEL ${level}; SELECT`)));
          const outcomes = await Promise.all(
            racers.map(async (session) => {
              const outcome = await session
                .value(`SELECT journal.append($1, $2, 'Touched', expected_version => $3)`, [
                  kind,
                  level,
                  expected,
                ])
                .catch((error) => error.code);
              await session.query('COMMIT');
              return outcome;
            }),
          );
          const lost = level === 'READ COMMITTED' ? 'JN001' : '40001';
          assert.deepEqual(outcomes.sort(), [String(expected + 1), ...Array(15).fill(lost)]);
        }
      }
    });

    await t.test('20 that expect nothing of a new history get versions 1 to 20', async () => {
      for (const kind of kinds) {
        const versions = await Promise.all(
          sessions.map((s) =>
            s.value(`SELECT journal.append($1, 'open', 'Touched')::integer`, [kind]),
          ),
        );
        assert.deepEqual(
          versions.sort((a, b) => a - b),
          upTo(20),
        );
      }
    });

    await t.test('deletes, creates, locks and rollbacks never fail or deadlock', async () => {
      for (const kind of kinds) {
        await cluster.pgbench(
          `\\set first random(1, 3)
           \\set second random(1, 3)
           \\set dice random(1, 10)
           BEGIN;
           SELECT journal.lock_all('${kind}', ARRAY[:first::text, :second::text]);
           SELECT journal.append('${kind}', :first::text, 'Toggled');
           SELECT journal.append('${kind}', :second::text, 'Touched');
           \\if :dice <= 2
           ROLLBACK;
           \\else
           COMMIT;
           \\endif
           SELECT journal.append('${kind}', :first::text, 'Toggled');`,
          { clients: 16, transactions: 40 },
        );
        const histories = await cluster.sql(
          `SELECT array_agg(version ORDER BY raw_seq) = ARRAY(SELECT generate_series(1, count(version))) AS ordered,
             count(*)::integer AS events FROM ${kind}_events WHERE entity_id IN ('1', '2', '3') GROUP BY entity_id`,
        );
        assert.deepEqual(
          histories.map((history) => history.ordered),
          [true, true, true],
        );
        assert.ok(histories.reduce((sum, history) => sum + history.events, 0) > 16 * 40 * 2);
        if (kind === 'stream') continue;
        assert.deepEqual(
          await sessions[0].column(
            'SELECT (journal.verify($1, id)).ok FROM generate_series(1, 3) id',
            [kind],
          ),
          [true, true, true],
        );
      }
      assert.doesNotMatch(await cluster.log(), /deadlock/);
    });

    await t.test(
      'one transaction locks and starts more histories than the lock table holds',
      async () => {
        await sessions[0].query(`BEGIN;
        SELECT journal.lock_all('stream', ARRAY(SELECT 'many' || generate_series(1, 30000)));
        SELECT count(journal.append('plain', 'many' || n, 'Touched')) FROM generate_series(1, 30000) n`);
        assert.ok((await sessions[0].value('SELECT count(*)::integer FROM pg_locks')) < 50);
        assert.equal(
          await sessions[0].value(
            `SELECT count(DISTINCT xmin::text)::integer FROM plain WHERE id LIKE 'many%'`,
          ),
          1,
        );
        await sessions[0].query('COMMIT');
      },
    );
  }));
