import assert from 'node:assert/strict';
import { test } from 'node:test';
import { untilAsleep, withCluster } from '../lib/index.mjs';

const KINDS = `
  SELECT journal.define_stream('note', any_type => true), journal.define_stream('other', any_type => true);
  CREATE ROLE north LOGIN;
  GRANT SELECT ON note_events TO north;
  ALTER TABLE note_events ENABLE ROW LEVEL SECURITY;
  CREATE POLICY own ON note_events USING (entity_id = current_user)`;

test('wait ends at the first event that the caller may read', () =>
  withCluster({}, async (cluster) => {
    await cluster.psql(KINDS);
    const [writer, slow] = await cluster.connectMany(2);
    const reader = await cluster.connect({ user: 'north' });
    await writer.query(
      "SELECT journal.append('note', 'south', 'Made'), journal.append('other', 'north', 'Made')",
    );
    assert.equal(await reader.value("SELECT journal.wait(0, '1ms')"), false);
    assert.equal(await writer.value("SELECT journal.wait(0, '0', '{other,note,note}')"), true);
    assert.equal(await writer.value("SELECT journal.wait(1, '0', '{note}')"), false);

    await slow.query("BEGIN; SELECT journal.append('other', 'slow', 'Made')");
    await writer.query("SELECT journal.append('note', 'north', 'Made')");
    assert.equal(
      await reader.value("SELECT journal.wait(0, '0')"),
      false,
      'it is past the horizon',
    );
    await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ');
    const waiting = reader.value("SELECT journal.wait(0, '1h')");
    await untilAsleep(writer, reader);
    await writer.query(
      'ALTER TABLE note_events SET (fillfactor = 90); BEGIN; LOCK note_events; COMMIT',
    );
    await slow.query('ROLLBACK');
    assert.equal(await waiting, true);
    await reader.query('COMMIT');

    for (const [call, code] of [
      ["0, '0', '{other}'", '42501'],
      ["0, '0', '{none}'", 'JN014'],
      ["0, '-1s'", 'JN013'],
      ['NULL', 'JN013'],
    ]) {
      await assert.rejects(reader.query(`SELECT journal.wait(${call})`), { code }, call);
    }
  }));

test('wait works on a standby', () =>
  withCluster({}, async (cluster) => {
    await cluster.psql(KINDS);
    await cluster.withStandby(async (standby) => {
      await standby.catchUp(cluster);
      const [reader, observer] = await standby.connectMany(2);
      const waiting = reader.value("SELECT journal.wait(0, '1h')");
      await untilAsleep(observer, reader);
      await cluster.sql("SELECT journal.append('note', 'north', 'Made')");
      assert.equal(await waiting, true);
    });
  }));
