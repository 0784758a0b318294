import assert from 'node:assert/strict';
import { test } from 'node:test';
import { archiveKinds } from '../lib/archive.mjs';
import { eventually, readSource, untilBlocked, withCluster } from '../lib/index.mjs';

const people = readSource('test/fixtures/people.sql');

const withPeople = (settings, body) =>
  withCluster({ settings }, async (cluster) => {
    await cluster.sql(people);
    await body(cluster, await cluster.connect());
  });

test('after forget the value is in no table and no dump, and the same id of another kind stays', () =>
  withPeople({ 'journal.retry_delay': '1h' }, async (cluster, session) => {
    await session.query(`
      CREATE FUNCTION quote(event journal.event) RETURNS void LANGUAGE plpgsql AS $$
      BEGIN RAISE 'cannot take %', event.data; END $$;
      CREATE FUNCTION quote_job(event journal.event, job_id uuid) RETURNS void LANGUAGE sql RETURN quote(event);
      CREATE FUNCTION join_us(input jsonb) RETURNS jsonb LANGUAGE sql
      RETURN input || to_jsonb(sign_up(input->>'id', input->>'email'));
      SELECT journal.define_command('join', 'join_us');
      SELECT journal.define_effect(kind, kind, 'quote_job', max_attempts => 1),
             journal.define_projection(kind, ARRAY[kind], 'quote', mode => 'async')
      FROM unnest('{person,chat}'::text[]) kind`);
    await session.query(`
      SELECT journal.run('join', '{"id": "p", "email": "secret@x"}', idempotency_key => 'secret 1');
      SELECT journal.append('person', 'p', 'Moved', '{"email": "secret@y"}', idempotency_key => 'secret 2');
      SELECT journal.save_snapshot('person', 'p', 2, '"secret"');
      SELECT journal.append('chat', 'p', 'Said', '{"text": "remains"}');
      SELECT journal.save_snapshot('chat', 'p', 1, '"remains"');
      SELECT sign_up('q', 'other@x')`);
    const holding = (text) => session.value('SELECT tables_holding($1)', [text]);
    await eventually(() =>
      session.value(`SELECT (SELECT count(*) FROM journal.jobs WHERE state = 'dead') = 4
                        AND (SELECT bool_and(state = 'failing') FROM journal.projections)`),
    );
    const copies = ['jobs', 'projection_cursors', 'snapshots'];
    assert.deepEqual(
      await holding('secret'),
      [...copies, 'answers', 'people', 'person_events', 'write_keys'].sort(),
    );

    assert.equal((await session.value(`SELECT journal.forget('person', 'p')`)).erased, 2);
    assert.deepEqual(await holding('secret'), []);
    assert.deepEqual(await holding('remains'), ['chat_events', ...copies]);
    assert.deepEqual(await holding('other@'), ['jobs', 'people', 'person_events']);
    assert.equal(await session.value(`SELECT ok FROM journal.verify('person', 'p')`), true);
    const { stdout: dump } = await cluster.tool('pg_dump', []);
    assert.match(dump, /remains/);
    assert.doesNotMatch(dump, /secret(?:@|"| \d)/);
  }));

test('a logical subscriber forgets too', () =>
  withPeople({ wal_level: 'logical' }, async (cluster, session) => {
    await session.query(
      `SELECT sign_up('p', 'secret@x'); CREATE PUBLICATION people FOR TABLE people, person_events`,
    );
    await withPeople({}, async (_, copy) => {
      await copy.query(
        `CREATE SUBSCRIPTION people CONNECTION '${cluster.conninfo()}' PUBLICATION people`,
      );
      const holders = async () => (await copy.value(`SELECT tables_holding('secret')`)).length;
      await eventually(async () => (await holders()) === 2);
      await session.query(`SELECT journal.forget('person', 'p')`);
      await eventually(async () => (await holders()) === 0);
      assert.deepEqual(await copy.rows(`SELECT * FROM journal.verify_all('person')`), []);
    });
  }));

for (const archives of [false, true])
  test(`forget and adopt take turns with writers${archives ? ', over an archive' : ''}`, () =>
    withPeople({}, async (cluster, first) => {
      const [second, watcher] = await cluster.connectMany(2);
      // Runs `then` while `held` is uncommitted, and gives its value.
      const race = async (held, then) => {
        if (archives) await archiveKinds(first);
        await first.query(`BEGIN; SELECT ${held}`);
        const answer = second.value(`SELECT ${then}`).catch((error) => error.code);
        await untilBlocked(watcher, second);
        await first.query('COMMIT');
        return answer;
      };
      for (const [kind, create, update] of [
        ['person', 'SignedUp', 'Moved'],
        ['chat', 'Said', 'Said'],
      ]) {
        const write = (type) =>
          `journal.append('${kind}', 'p', '${type}', '{"email": "secret", "plan": "a"}')`;
        const forget = `journal.forget('${kind}', 'p')->'erased'`;
        assert.equal(await race(write(create), forget), 1);
        assert.equal(await race(write(update), forget), 1);
        assert.deepEqual(await watcher.value(`SELECT tables_holding('secret')`), []);
        assert.deepEqual(
          await watcher.rows(`SELECT FROM journal.events WHERE data::text ~ 'secret'`),
          [],
        );
        await first.query(`SELECT ${write(update)}`);
        assert.equal(await race(forget, write(update)), '4');
        assert.equal(await race(forget, forget), 0);
        assert.deepEqual(await watcher.rows(`SELECT * FROM journal.verify_all('${kind}')`), []);
      }

      await first.query(`BEGIN; SET LOCAL journal.allow_direct_writes = on;
      INSERT INTO people (id, plan) VALUES ('a', 'free'), ('b', 'free'), ('c', 'free'); COMMIT`);
      const adopt = (id) => `journal.adopt('person', '${id}', 'SignedUp', '{"plan": "free"}')`;
      const upgrade = (id) => `journal.append('person', '${id}', 'Upgraded')`;
      assert.equal(await race(adopt('a'), adopt('a')), 'JN001');
      assert.equal(await race(adopt('b'), upgrade('b')), '2');
      assert.equal(await race(upgrade('c'), adopt('c')), 'JN001');
    }));
