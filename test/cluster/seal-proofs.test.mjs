// Roots and proofs, judged by Sigstore's implementation of RFC 6962 and by the documented bytes.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { verifyMerkleInclusion } from '@sigstore/verify/dist/timestamp/merkle.js';
import { check, entryOf, text, time, uuid } from '../../examples/proof/check.mjs';
import { peakMemory } from '../lib/bench.mjs';
import { seededRandom, withCluster } from '../lib/index.mjs';

const options = { settings: { 'journal.workers': 'off' } };
const setup = `
  SELECT journal.define_stream('log', any_type => true), journal.define_seal('example.com/lög');
  SELECT journal.define_event('log', 'Said', erased => $$ event.data - 'name' $$)`;
const base64 = (value) => Buffer.from(value, 'base64');
const sha256 = (...parts) =>
  createHash('sha256')
    .update(Buffer.concat(parts.map((part) => Buffer.from(part))))
    .digest();

async function assertProved(session, seq, checkpoint) {
  const proof = await session.value('SELECT journal.prove($1, $2)', [seq, checkpoint]);
  const [, treeSize, root] = checkpoint.split('\n');
  const canonicalizedBody = entryOf(proof);
  const hashes = proof.path.map(base64);
  verifyMerkleInclusion({
    canonicalizedBody,
    inclusionProof: { logIndex: proof.index, treeSize, hashes, rootHash: base64(root) },
  });
  assert.deepEqual([proof.size, base64(proof.leaf)], [+treeSize, sha256([0], canonicalizedBody)]);
  assert.ok(check(proof, checkpoint));
  return proof;
}

test('proofs hold for trees that end before, at and after the edges of blocks', () =>
  withCluster(options, async (cluster) => {
    const random = seededRandom(1);
    const session = await cluster.connect();
    await session.query(setup);
    const audited = Number(await session.value('SELECT count(*) FROM journal.audit'));
    const checkpoints = [];
    let events = 0;
    for (const size of [4, 5, 6, 7, 8, 9, 1023, 1024, 1025, 2048, 3000, 3072, 4096, 5121]) {
      await session.query(
        `SELECT journal.append('log', n % 300, 'Said', jsonb_build_object('name', 'é' || n, 'n', n / 7.0))
         FROM generate_series($1::int, $2) n`,
        [events + 1, size - audited],
      );
      events = size - audited;
      const checkpoint = await session.value('SELECT journal.seal()');
      assert.equal(checkpoint.split('\n')[1], String(size));
      checkpoints.push({ checkpoint, events });
    }
    await session.query(`SELECT journal.forget('log', 150), journal.purge('log', 151)`);
    for (const { checkpoint, events } of checkpoints) {
      for (const seq of [1, events, random.int(1, events), random.int(1, events)]) {
        if (![150, 151].includes(seq % 300)) await assertProved(session, seq, checkpoint);
      }
    }
    const erased = await assertProved(session, 450, await session.value('SELECT journal.seal()'));
    assert.doesNotMatch(erased.event.data, /name/);
  }));

test('the root is that of the documented entries, in any encoding of the database', () =>
  withCluster(options, async (cluster) => {
    await cluster.sql(`CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0`);
    const session = await cluster.connect({ database: 'latin' });
    await session.query(`SET client_encoding = 'UTF8'; CREATE EXTENSION journal; ${setup}`);
    await session.query(
      `SELECT journal.append('log', 'é', 'Saïd', '{"ü": [1.50, "\\n"]}', meta => '{"ß": 1e3}')`,
    );
    const checkpoint = await session.value('SELECT journal.seal()');
    const rows = await session.rows(`SELECT id, to_json(at) AS at, role, action, kind, entity_id,
      details::text FROM journal_private.audit ORDER BY leaf`);
    const entries = rows.map(({ id, at, ...texts }) => [
      'A',
      uuid(id),
      time(at),
      ...Object.values(texts).map(text),
    ]);
    entries.push([entryOf(await assertProved(session, 1, checkpoint))]);
    const [a, b, c, d] = entries.map((parts) => sha256([0], ...parts));
    const root = sha256([1], sha256([1], a, b), sha256([1], c, d));
    assert.equal(checkpoint, `example.com/lög\n4\n${root.toString('base64')}\n`);
  }));

test('the hashed text of any JSON is the text that the server prints', () =>
  withCluster(options, async (cluster) => {
    const session = await cluster.connect();
    await session.query(setup);
    const values = [
      '{}',
      '[]',
      '[[], {}, [{}]]',
      '{"": {"": ""}}',
      '[null, true, false, -0.0, 1e40, 1.10]',
      JSON.stringify({ 'q"\\': '\u0001\t\n/\u007f😀', long: 'x'.repeat(100_000) }),
    ];
    await session.query(
      `SELECT journal.append('log', 1, 'Said', jsonb_build_object('v', value)) FROM unnest($1::jsonb[]) value`,
      [values],
    );
    const checkpoint = await session.value('SELECT journal.seal()');
    for (const index of values.keys()) await assertProved(session, index + 1, checkpoint);
  }));

test('a long text is hashed in pieces, to the same hash and in little memory', () =>
  withCluster(options, async (cluster) => {
    await cluster.sql(`CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0`);
    const session = await cluster.connect({ database: 'latin' });
    await session.query(`SET client_encoding = 'UTF8'; CREATE EXTENSION journal; ${setup};
      SELECT journal.append('log', 1, 'Said', jsonb_agg(repeat('é', 1000) || n)) FROM generate_series(1, 3000) n`);
    await assertProved(session, 1, await session.value('SELECT journal.seal()'));

    // No limit binds a plain write, and these few bytes print as 65 MB.
    await session.query(`CREATE TABLE notes (id int PRIMARY KEY, body jsonb); SELECT journal.track('notes');
      INSERT INTO notes SELECT 1, jsonb_agg(1e131071) FROM generate_series(1, 500)`);
    const gained = await peakMemory(session, () => session.query('SELECT journal.seal()'));
    if (!process.env.JOURNAL_PRELOAD) assert.ok(gained < 40, `${gained} MB`);
  }));
