// The archive's bytes are untrusted. The envelopes here are made from docs/internals/formats.md.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { archiveKinds } from '../lib/archive.mjs';
import { readSource, seededRandom, withCluster } from '../lib/index.mjs';
import { wrap } from '../lib/envelope.mjs';

const withArchive = (body) =>
  withCluster({}, async (cluster) => {
    await cluster.psql(readSource('test/fixtures/varied_events.sql'));
    const db = await cluster.connect();
    await archiveKinds(db);
    await body(db);
  });

// A Zstandard frame of one uncompressed block, so that a mutation reaches the decoder behind it.
function frame(body) {
  const header = Buffer.from('28b52ffda000000000000000', 'hex');
  header.writeUInt32LE(body.length, 5);
  header.writeUIntLE(body.length * 8 + 1, 9, 3);
  return Buffer.concat([header, body]);
}

function mutated(random, original) {
  let bytes = Buffer.from(original);
  for (let left = random.int(1, 3); left > 0; left--) {
    const at = random.int(0, bytes.length - 1);
    if (random.chance(0.85))
      bytes[at] = random.pick([0, 1, 0x7f, 0x80, 0xff, bytes[at] ^ (1 << random.int(0, 7))]);
    else
      bytes = Buffer.concat([
        bytes.subarray(0, at + 1),
        bytes.subarray(random.int(0, bytes.length)),
      ]);
  }
  return bytes;
}

// Gives the outcomes that it saw.
async function readMutants(db, rounds, update, mutant, read) {
  const outcomes = new Set();
  for (let round = 0; round < rounds; round++) {
    await db.query(update, [mutant()]);
    outcomes.add(
      await db.query(read).then(
        () => 'read',
        (error) => error.code,
      ),
    );
  }
  return outcomes;
}

test('the decoders survive mutated blocks and pages', () =>
  withArchive(async (db) => {
    const random = seededRandom();
    const { content, last_seq } = await db.row(`
      SELECT * FROM journal_private.archive_blocks WHERE first_seq > 1500 AND archive = 1 ORDER BY last_seq LIMIT 1`);
    const frameStart = 8 + (content[6] & 0x7f) + content[7] * 128;
    const body = execFileSync('zstd', ['-dc'], { input: content.subarray(frameStart) });
    const reframed = (bytes) =>
      wrap(Buffer.concat([content.subarray(5, frameStart), frame(bytes)]));
    const update = `UPDATE journal_private.archive_blocks SET content = $1 WHERE last_seq = ${last_seq}`;
    const read = `SELECT e::text, data @> data, data->'a', jsonb_hash(data) FROM journal.events e
                  WHERE seq BETWEEN ${last_seq - 63} AND ${last_seq}`;
    assert.deepEqual([...(await readMutants(db, 1, update, () => reframed(body), read))], ['read']);
    const block = () =>
      random.chance(0.8)
        ? reframed(mutated(random, body))
        : wrap(mutated(random, content.subarray(5)));
    const ofBlocks = await readMutants(db, 500, update, block, read);
    // A time may be out of range, and a string may be in an encoding that cannot be converted.
    for (const harmless of ['22008', '22P05', '42883']) ofBlocks.delete(harmless);
    assert.deepEqual([...ofBlocks].sort(), ['XX001', 'read']);
    await db.query(update, [content]);

    const page = await db.row(
      'SELECT * FROM journal_private.archive_directory WHERE archive = 1 ORDER BY key LIMIT 1',
    );
    const ofPages = await readMutants(
      db,
      200,
      `UPDATE journal_private.archive_directory SET content = $1 WHERE archive = 1 AND key = '\\x${page.key.toString('hex')}'`,
      () => wrap(mutated(random, page.content.subarray(5))),
      `SELECT count(*), journal.version('log', 'long') FROM journal.load('log', 'long') a, journal.load('log', 'lög1') b`,
    );
    ofPages.delete('JN018');
    assert.deepEqual([...ofPages].sort(), ['XX001', 'read']);
  }));

test('a damaged block is named, verify_all reports it, and the others stay readable', () =>
  withArchive(async (db) => {
    const { first_seq, last_seq } = await db.row(`
      UPDATE journal_private.archive_blocks SET content = set_byte(content, 40, get_byte(content, 40) # 1)
      WHERE last_seq = 3100 RETURNING *`);
    const name = `the archive block of kind "tally" for seq ${first_seq} to ${last_seq} is damaged`;
    await assert.rejects(db.query('TABLE journal.events'), { code: 'XX001', message: name });
    assert.equal(
      await db.value('SELECT count(*) FROM journal.events WHERE seq < $1', [first_seq]),
      `${first_seq - 1}`,
    );
    const found = await db.rows(`SELECT * FROM journal.verify_all('tally')`);
    assert.deepEqual(found[0], {
      entity_id: null,
      problem: 'DAMAGED_BLOCK',
      expected: null,
      actual: { error: name },
    });
    assert.ok(found.length > 1 && found.every(({ problem }) => problem === 'DAMAGED_BLOCK'));
    assert.equal((await db.row(`CALL journal.repair_all('tally')`)).repaired, '0');
  }));
