// A person in every place that can hold one, and erasures beside everything else that runs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually, readSource, seededRandom, untilBlocked, withCluster } from '../lib/index.mjs';

const shop = `
  ${readSource('test/fixtures/people.sql')}
  SELECT journal.define_meta(erased => $$ event.meta - 'actor' $$);
  SELECT journal.define_tag('email', 'person', $$ event.data->>'email' $$);
  SELECT journal.define_stream('ticket');
  SELECT journal.define_event('ticket', 'Wrote', erased => $$ event.data - '{by,text}'::text[] $$);
  SELECT journal.define_tag('author', 'ticket', $$ event.data->>'by' $$);
  CREATE FUNCTION write_ticket(id text, author text, text text) RETURNS bigint LANGUAGE sql
  RETURN journal.append('ticket', id, 'Wrote', jsonb_build_object('by', author, 'text', text));

  CREATE TABLE copies (seq bigint PRIMARY KEY, data jsonb, meta jsonb);
  CREATE FUNCTION copy(event journal.event) RETURNS void LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock_shared(1);
    INSERT INTO copies VALUES (event.seq, event.data, event.meta) $$;
  CREATE FUNCTION recopy(before journal.event, after journal.event) RETURNS void LANGUAGE plpgsql AS $$
  BEGIN
    UPDATE copies SET data = after.data, meta = after.meta
    WHERE seq = before.seq AND data = before.data AND meta = before.meta;
    ASSERT FOUND, 'on_forget got an event that the projection has not handled';
  END $$;
  CREATE FUNCTION uncopy() RETURNS void LANGUAGE sql AS 'DELETE FROM copies';
  SELECT journal.define_projection('copies', '{person,ticket}', 'copy', mode => 'async',
    reset => 'uncopy', on_forget => 'recopy')`;

const withShop = (body) =>
  withCluster({ settings: { 'journal.retry_delay': '1h' } }, async (cluster) => {
    await cluster.sql(shop);
    await body(cluster, ...(await cluster.connectMany(3)));
  });

const caughtUp = (session) => eventually(() => session.value(`SELECT journal.wait_for('copies')`));

// Archive blocks are compressed, so the events are read too.
const holders = (session, text) =>
  session.value(
    `SELECT tables_holding($1) || ARRAY(
       SELECT DISTINCT 'events of ' || kind FROM journal.events e WHERE strpos(e::text, $1) > 0 ORDER BY 1)`,
    [text],
  );

async function dataOf(cluster) {
  const { stdout } = await cluster.tool('pg_dump', ['--data-only']);
  return stdout.replace(/^\\(un)?restrict .*$/gm, '');
}

test('a person is erased from every place, and the seal says so', () =>
  withShop(async (cluster, session) => {
    await session.query(`
      CREATE TABLE profiles (id text PRIMARY KEY, phone text, nickname text, theme text, token text);
      SELECT journal.track('profiles', 'profile', ignore => '{token}', erased => 'phone = NULL, token = NULL');
      CREATE FUNCTION quote(event journal.event, job_id uuid) RETURNS void LANGUAGE plpgsql AS $$
      BEGIN RAISE 'cannot take % of %', event.data, event.meta; END $$;
      SELECT journal.define_effect(kind, kind, 'quote', max_attempts => 1)
      FROM unnest('{person,ticket}'::text[]) kind;
      SELECT journal.define_effect('unclaimed', 'person');
      CREATE FUNCTION look_up(input jsonb) RETURNS jsonb LANGUAGE sql
      RETURN (SELECT to_jsonb(email) FROM people WHERE id = 'p');
      SELECT journal.define_command('look_up', 'look_up');
      SELECT journal.define_seal('shop')`);
    await session.query(`
      SELECT sign_up('p', 'planted-first@x'), sign_up('q', 'other@x', '{"actor": "planted-actor"}'),
             write_ticket('t1', 'planted-author', 'planted-old'), write_ticket('t1', 'staff', 'other-reply');
      INSERT INTO profiles VALUES ('p', 'planted-phone', 'planted-nickname', 'dark', 'planted-token')`);
    for (const kind of ['person', 'ticket', 'profile']) {
      await session.query(`CALL journal.archive('${kind}', now())`);
    }
    await session.query(`UPDATE profiles SET nickname = 'planted-nickname-2'`);
    await session.query(`ALTER TABLE profiles DROP nickname`);
    await session.query(`
      SELECT journal.append('person', 'p', 'Moved', '{"email": "planted-second@x"}', idempotency_key => 'k');
      SELECT journal.run('look_up', idempotency_key => 'k');
      SELECT write_ticket('t2', 'planted-author', 'planted-new');
      SELECT journal.save_snapshot('person', 'p', 2, '"planted"'), journal.save_snapshot('ticket', 't1', 2, '"planted"');
      SELECT journal.subscribe('mailer', '{person}')`);
    await caughtUp(session);
    await eventually(() =>
      session.value(`SELECT count(*) = 6 FROM journal.jobs WHERE state = 'dead'`),
    );
    const checkpoint = await session.value('SELECT journal.seal()');
    assert.deepEqual(await holders(session, 'planted'), [
      ...['answers', 'copies', 'jobs', 'people', 'person_events', 'profile_events', 'profiles'],
      ...['snapshots', 'tagged_events', 'ticket_events', 'write_keys'],
      ...['events of person', 'events of profile', 'events of ticket'],
    ]);

    const calls = [
      `forget('person', 'p'`,
      `forget('profile', 'p'`,
      `forget_tag('author:planted-author'`,
    ];
    const answers = async (ending) => {
      const all = [];
      for (const call of calls) all.push(await session.value(`SELECT journal.${call}${ending}`));
      return all;
    };
    // The worker's own tables move on by themselves.
    const stored = async () =>
      (await dataOf(cluster)).replace(
        /^COPY journal_private\.(projection_cursors|mark)\b[^]*?^\\\.$/gm,
        '',
      );
    const before = await stored();
    const foreseen = await answers(', dry_run => true)');
    assert.equal(await stored(), before);
    assert.deepEqual(await answers(')'), foreseen);
    assert.equal(
      await session.value(`SELECT journal.forget_meta('{"actor": "planted-actor"}')`),
      '1',
    );

    assert.deepEqual(
      foreseen.map(({ erased, histories, remains }) => [
        erased,
        histories,
        remains.map((r) => `${r.what} ${r.name}`),
      ]),
      [
        [2, undefined, ['effect person', 'subscription mailer']],
        [2, undefined, ['column theme']],
        [2, 2, ['effect ticket']],
      ],
    );
    assert.deepEqual(await holders(session, 'planted'), []);
    const dump = await dataOf(cluster);
    assert.ok(!dump.includes('planted') && !dump.includes(Buffer.from('planted').toString('hex')));
    assert.ok((await holders(session, 'other-reply')).includes('events of ticket'));
    assert.equal(await session.value(`SELECT email FROM people WHERE id = 'q'`), 'other@x');
    assert.deepEqual(
      await session.rows(
        `SELECT (journal.verify_all(k)).* FROM unnest('{person,profile}'::text[]) k`,
      ),
      [],
    );
    assert.deepEqual(
      await session.column(
        `SELECT DISTINCT problem || ' ' || kind FROM journal.verify_seal($1) ORDER BY 1`,
        [checkpoint],
      ),
      ['ERASED person', 'ERASED profile', 'ERASED ticket'],
    );
    assert.deepEqual(await session.rows(`SELECT * FROM journal.verify_seal(journal.seal())`), []);
    assert.deepEqual(
      await session.value(`SELECT details FROM journal.audit WHERE action = 'forget_tag'`),
      { name: 'author', events: 2, histories: 2 },
    );
  }));

test('an erasure waits for a projection that has read the event', () =>
  withShop(async (cluster, session, gate, watcher) => {
    await gate.query('SELECT pg_advisory_lock(1)');
    await session.query(`SELECT sign_up('p', 'planted@x')`);
    await eventually(() =>
      watcher.value(
        `SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted`,
      ),
    );
    const erased = session.value(`SELECT journal.forget('person', 'p')->'erased'`);
    await untilBlocked(watcher, session);
    await gate.query('SELECT pg_advisory_unlock(1)');
    assert.equal(await erased, 1);
    await caughtUp(session);
    assert.deepEqual(await holders(session, 'planted'), []);
  }));

test('a snapshot that hides what the projection has written fails the erasure', () =>
  withShop(async (cluster, session, gate) => {
    await gate.query(`SELECT pg_advisory_lock(1), sign_up('p', 'planted@x')`);
    await session.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
    await gate.query('SELECT pg_advisory_unlock(1)');
    await caughtUp(gate);
    await assert.rejects(session.query(`SELECT journal.forget('person', 'p')`), { code: '40001' });
    await session.query(
      `ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT journal.forget('person', 'p'); COMMIT`,
    );
    assert.deepEqual(await holders(session, 'planted'), []);
  }));

test('forget_tag takes the events that are committed while it waits', () =>
  withShop(async (cluster, session, writer, watcher) => {
    await session.query(`SELECT write_ticket('t1', 'planted', 'a')`);
    await writer.query(
      `BEGIN; SELECT write_ticket('t1', 'planted', 'b'), write_ticket('t2', 'planted', 'c')`,
    );
    const answer = session.value(`SELECT journal.forget_tag('author:planted')`);
    await untilBlocked(watcher, session);
    await writer.query('COMMIT');
    assert.deepEqual(await answer, { erased: 3, histories: 2, remains: [] });
    await caughtUp(session);
    assert.deepEqual(await holders(session, 'planted'), []);
  }));

test('erasures beside writers, the archiver, the worker and rebuilds miss nothing', () =>
  withShop(async (cluster, session, archiver, rebuilder) => {
    await session.query(`SELECT journal.define_seal('shop')`);
    const random = seededRandom(1);
    let isOver = false;
    const repeat = async (step) => {
      while (!isOver) await step();
    };
    const writers = await cluster.connectMany(2);
    const others = Promise.all([
      ...writers.map((writer) =>
        repeat(() => writer.query(`SELECT write_ticket('t${random.int(0, 3)}', 'staff', 'reply')`)),
      ),
      repeat(async () => {
        for (const kind of ['person', 'ticket'])
          await archiver.query(`CALL journal.archive('${kind}', now())`);
      }),
      repeat(() => rebuilder.query(`CALL journal.rebuild('copies')`)),
    ]);
    const erasures = (async () => {
      for (let n = 0; n < 15; n++) {
        await session.query(`SELECT sign_up('p${n}', 'planted${n}@x')`);
        for (const id of [n % 4, (n + 1) % 4])
          await session.query(`SELECT write_ticket('t${id}', 'planted${n}', 'hello')`);
        assert.equal(
          await session.value(`SELECT journal.forget_tag('author:planted${n}')->'erased'`),
          2,
        );
        assert.equal(await session.value(`SELECT journal.forget('person', 'p${n}')->'erased'`), 1);
        assert.deepEqual(
          await session.rows(`SELECT * FROM copies WHERE data::text ~ 'planted'`),
          [],
        );
      }
    })().finally(() => (isOver = true));
    await Promise.all([others, erasures]);
    await caughtUp(session);
    assert.deepEqual(await holders(session, 'planted'), []);
    assert.deepEqual(await session.rows(`SELECT * FROM journal.verify_seal(journal.seal())`), []);
  }));
