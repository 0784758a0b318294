// A reader that knows only docs/internals/formats.md gets what the server does.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { entryOf, text, time, uuid } from '../../examples/proof/check.mjs';
import { archiveKinds } from '../lib/archive.mjs';
import { readBlock, readPage, readRoot } from '../lib/formats.mjs';
import { readSource, withCluster } from '../lib/index.mjs';

const withChangedEvents = (body) =>
  withCluster({ settings: { 'journal.workers': 'off' } }, async (cluster) => {
    await cluster.psql(`${readSource('test/fixtures/varied_events.sql')}
      BEGIN;
      SELECT journal.bind('{}', cause_seq => 7);
      SELECT journal.append('log', 'caused', 'T', '[-12.5, -1e400, "a\\nb"]');
      COMMIT;
      SELECT journal.define_seal('example.com/formats'), journal.seal();
      SELECT journal.forget('tally', 't1'), journal.forget('tally', 't2');
      SELECT journal.purge('tally', 't2'), journal.purge('log', 'lög5');`);
    await body(await cluster.connect());
  });

test('blocks and the directory give the events that were archived', () =>
  withChangedEvents(async (db) => {
    const micros = (column) =>
      `(extract(epoch FROM ${column} - '2000-01-01Z') * 1e6)::bigint AS ${column}`;
    const hex = (column) => `replace(${column}::text, '-', '') AS ${column}`;
    const events = await db.rows(`
      SELECT kind, seq, entity_id, version, type, data::text, meta::text, cause_seq,
             ${['recorded_at', 'erased_at'].map(micros)}, ${['id', 'command_id', 'correlation_id'].map(hex)}
      FROM journal.events ORDER BY kind, seq`);
    await archiveKinds(db);
    const stored = (table, order) =>
      db.rows(`SELECT * FROM journal_private.${table}
               JOIN journal_private.archives ON number = archive ORDER BY kind, ${order}`);

    const read = (await stored('archive_blocks', 'last_seq')).flatMap(({ kind, content }) =>
      readBlock(content).map((event) => ({ kind, ...event })),
    );
    const asText = (_, value) => (typeof value === 'bigint' ? String(value) : value);
    assert.deepEqual(JSON.parse(JSON.stringify(read, asText)), events);

    const pages = await stored('archive_directory', 'key');
    const entries = pages.flatMap((page) =>
      readPage(page.content).map((entry) => {
        const leadsTo = ({ kind, key }) => kind === page.kind && key.compare(entry.key) >= 0;
        assert.equal(pages.find(leadsTo), page);
        assert.equal(entry.state, 0);
        return { kind: page.kind, ...entry };
      }),
    );
    const places = (list) => list.map((e) => [e.kind, e.entity_id, e.version, e.seq].join()).sort();
    assert.deepEqual(places(entries), places(events));
  }));

test("the seal's tables give the checkpoint's root", () =>
  withChangedEvents(async (db) => {
    const checkpoint = await db.value('SELECT journal.seal()');
    const events = new Map(
      (
        await db.column(`SELECT to_jsonb(e) || jsonb_build_object('data', data::text, 'meta', meta::text)
                         FROM journal.events e`)
      ).map((event) => [BigInt(event.seq), event]),
    );
    const audit = await db.rows(`
      SELECT leaf, id, to_json(at) AS at, ARRAY[role, action, kind, entity_id, details::text] AS texts
      FROM journal_private.audit`);

    const root = readRoot({
      blocks: await db.rows('SELECT * FROM journal_private.seal_blocks ORDER BY number'),
      changes: await db.rows('SELECT * FROM journal_private.seal_changes ORDER BY leaf'),
      audit: audit.map(({ leaf, id, at, texts }) => ({
        leaf,
        entry: Buffer.concat([Buffer.from('A'), uuid(id), time(at), ...texts.map(text)]),
      })),
      eventEntry: (seq, data_salt, meta_salt) =>
        entryOf({ event: events.get(seq), prefix: '', data_salt, meta_salt }),
    });
    assert.equal(root.toString('base64'), checkpoint.split('\n')[2]);
  }));
