// The schemas of zod, TypeBox and pydantic, made by the documented recipes, judge values as those
// libraries do. pydantic's verdicts are recorded by test/fixtures/pydantic_cases.py.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { Type as Type0 } from '@sinclair/typebox';
import { Value as Value0 } from '@sinclair/typebox/value';
import Type1 from 'typebox';
import Value1 from 'typebox/value';
import { z } from 'zod';
import { readSource, startCluster } from '../lib/index.mjs';

const page = readSource('docs/entities.md');
const [fromZod, fromTypeBox] = [...page.matchAll(/```js\n(.*?)```/gs)].map(
  ([, recipe]) => new Function('model', 'z', `return ${recipe}`),
);
const pydantic = JSON.parse(readSource('test/fixtures/pydantic-cases.json'));

let cluster, session;
before(async () => {
  cluster = await startCluster();
  session = await cluster.connect();
  await session.query(`SELECT journal.define_stream('s')`);
});
after(() => cluster.destroy());

const define = (schema) =>
  session.query(`SELECT journal.define_event('s', 'E', schema => $1, replace => true)`, [schema]);

async function agrees(schema, values, isValid) {
  await define(schema);
  const verdicts = new Set();
  for (const value of values) {
    const json = JSON.stringify(value);
    const fits = await session.value('SELECT journal.validate($1, $2) IS NULL', [schema, json]);
    assert.equal(fits, isValid(value), `${json} against ${JSON.stringify(schema)}`);
    verdicts.add(fits);
  }
  assert.equal(verdicts.size, 2, `one verdict on all values: ${JSON.stringify(schema)}`);
}

const tuples = [[], ['a'], ['a', 1], ['a', 'b'], ['a', 1, 2], ['a', 1, 'b'], {}];

test('zod', async () => {
  const strings = [
    '12:00',
    '12:00:00',
    '12:00:00Z',
    '2030-01-31T12:00:00',
    '2030-01-31T12:00:00Z',
    'jörg@müller.de',
    'https://example.com/ü a',
    'example.com',
    'P1DT0,5S',
    'aGk',
    'a.b',
  ];
  for (const model of [
    z.iso.time(),
    z.iso.datetime({ local: true }),
    z.iso.duration(),
    z.email({ pattern: z.regexes.unicodeEmail }),
    z.url(),
    z.base64url(),
    z.string().startsWith('a').lowercase(),
    z.tuple([z.string(), z.number()]),
    z.tuple([z.string()], z.number()),
  ]) {
    for (const schema of [fromZod(model, z), z.toJSONSchema(model, { target: 'draft-7' })]) {
      // Without the recipe, the format asks for ASCII.
      if (schema.format === 'email') continue;
      await agrees(schema, [...strings, ...tuples], (value) => model.safeParse(value).success);
    }
  }
});

for (const [name, Type, Value, tree] of [
  ['TypeBox 0', Type0, Value0, Type0.Recursive((self) => Type0.Array(self))],
  ['TypeBox 1', Type1, Value1, Type1.Cyclic({ T: Type1.Array(Type1.Ref('T')) }, 'T')],
]) {
  test(name, async () => {
    for (const model of [
      Type.Tuple([]),
      Type.Tuple([Type.String(), Type.Number()]),
      Type.Tuple([tree, tree]),
    ]) {
      const values = [...tuples, [[], [[]]], [[], [[1]]]];
      await agrees(fromTypeBox(model), values, (value) => Value.Check(model, value));
    }
  });
}

test('pydantic', async () => {
  assert.ok(page.includes(`python\n${pydantic.recipe}\`\`\``), 'record the cases again');
  for (const { schema, valid, invalid } of pydantic.enforced) {
    await agrees(schema, [...valid, ...invalid], (value) => valid.includes(value));
  }
});

test("an append is held to pydantic's bounds", async () => {
  await define({ properties: { n: pydantic.enforced[0].schema } });
  const append = (n) => session.value(`SELECT journal.append('s', '1', 'E', $1)`, [{ n }]);
  await assert.rejects(append(-1), /INVALID_DATA.*at least 0/);
  assert.equal(await append(0), '1');
});

test('a stored schema with a constraint that is not enforced still takes writes', async () => {
  const properties = { ...pydantic.refused.map(({ schema }) => schema), n: { type: 'integer' } };
  await session.query(
    `SELECT journal.define_stream('old'); SELECT journal.define_event('old', 'E')`,
  );
  await session.query(`UPDATE journal_private.event_types SET schema = $1 WHERE kind = 'old'`, [
    { properties, GE: 'a note' },
  ]);
  const later = await cluster.connect();
  const append = (n) => later.value(`SELECT journal.append('old', '1', 'E', $1)`, [{ n }]);
  assert.equal(await append(1), '1');
  await assert.rejects(append('x'), /INVALID_DATA/);
});
