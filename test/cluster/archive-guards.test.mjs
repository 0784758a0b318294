// What keeps archived events from being exposed, left out or changed by two at once.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { archiveKinds } from '../lib/archive.mjs';
import { readSource, untilBlocked, withCluster } from '../lib/index.mjs';

const withArchive = (body) =>
  withCluster({ settings: { wal_level: 'logical' } }, async (cluster) => {
    const db = await cluster.connect();
    await db.query(`
      SELECT journal.define_stream('log', any_type => true);
      SELECT journal.append('log', id, 'X') FROM unnest('{a,b}'::text[]) id;
      CREATE TABLE people (id text PRIMARY KEY, name text, version integer);
      SELECT journal.define_entity('person', 'people');
      SELECT journal.define_event('person', 'Named', erased => $$ event.data - 'name' $$,
        on_create => $$ name = event.data->>'name' $$, on_update => $$ name = event.data->>'name' $$);
      SELECT journal.append('person', 'p', 'Named', '{"name": "Ann"}') FROM generate_series(1, 3)`);
    await archiveKinds(db);
    await body(db, cluster);
  });

test('a publication cannot take an archived events table without the archive', () =>
  withArchive(async (db, cluster) => {
    const isRefused = (sql) =>
      assert.rejects(db.query(sql), { code: 'JN011', message: /log_events without its archive/ });
    await isRefused('CREATE PUBLICATION p FOR TABLE log_events');
    await db.query(`CREATE PUBLICATION p FOR TABLE log_events, journal_private.archives,
      journal_private.archive_blocks, journal_private.archive_directory, journal_private.trims`);
    await isRefused('ALTER PUBLICATION p DROP TABLE journal_private.archive_blocks');
    await isRefused(`ALTER PUBLICATION p SET (publish = 'insert')`);
    await withCluster({ extension: false }, async (restored) =>
      restored.psql((await cluster.tool('pg_dump', [])).stdout),
    );
  }));

test('an events table that was dumped without its archive is refused', () =>
  withArchive(async (db, cluster) => {
    await db.query(`COMMENT ON TABLE log_events IS 'Ours.'`);
    const define = `SELECT journal.define_stream('log', any_type => true)`;
    const restored = async (database, flags) => {
      await db.query(`CREATE DATABASE ${database}`);
      const copy = await cluster.connect({ database });
      if (!flags.includes('--extension=journal')) await copy.query('CREATE EXTENSION journal');
      else await copy.query('CREATE SCHEMA journal');
      const { stdout } = await cluster.tool('pg_dump', flags);
      await cluster.psql(stdout.replace('CREATE SCHEMA public;', ''), { database });
      return copy;
    };
    for (const [database, flags] of [
      ['one_table', ['-t', 'log_events']],
      ['one_schema', ['-n', 'public', '--no-comments']],
    ]) {
      const copy = await restored(database, flags);
      await assert.rejects(copy.query(define), { code: 'JN011', message: /without its archive/ });
      await assert.rejects(copy.query(`SELECT journal.load('log', 'a')`), /NOT_DEFINED/);
      await copy.query(
        `ALTER TABLE log_events ALTER raw_seq RESET (n_distinct_inherited); ${define}`,
      );
    }
    const whole = await restored('whole', ['-n', 'public', '--extension=journal']);
    assert.equal(await whole.value('SELECT count(*) FROM journal.events'), '5');
    await db.query(`SELECT journal.drop_stream('log'); ${define}`);
    assert.equal(await db.value(`SELECT journal.version('log', 'a')`), '1');
  }));

test('a table gets the mark for partial dumps with its first batch, also during an ANALYZE', () =>
  withArchive(async (db, cluster) => {
    const archiver = await cluster.connect();
    const isMarked = () =>
      archiver.value(`SELECT journal_private.is_marked_as_archived('new_events')`);
    await db.query(
      `SELECT journal.define_stream('new', any_type => true), journal.append('new', 'a', 'X')`,
    );
    await db.query('BEGIN; ANALYZE new_events');
    assert.equal(await archiver.value(`CALL journal.archive('new', '-infinity')`), '0');
    assert.equal(await isMarked(), false);
    assert.equal(await archiver.value(`CALL journal.archive('new', 'infinity')`), '1');
    assert.equal(await isMarked(), true);
  }));

test('a constraint that could not see archived events is refused', () =>
  withArchive(async (db) => {
    await db.query(`CREATE TABLE notes (seq bigint); CREATE TABLE types (name text PRIMARY KEY);
      SELECT journal.define_stream('kept'), journal.define_retention('kept', '1 year')`);
    for (const sql of [
      'CREATE UNIQUE INDEX ON log_events (id)',
      `CREATE UNIQUE INDEX ON kept_events ((data->>'email'))`,
      'ALTER TABLE person_events ADD UNIQUE (id)',
      'ALTER TABLE log_events ADD EXCLUDE (id WITH =)',
      'ALTER TABLE log_events ADD FOREIGN KEY (type) REFERENCES types',
      'ALTER TABLE notes ADD FOREIGN KEY (seq) REFERENCES log_events NOT VALID',
      'ALTER TABLE notes ADD other bigint REFERENCES log_events',
      'CREATE TABLE links (seq bigint REFERENCES log_events)',
      'CREATE SCHEMA s CREATE TABLE links (seq bigint REFERENCES public.log_events)',
      'CREATE UNIQUE INDEX CONCURRENTLY blind ON log_events (id)',
    ]) {
      await assert.rejects(db.query(sql), { code: 'JN011', message: /not see archived/ }, sql);
    }
    assert.equal(await db.value(`SELECT to_regclass('blind')`), null);
    await db.query('CREATE UNIQUE INDEX CONCURRENTLY ON log_events (id, raw_seq)');
    await db.query('CREATE UNIQUE INDEX CONCURRENTLY ON log_events (version, entity_id)');
    await db.query('CREATE UNIQUE INDEX CONCURRENTLY ON people (name)');
    await db.query(`CREATE INDEX ON log_events (id);
      CREATE UNIQUE INDEX ON log_events (type, raw_seq);
      SELECT journal.purge_all('log'); CREATE UNIQUE INDEX ON log_events (id)`);
  }));

test('a directory entry that leads to another history is damage', () =>
  withArchive(async (db) => {
    await db.query(`
      CREATE TABLE saved AS SELECT content FROM journal_private.archive_directory
      JOIN journal_private.archives ON number = archive WHERE kind = 'log';
      SELECT journal.purge_all('log'), setval('journal_private.seq', 1, false);
      SELECT journal.append('log', id, 'X') FROM unnest('{b,a}'::text[]) id`);
    await db.query(`CALL journal.archive('log', 'infinity')`);
    await db.query(`UPDATE journal_private.archive_directory SET content = (TABLE saved)
      FROM journal_private.archives WHERE number = archive AND kind = 'log'`);
    await assert.rejects(db.query(`SELECT journal.load('log', 'a')`), { code: 'XX001' });
  }));

for (const [call, left] of [
  ['forget', [{ name: null }]],
  ['purge', []],
]) {
  test(`a trim waits for a ${call} that has begun`, () =>
    withArchive(async (db, cluster) => {
      const [eraser, trimmer] = await cluster.connectMany(2);
      await db.query(`BEGIN; SELECT FROM people FOR UPDATE`);
      const erasing = eraser.query(`SELECT journal.${call}('person', 'p')`);
      await untilBlocked(db, eraser);
      const trimming = trimmer.query(`CALL journal.trim('person', 'infinity')`);
      await untilBlocked(db, trimmer);
      await db.query('COMMIT');
      await Promise.all([erasing, trimming]);
      assert.deepEqual(
        await db.rows(`SELECT data->>'name' AS name FROM journal.events WHERE kind = 'person'`),
        left,
      );
    }));
}

test('surgery waits for a batch, and then finds that it would miss its events', () =>
  withArchive(async (db, cluster) => {
    const [archiver, surgeon] = await cluster.connectMany(2);
    await db.query(`SELECT journal.purge_all('log'), journal.append('log', 'a', 'X')`);
    await db.query('BEGIN; LOCK journal_private.archive_directory IN SHARE MODE');
    const archiving = archiver.query(`CALL journal.archive('log', 'infinity')`);
    await untilBlocked(db, archiver);
    const refused = assert.rejects(
      surgeon.query('SET journal.allow_direct_writes = on; DELETE FROM log_events'),
      { code: 'JN015' },
    );
    await untilBlocked(db, surgeon);
    await db.query('COMMIT');
    await Promise.all([archiving, refused]);
  }));

test('surgery that would miss archived events is refused, and a TRUNCATE clears them', () =>
  withArchive(async (db) => {
    await db.query(`SET journal.allow_direct_writes = on; SELECT journal.append('log', 'a', 'X')`);
    for (const sql of [
      `DELETE FROM log_events WHERE entity_id = 'a'`,
      `UPDATE log_events SET data = '{}'`,
      'DELETE FROM journal_private.events',
      'MERGE INTO log_events USING (SELECT) AS one ON true WHEN MATCHED THEN DELETE',
    ]) {
      await assert.rejects(db.query(sql), { code: 'JN015', message: /cannot reach the archived/ });
    }
    assert.equal(await db.value(`SELECT journal.purge('log', 'b')`), '1');
    await db.query('SET journal.skip_archived_events = on');
    assert.equal((await db.query('DELETE FROM log_events')).rowCount, 1);
    await db.query('TRUNCATE log_events');
    assert.deepEqual(await db.column('SELECT DISTINCT kind FROM journal.events'), ['person']);
    assert.equal(await db.value(`SELECT journal.append('log', 'a', 'X')`), '1');
  }));

test('a tracked table goes on over its archive, also with an id that was deleted', () =>
  withArchive(async (db) => {
    await db.query(`CREATE TABLE notes (id integer PRIMARY KEY, body text);
                    SELECT journal.track('notes', 'note')`);
    for (const write of [
      `INSERT INTO notes VALUES (1, 'first')`,
      `UPDATE notes SET body = 'second'`,
      'DELETE FROM notes',
      `INSERT INTO notes VALUES (1, 'third')`,
    ]) {
      await db.query(write);
      assert.equal(await archiveKinds(db), 1);
    }
    assert.deepEqual(
      await db.column(`SELECT version || ' ' || type FROM journal.load('note', 1)`),
      ['1 row.inserted', '2 row.updated', '3 row.deleted', '4 row.inserted'],
    );
    assert.deepEqual(await db.rows(`SELECT * FROM journal.verify_all('note')`), []);
  }));

test('each life of an archived id stays with its tenant, and goes when it is trimmed', () =>
  withCluster({}, async (cluster) => {
    await cluster.psql(`${readSource('test/fixtures/tenants.sql')}
      ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
      CREATE POLICY own ON notes USING (tenant = current_setting('app.tenant'))`);
    const [db, north, south] = await cluster.connectMany(3);
    await north.query(`CALL be('north'); SELECT put('a', 'Written', 'n'), put('a', 'Deleted')`);
    await archiveKinds(db);
    await south.query(`CALL be('south'); SELECT put('a', 'Written', 's', 0)`);
    await archiveKinds(db);
    const seen = (tenant) => tenant.column('SELECT version::int FROM journal.events ORDER BY seq');
    assert.deepEqual([await seen(north), await seen(south)], [[1, 2], [3]]);
    assert.deepEqual(await south.value(`SELECT versions('a')`), ['3']);

    await db.query(`CALL journal.trim('note', 'infinity')`);
    assert.deepEqual([await seen(north), await seen(south)], [[], [3]]);
    assert.equal(await db.value('SELECT count(*) FROM journal_private.lives'), '0');
    assert.equal(await south.value(`SELECT put('a', 'Written', 's', 3)`), '4');
  }));

test('a writer waits only for the batch that moves its head', () =>
  withArchive(async (db, cluster) => {
    const [archiver, writer, holder] = await cluster.connectMany(3);
    await db.query(`SELECT journal.append('log', 'first', 'X');
      SELECT count(journal.append('log', 'many', 'X')) FROM generate_series(1, 9000)`);
    // These stop the first batch at its end, and the second at its last event.
    await db.query('BEGIN; LOCK journal_private.archive_directory IN SHARE MODE');
    await holder.query('BEGIN; SELECT FROM log_events WHERE version = 8999 FOR UPDATE');
    const archiving = archiver.value(`CALL journal.archive('log', 'infinity')`);
    await untilBlocked(db, archiver);
    assert.equal(await writer.value(`SELECT journal.append('log', 'many', 'X')`), '9001');
    const writing = writer.value(`SELECT journal.append('log', 'first', 'X')`);
    await untilBlocked(db, writer);
    await db.query('COMMIT');
    assert.equal(await writing, '2');
    await holder.query('COMMIT');
    assert.equal(await archiving, '9001');
  }));

test('verify_all reads no more pages an event once archived space is reused', () =>
  withArchive(async (db) => {
    const write = () =>
      db.query(`SELECT count(journal.append('person', 'p' || i % 50, 'Named', '{"name": "Ann"}'))
                FROM generate_series(1, 3000) i`);
    const pages = async () => {
      await db.query('VACUUM (TRUNCATE false) people, person_events');
      const explain = `EXPLAIN (ANALYZE, BUFFERS, FORMAT json) SELECT journal.verify_all('person')`;
      await db.query(explain);
      const [{ Plan }] = await db.value(explain);
      return Plan['Shared Hit Blocks'] + Plan['Shared Read Blocks'];
    };
    await write();
    const fresh = await pages();
    for (let round = 0; round < 3; round++) {
      await db.query(`CALL journal.archive('person', $1)`, [
        await db.value(`SELECT percentile_disc(0.7) WITHIN GROUP (ORDER BY recorded_at)::text
                        FROM person_events`),
      ]);
      await pages();
      await write();
    }
    const reused = await pages();
    assert.ok(reused / 4 <= fresh, `${fresh} pages, then ${reused} for four times the events`);
  }));
