// Reads the archive's and the seal's tables by docs/internals/formats.md alone.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { wrap } from './envelope.mjs';

class Reader {
  constructor(bytes) {
    this.rest = bytes;
  }
  take(count) {
    assert.ok(count <= this.rest.length);
    const taken = this.rest.subarray(0, count);
    this.rest = this.rest.subarray(count);
    return taken;
  }
  byte() {
    return this.take(1)[0];
  }
  number() {
    const byte = BigInt(this.byte());
    return byte < 128n ? byte : byte - 128n + 128n * this.number();
  }
  offsetFrom(base) {
    const number = this.number();
    return BigInt.asIntN(64, base + ((number >> 1n) ^ -(number & 1n)));
  }
  string() {
    return this.take(Number(this.number()));
  }
  section() {
    return new Reader(this.string());
  }
}

const times = (count, make) => Array.from({ length: count }, make);

function unwrap(content) {
  assert.deepEqual(wrap(content.subarray(5)), content);
  return new Reader(content.subarray(5));
}

function numberText([header, ...words]) {
  const [isNegative, scale, weight] =
    header & 0x8000
      ? [header & 0x2000, (header >> 7) & 63, (header << 25) >> 25]
      : [header & 0x4000, header & 0x3fff, (words.shift() << 16) >> 16];
  const digits = words.reduce((sum, word) => sum * 10000n + BigInt(word), 0n);
  const shift = BigInt(4 * (weight + 1 - words.length) + scale);
  const scaled = shift < 0n ? digits / 10n ** -shift : digits * 10n ** shift;
  const text = String(scaled).padStart(scale + 1, '0');
  const unsigned = scale ? `${text.slice(0, -scale)}.${text.slice(-scale)}` : text;
  return isNegative ? `-${unsigned}` : unsigned;
}

function jsonText(reader) {
  const head = Number(reader.number());
  const [size, tag] = [head >> 3, head & 7];
  const values = () => times(size, () => jsonText(reader));
  if (tag === 0) return JSON.stringify(String(reader.take(size)));
  if (tag === 1) return numberText(times(size, () => reader.take(2).readUInt16LE()));
  if (tag === 5) return `[${values().join(', ')}]`;
  if (tag !== 6) return ['false', 'true', 'null'][tag - 2];
  const members = values().map((key) => `${key}: ${jsonText(reader)}`);
  return `{${members.join(', ')}}`;
}

function pool(reader, count, decode) {
  const values = [];
  const next = () => values[values.push(decode(reader.string())) - 1];
  return [...reader.take(count)].map((nth) => (nth ? values[nth - 1] : next()));
}

/** The events of a block in UTF-8, with uuids in hex and with data and meta as JSON text. */
export function readBlock(content) {
  const block = unwrap(content);
  assert.equal(block.byte(), 6);
  const uuidEnds = block.section();
  const frame = new Reader(execFileSync('zstd', ['-dc'], { input: block.rest }));
  const flags = [...frame.string()];
  const [seqs, versions, recordings, rare, uuidStarts] = times(5, () => frame.section());
  const json = (bytes) => jsonText(new Reader(bytes));
  const [ids, types, data, meta] = [String, String, json, json].map((decode) =>
    pool(frame.section(), flags.length, decode),
  );

  let uuidStart = 0n;
  const uuid = () => {
    const start = Buffer.alloc(8);
    start.writeBigInt64BE((uuidStart = uuidStarts.offsetFrom(uuidStart)));
    return Buffer.concat([start, uuidEnds.take(8)]).toString('hex');
  };
  const zeros = '0'.repeat(32);
  let event = { seq: 0n, version: 0n, recorded_at: 0n, command_id: zeros, correlation_id: zeros };
  return flags.map((flag, i) => {
    event = { ...event, entity_id: ids[i], type: types[i], data: data[i], meta: meta[i] };
    event.seq = seqs.offsetFrom(event.seq);
    event.version = versions.offsetFrom(event.version);
    event.recorded_at = recordings.offsetFrom(event.recorded_at);
    event.cause_seq = flag & 16 ? rare.offsetFrom(event.seq) : null;
    event.erased_at = flag & 32 ? rare.offsetFrom(event.recorded_at) : null;
    event.id = uuid();
    if (!(flag & 1)) event.command_id = flag & 2 ? event.id : uuid();
    if (!(flag & 4)) event.correlation_id = flag & 8 ? event.command_id : uuid();
    return event;
  });
}

/** The entries of a page of the directory, each with the key that leads to it. */
export function readPage(content) {
  const entries = [];
  for (const page = unwrap(content); page.rest.length;) {
    const [id, run] = [page.string(), page.section()];
    const state = run.byte() >> 1;
    let [version, , seq] = [run.offsetFrom(0n), run.offsetFrom(0n), 0n];
    for (; run.rest.length; version++) {
      const key = Buffer.concat([Buffer.of(0), id, Buffer.alloc(9)]);
      key.writeBigUInt64BE(version + 2n ** 63n, key.length - 8);
      seq = run.offsetFrom(seq);
      entries.push({ entity_id: String(id), version, seq, state, key });
    }
  }
  return entries;
}

const sha256 = (...parts) => createHash('sha256').update(Buffer.concat(parts)).digest();
const leafHash = (entry) => sha256(Buffer.of(0), entry);

function rootOf(leaves) {
  if (leaves.length === 1) return leaves[0];
  const split = 2 ** Math.floor(Math.log2(leaves.length - 1));
  return sha256(Buffer.of(1), rootOf(leaves.slice(0, split)), rootOf(leaves.slice(split)));
}

/** Pairs of a seq and the leaf hash that its event had before this change. */
function* leavesBefore(entry) {
  const reader = new Reader(entry);
  if (reader.take(17).toString('latin1')[0] === 'W') {
    const before = reader.take(114);
    yield [before.readBigInt64BE(1), leafHash(before)];
    return;
  }
  reader.take(reader.take(4).readUInt32BE());
  for (let seq = 0n; reader.rest.length;) yield [(seq += reader.number()), reader.take(32)];
}

/**
 * The root of the stored tree. `audit` and `changes` have `leaf` and `entry`, the rows of all three
 * are in order, and `eventEntry(seq, dataSalt, metaSalt)` gives the entry of a stored event.
 */
export function readRoot({ blocks, audit, changes, eventEntry }) {
  const placed = new Map([...audit, ...changes].map((row) => [+row.leaf, leafHash(row.entry)]));
  const changed = new Map(changes.flatMap(({ entry }) => [...leavesBefore(entry)]).reverse());
  const leavesOf = (block) => {
    const [steps, seeds] = [new Reader(block.seqs), new Reader(block.seeds)];
    let seq = BigInt(block.after_seq);
    const nextEvent = () => {
      seq += steps.number();
      const salts = sha256(seeds.take(block.seeds.length && 16));
      return (
        changed.get(seq) ?? leafHash(eventEntry(seq, salts.subarray(0, 16), salts.subarray(16)))
      );
    };
    const leaves = times(
      block.leaves,
      (_, i) => placed.get(block.number * 1024 + i) ?? nextEvent(),
    );
    if (leaves.length) assert.deepEqual(rootOf(leaves), block.hash);
    return leaves;
  };
  return rootOf(blocks.flatMap(leavesOf));
}
