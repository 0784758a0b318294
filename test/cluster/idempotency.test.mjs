import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually, root, sleep, untilBlocked, withCluster } from '../lib/index.mjs';

const SCHEMA = `\\i ${root}/test/fixtures/orders.sql
  CREATE FUNCTION tick(input jsonb) RETURNS jsonb LANGUAGE sql
  RETURN to_jsonb(journal.append('log', input #>> '{}', 'Ticked'));
  SELECT journal.define_command('tick', 'tick');`;

// Each writes one event to the history $1, under the key $2.
const CALLS = [
  [
    'order',
    `SELECT journal.write('order', $1::text, '[{"type": "Placed", "data": {"total": 1}}]', idempotency_key => $2)`,
  ],
  ['log', `SELECT journal.append('log', $1::text, 'Ticked', idempotency_key => $2)`],
  ['log', `SELECT journal.run('tick', to_jsonb($1::text), idempotency_key => $2)`],
];

async function retrying(session, level, sql, values, end = 'COMMIT') {
  for (;;) {
    try {
      await session.query(`BEGIN ISOLATION LEVEL ${level}`);
      const answer = await session.value(sql, values);
      await session.query(end);
      return answer;
    } catch (error) {
      await session.query('ROLLBACK');
      if (error.code !== '40001' || level === 'READ COMMITTED') throw error;
    }
  }
}

test('one key, raced, after a crash and after a restore: one copy, one answer', () =>
  withCluster({}, async (cluster) => {
    await cluster.psql(`${SCHEMA} CREATE ROLE app LOGIN; GRANT ALL ON orders, log_events TO app`);
    const sessions = await cluster.connectMany(16, { user: 'app' });
    const used = [];
    for (const level of ['READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE']) {
      for (const [kind, sql] of [...CALLS, ...CALLS]) {
        const values = [`history ${used.length}`, `key ${used.length}`];
        // Every fourth session rolls back, so its answer does not count.
        const answers = await Promise.all(
          sessions.map((session, n) =>
            retrying(session, level, sql, values, n % 4 ? 'COMMIT' : 'ROLLBACK'),
          ),
        );
        for (const [n, answer] of answers.entries())
          if (n % 4) assert.deepEqual(answer, answers[1]);
        used.push({ kind, sql, values, answer: answers[1] });
      }
    }

    async function retryAll(server) {
      const session = await server.connect({ user: 'app' });
      for (const { kind, sql, values, answer } of used) {
        assert.deepEqual(await session.value(sql, values), answer);
        assert.equal(
          await session.value('SELECT journal.version($1, $2::text)', [kind, values[0]]),
          '1',
        );
      }
    }
    await cluster.restart('immediate');
    await retryAll(cluster);

    const { stdout: dump } = await cluster.tool('pg_dump', []);
    assert.doesNotMatch(dump, /key \d/);
    await withCluster({ extension: false }, async (copy) => {
      await copy.psql(`CREATE ROLE takes_the_oid; CREATE ROLE app LOGIN; ${dump}`);
      await retryAll(copy);
    });
  }));

test('a snapshot older than the first use gets 40001, and applies nothing', () =>
  withCluster({}, async (cluster) => {
    await cluster.psql(SCHEMA);
    const [early, other] = await cluster.connectMany(2);
    for (const [n, [, sql]] of CALLS.entries()) {
      await early.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
      await other.query(sql, [n, 'key']);
      await assert.rejects(early.query(sql, [n, 'key']), { code: '40001' });
      await early.query('ROLLBACK');
    }
  }));

test('removing expired keys holds no one up, and the worker removes the last', () =>
  withCluster({ settings: { lock_timeout: '10s', 'journal.workers': 'off' } }, async (cluster) => {
    await cluster.psql(SCHEMA);
    const [first, sweeper, other] = await cluster.connectMany(3);
    const append = CALLS[1][1];
    const stored = () => first.value('SELECT count(*)::integer FROM journal_private.write_keys');
    for (const session of [first, sweeper, other]) {
      await session.query(`SET journal.idempotency_ttl = '1s'`);
    }
    await first.query(append, ['a', 'key']);
    await sleep(1050);
    await sweeper.query('BEGIN');
    await sweeper.query(append, ['b', 'key']);
    assert.equal(await other.value(append, ['a', 'key']), '2');
    await sweeper.query('COMMIT');
    assert.equal(await stored(), 2);

    await cluster.sql('ALTER DATABASE postgres SET journal.workers = on');
    await cluster.sql(`SELECT journal.version('log', 'a')`);
    await eventually(async () => (await stored()) === 0);
  }));

test('retries let optimistic commands all succeed, and journal.trace tells of them', () =>
  withCluster({}, async (cluster) => {
    await cluster.psql(`${SCHEMA}
      CREATE FUNCTION next(jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
      DECLARE
        seen constant bigint := journal.version('log', 'hot');
      BEGIN
        RETURN to_jsonb(journal.append('log', 'hot', 'Counted', expected_version => seen));
      END $$;
      SELECT journal.define_command('next', 'next', retries => 50)`);
    const [holder, ...sessions] = await cluster.connectMany(9);
    const run = `SELECT journal.run('next', idempotency_key => pg_backend_pid()::text)`;
    await Promise.all(sessions.map((session) => session.query('SET journal.trace = on')));
    // All have seen version 0 before any writes.
    await holder.query(`BEGIN; SELECT journal.lock('log', 'hot')`);
    const versions = Promise.all(sessions.map((session) => session.value(run)));
    await untilBlocked(holder, ...sessions);
    await holder.query('COMMIT');
    assert.deepEqual((await versions).sort(), [1, 2, 3, 4, 5, 6, 7, 8]);

    await sessions[0].query(run);
    const told = sessions.flatMap(({ notices }) => notices.map((n) => n.message ?? n)).join('\n');
    assert.match(told, /^journal: running command next$/m);
    assert.match(told, /^journal: retry 1 of command next after CONFLICT/m);
    assert.match(told, /^journal: command next has already run with this key$/m);
  }));
