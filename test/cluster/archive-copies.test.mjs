// Dumps, standbys and logical replicas carry the archive, and what could not is refused.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { archiveKinds } from '../lib/archive.mjs';
import { eventually, readSource, withCluster } from '../lib/index.mjs';

const logical = { settings: { wal_level: 'logical' } };
const everything = `
  SELECT md5(string_agg((id, kind, entity_id, version, type, data, meta, recorded_at)::text, '' ORDER BY id)),
         (SELECT count(*) FROM journal.load('log', 'lög1')) AS loaded
  FROM journal.events`;

test('a dump, a standby and a logical replica read the same', () =>
  withCluster(logical, async (cluster) => {
    await cluster.psql(readSource('test/fixtures/varied_events.sql'));
    const db = await cluster.connect();
    const live = await db.row(everything);
    await db.query('CREATE PUBLICATION everything FOR ALL TABLES');
    const dump = async (...flags) =>
      (await cluster.tool('pg_dump', ['--no-publications', ...flags])).stdout;
    await withCluster({ extension: false }, async (replica) => {
      await replica.psql(await dump('--schema-only'));
      await replica.sql(
        `CREATE SUBSCRIPTION copy CONNECTION '${cluster.conninfo()}' PUBLICATION everything`,
      );
      const copy = await replica.connect();
      await eventually(
        () => copy.value(`SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel`),
        { timeout: 90_000 },
      );
      await cluster.withStandby(async (standby) => {
        const reader = await standby.connect();
        await reader.query('BEGIN');
        assert.deepEqual(await reader.row(everything), live);
        await archiveKinds(db);
        await standby.catchUp(cluster);
        assert.deepEqual(await reader.row(everything), live);
      });
      await eventually(() => copy.value('SELECT count(*) = 0 FROM tally_events'));
      assert.deepEqual(await copy.row(everything), live);
      const { stdout } = await replica.tool('pg_dump', ['-t', 'tally_events', '--schema-only']);
      assert.match(stdout, /raw_seq SET \(n_distinct_inherited=-1\)/);
      await assert.rejects(copy.query(`CALL journal.archive('log', now())`), { code: '25006' });
    });
    await withCluster({ extension: false }, async (restored) => {
      await restored.psql(await dump());
      assert.deepEqual(await (await restored.connect()).row(everything), live);
    });
  }));

test('an archive can be restored into another encoding', () =>
  withCluster({ initdb: ['--encoding=LATIN1'] }, async (cluster) => {
    const db = await cluster.connect();
    await db.query(`SELECT journal.define_stream('log', any_type => true);
                    SELECT journal.append('log', 'lög1', 'Ä', '{"éé": "ü", "abc": 1}')`);
    await archiveKinds(db);
    await withCluster({ extension: false }, async (restored) => {
      await restored.psql((await cluster.tool('pg_dump', ['--encoding=UTF8'])).stdout);
      assert.deepEqual(
        await restored.sql(`SELECT type, data->>'éé' AS value FROM journal.load('log', 'lög1')`),
        [{ type: 'Ä', value: 'ü' }],
      );
    });
  }));

test('what depends on the events table refuses archiving, and its triggers do not fire', () =>
  withCluster(logical, async (cluster) => {
    const db = await cluster.connect();
    await db.query(`
      SELECT journal.define_stream('log', any_type => true); SELECT journal.append('log', 'a', 'X');
      CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'fired'; END $$;
      CREATE TRIGGER fail AFTER DELETE ON log_events FOR EACH ROW EXECUTE FUNCTION fail()`);
    const archive = () => db.value(`CALL journal.archive('log', now())`);
    for (const [create, drop, message] of [
      ['CREATE PUBLICATION p FOR TABLE log_events', 'DROP PUBLICATION p', /publication p/],
      ['CREATE UNIQUE INDEX i ON log_events (id)', 'DROP INDEX i', /index public.i/],
      [
        'CREATE TABLE t (seq bigint REFERENCES log_events)',
        'DROP TABLE t',
        /foreign key t_seq_fkey/,
      ],
    ]) {
      await db.query(create);
      await assert.rejects(archive(), { code: 'JN011', message });
      await db.query(drop);
    }
    await db.query(`CREATE PUBLICATION p FOR TABLE log_events, journal_private.archives,
      journal_private.archive_blocks, journal_private.archive_directory, journal_private.trims`);
    assert.equal(await archive(), '1');
    await assert.rejects(db.query('DROP EXTENSION journal'), { code: '2BP01' });
    assert.equal(await db.value(`SELECT journal.purge_all('log')`), '1');
    assert.equal(await db.value(`SELECT journal.append('log', 'a', 'X')`), '1');
  }));
