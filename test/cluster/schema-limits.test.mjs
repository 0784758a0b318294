// Large, deep and hostile schemas and values end in a result or a clear error, and can be cancelled.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { z } from 'zod';
import { eventually, startCluster } from '../lib/index.mjs';
import { privateKilobytes, processorMs } from '../lib/process.mjs';

let cluster, session;
before(async () => {
  // Work that grew exponentially or quadratically here would take hours.
  cluster = await startCluster({ settings: { statement_timeout: '30s' } });
  session = await cluster.connect();
});
after(() => cluster.destroy());

const validateText = (schema, text, on = session) =>
  on.value('SELECT journal.validate($1, $2)', [JSON.stringify(schema), text]);
const validate = (schema, value, on) => validateText(schema, JSON.stringify(value), on);
const range = (count) => [...Array(count).keys()];
const megabyte = 'a'.repeat(2 ** 20);

/** Definitions 0 to `levels`, each made from a reference to the next. */
function chain(levels, link, last) {
  const links = range(levels).map((i) => [i, link({ $ref: `#/$defs/${i + 1}` })]);
  return { $ref: '#/$defs/0', $defs: { ...Object.fromEntries(links), [levels]: last } };
}

test('a 1 MB string against patterns', async () => {
  for (const pattern of [
    '^(a+)+$',
    '^(a|aa)*$',
    '^(?!b)(?=.*a$)\\w+$',
    '^\\w*a\\w{20}$',
    '\\ba*$',
  ]) {
    assert.equal(await validate({ pattern }, megabyte), null, pattern);
  }
  for (const pattern of ['^(a+)+$', '(a*)*b', '^(?=.*b)']) {
    assert.equal((await validate({ pattern }, `${megabyte}é`)).path, '$', pattern);
  }
});

test('counts above 255 are exact', async () => {
  for (const [count, least, most] of [
    ['{300}', 300, 300],
    ['{256,}', 256, Infinity],
    ['{10,1000}', 10, 1000],
    ['{510,766}', 510, 766],
    ['{0,299}', 0, 299],
    ['{250,300}', 250, 300],
  ]) {
    for (const length of [0, 9, 10, 249, 255, 256, 299, 300, 301, 509, 510, 766, 767, 1000, 1001]) {
      const valid = (await validate({ pattern: `^.${count}$` }, 'é'.repeat(length))) === null;
      assert.equal(valid, length >= least && length <= most, `${count} on ${length}`);
    }
  }
});

test('a pattern of more characters than PostgreSQL exports colours for', async () => {
  const letters = range(2000).map((i) => String.fromCodePoint(0x4e00 + 2 * i));
  const schema = { pattern: `^[${letters.join('')}]+$` };
  assert.equal(await validate(schema, letters[0] + letters[1999]), null);
  assert.notEqual(await validate(schema, String.fromCodePoint(0x4e00 + 3997)), null);
});

test('nesting 10,000 deep', async () => {
  const deep = (levels, core = '') => '['.repeat(levels) + core + ']'.repeat(levels);
  const recursive = { anyOf: [{ type: 'array', items: { $ref: '#' } }, { type: 'null' }] };
  // The sanitizer's stack frames are larger. An event may nest 256 levels.
  const levels = process.env.ASAN_OPTIONS ? 256 : 1000;
  assert.equal(await validateText(recursive, deep(levels)), null);
  assert.deepEqual(await validateText(recursive, deep(levels, '1')), {
    path: `$${'[0]'.repeat(levels)}`,
    expected: 'an array or null',
  });
  // Only a server with a larger stack can parse such a value at all.
  await session.query(`SET max_stack_depth = '7MB'`);
  await session.query('CREATE TABLE deep AS SELECT $1::jsonb AS value, $2::jsonb AS schema', [
    deep(10_000),
    `${'{"not":'.repeat(10_000)}true${'}'.repeat(10_000)}`,
  ]);
  await session.query('RESET max_stack_depth');
  await assert.rejects(session.query('SELECT journal.validate($1, value) FROM deep', [recursive]), {
    code: 'JN017',
    message: /nested too deeply/,
  });
  await assert.rejects(session.query(`SELECT journal.validate(schema, '1') FROM deep`), {
    code: 'JN017',
    message: /more than 200 levels/,
  });
});

test('schemas past a limit are refused', async () => {
  for (const [schema, message] of [
    [{ description: megabyte.repeat(4) }, /4194304 bytes/],
    [{ allOf: range(50_000).map(() => true) }, /50000 subschemas/],
    [{ allOf: range(1001).map((i) => ({ pattern: `${i}` })) }, /1000 patterns/],
    [{ pattern: '('.repeat(10_000) }, /100 nested groups/],
    [{ pattern: megabyte }, /20000 bytes/],
    [{ $id: megabyte }, /2000 bytes/],
    [chain(10_000, (next) => next, true), /200 references/],
  ]) {
    await assert.rejects(validate(schema, 1), { code: 'JN017', message });
  }
});

test('references that fan out do not take exponential time', async () => {
  const number = { type: 'number' };
  assert.equal(
    await validate(
      chain(60, (next) => ({ allOf: [next, next] }), number),
      1,
    ),
    null,
  );
  const either = chain(60, (next) => ({ anyOf: [next, next] }), { minimum: 5 });
  assert.equal((await validate(either, 1)).path, '$');
  const text = chain(60, (next) => ({ allOf: [next, next] }), { pattern: '^a*$' });
  assert.equal(await validate(text, megabyte), null);

  const last = { properties: { a: number } };
  const closed = {
    ...chain(60, (next) => ({ anyOf: [next, next] }), last),
    unevaluatedProperties: false,
  };
  assert.equal(await validate(closed, { a: 1 }), null);
  assert.equal((await validate(closed, { a: 1, b: 2 })).path, '$.b');

  const twice = { items: { $ref: '#' } };
  const nested = (core) => '['.repeat(200) + core + ']'.repeat(200);
  assert.equal(await validateText({ allOf: [twice, twice], minimum: 0 }, nested('1')), null);
  assert.notEqual(await validateText({ anyOf: [twice, twice], minimum: 0 }, nested('-1')), null);
});

test('long arrays, enums and objects do not take quadratic time', async () => {
  const items = range(200_000).map((id) => ({ id }));
  assert.equal(await validate({ uniqueItems: true }, items), null);
  assert.notEqual(await validate({ uniqueItems: true }, [...items, { id: 7 }]), null);
  assert.equal(await validate({ items: { enum: range(100_000) } }, range(100_000)), null);

  const wide = (value) => Object.fromEntries(range(40_000).map((i) => [`p${i}`, value]));
  const schema = { allOf: [{ properties: wide(true) }], unevaluatedProperties: false };
  assert.equal(await validate(schema, wide(1)), null);
  assert.equal((await validate(schema, { ...wide(1), p1x: 1 })).path, '$.p1x');
});

test('slow checks can be cancelled', async () => {
  const other = await cluster.connect();
  const slow = {
    lookahead: [{ pattern: '(?=.*b)' }, megabyte],
    walk: [{ items: { allOf: range(40_000).map(() => true) } }, range(200_000)],
    compile: [{ allOf: range(1000).map((i) => ({ pattern: `(a?b?){255}${i}` })) }, ''],
  };
  for (const [name, [schema, value]] of Object.entries(slow)) {
    const spent = () => processorMs(session.processID);
    const start = spent();
    const outcome = assert.rejects(
      validate(schema, value),
      { message: /due to user request/ },
      name,
    );
    await eventually(() => spent() - start > 300);
    await other.query('SELECT pg_cancel_backend($1)', [session.processID]);
    await outcome;
    assert.ok(spent() - start < 5000, name);
  }
  assert.equal(await validate({ pattern: '(?=.*b)' }, 'ab'), null);
});

test(
  'a schema gives back its memory, patterns included',
  { skip: process.env.ASAN_OPTIONS && 'the sanitizer holds on to freed memory' },
  async () => {
    const fresh = await cluster.connect();
    const compileMany = () =>
      fresh.query(`SELECT count(journal.validate(jsonb_build_object('pattern', '(?=a)' || n,
                   'propertyNames', '{"pattern": "b"}'::jsonb), '1')) FROM generate_series(1, 3000) n`);
    const kilobytes = () => privateKilobytes(fresh.processID);
    await compileMany();
    const start = kilobytes();
    await compileMany();
    assert.ok(kilobytes() - start < 3000, `grew by ${kilobytes() - start} kB`);
  },
);

test('other encodings count and match characters as UTF-8 does', async () => {
  for (const [encoding, first, second] of [
    ['LATIN1', 'é', 'ÿ'],
    ['WIN1252', '€', 'œ'],
    ['EUC_JP', '日', '本'],
  ]) {
    await session.query(`CREATE DATABASE "${encoding}" ENCODING '${encoding}' TEMPLATE template0`);
    const other = await cluster.connect({ database: encoding });
    await other.query(`SET client_encoding = 'UTF8'; CREATE EXTENSION journal`);
    const escape = `\\u${second.codePointAt(0).toString(16).padStart(4, '0')}`;
    const schema = {
      $defs: { [first]: { maxLength: 2, pattern: `^${first}${escape}` } },
      properties: { [second]: { $ref: `#/$defs/${encodeURIComponent(first)}` } },
    };
    const check = (text) => validate(schema, { [second]: text }, other);
    assert.equal(await check(first + second), null, encoding);
    assert.deepEqual(await check(second + first), {
      path: `$."${second}"`,
      expected: `a string that matches ^${first}${escape}`,
    });
    assert.equal((await check(`${first}${second}x`)).expected, 'a string of at most 2 characters');
  }
});

test("zod's string schemas agree with zod", async () => {
  const samples = [
    '',
    'a@example.com',
    'a..b@example.com',
    '10.0.0.1',
    '10.0.0.1/8',
    '::1',
    '2001:db8::/32',
    'aGk=',
    'aGk',
    '+4930123456',
    'P1Y2DT3H',
    'P1W2D',
    '2028-02-29',
    '2030-02-29',
    '2030-01-01T00:00:00Z',
    '2030-01-01T00:00:00+01:00',
    '01ARZ3NDEKTSV4RRFFQ69G5FAV',
    'V1StGXR8_Z5jdHi6B-myT',
    '0198c0de-1234-7abc-8def-0123456789ab',
    'example.com',
    'a.b-',
    'ABC',
  ];
  const models = [
    z.email(),
    z.uuid(),
    z.uuidv7(),
    z.guid(),
    z.ulid(),
    z.nanoid(),
    z.cuid2(),
    z.ipv4(),
    z.ipv6(),
    z.cidrv4(),
    z.cidrv6(),
    z.base64(),
    z.e164(),
    z.hostname(),
    z.iso.date(),
    z.iso.duration(),
    z.iso.datetime(),
    z.iso.datetime({ offset: true }),
    z.string().uppercase(),
    z.string().startsWith('a.').endsWith('-'),
  ];
  for (const model of models) {
    const schema = z.toJSONSchema(model);
    for (const sample of samples) {
      const valid = (await validate(schema, sample)) === null;
      assert.equal(
        valid,
        model.safeParse(sample).success,
        `${JSON.stringify(schema)} on ${sample}`,
      );
    }
  }
});
