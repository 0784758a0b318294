// Seeded random schemas, patterns and values. Well-formed ones must get the model's answer, and
// damaged ones an answer or one of the journal's errors. Each function returns a tally of outcomes.
import assert from 'node:assert/strict';
import { fits, matches } from './schema-model.mjs';

const names = ['a', 'b', 'k', 'ab', '', 'é', 'a/b'];
const letters = [
  'a',
  'a',
  'b',
  'b',
  'Z',
  '0',
  '_',
  '-',
  ' ',
  '\n',
  '.',
  'é',
  '\u00a0',
  '\u2028',
  '日',
  '😀',
];
// Sums of powers of two, so that JavaScript is exact too.
const numbers = [0, 1, -1, 2, 3, 0.5, 0.25, -1.5, 10, 2 ** 40];

const several = (random, least, most, make) =>
  Array.from({ length: random.int(least, most) }, make);
const mapOf = (random, make, keys = () => random.pick(names)) =>
  Object.fromEntries(several(random, 0, 3, () => [keys(), make()]));
const randomText = (random) => several(random, 0, 5, () => random.pick(letters)).join('');

export function randomValue(random, depth = 3) {
  const inner = () => randomValue(random, depth - 1);
  const scalars = [
    () => random.pick([null, true, false]),
    () => random.pick(numbers),
    () => random.pick(names),
    () => randomText(random),
  ];
  const containers = [
    () => several(random, 0, random.chance(0.03) && depth === 1 ? 140 : 4, inner),
    () => mapOf(random, inner),
    () => ({ ...mapOf(random, inner), k: random.pick(names) }),
  ];
  return random.pick(depth > 0 && random.chance(0.6) ? containers : scalars)();
}

const escapes = [
  '\\d',
  '\\D',
  '\\w',
  '\\W',
  '\\s',
  '\\S',
  '\\n',
  '\\.',
  '\\x61',
  '\\u00e9',
  '\\u{1F600}',
  '\\ud83d\\ude00',
  '\\cJ',
];
const members = [...escapes, 'a', 'b', 'a-z', '0-9', ' -_', 'é-日', '\\-', '\\b', '.', '$', '😀'];

function randomPattern(random, depth = 2) {
  const inner = () => randomPattern(random, depth - 1);
  const term = () => {
    if (random.chance(0.12)) return random.pick(['^', '$', '^', '$', '\\b', '\\B']);
    if (depth > 0 && random.chance(0.05))
      return `(${random.pick(['?=', '?!', '?<=', '?<!'])}${inner()})`;
    const atom = random.pick([
      () => random.pick(letters),
      () => random.pick(escapes),
      () =>
        `[${random.pick(['', '^'])}${several(random, 0, 3, () => random.pick(members)).join('')}]`,
      () => (depth > 0 ? `(${random.pick(['', '?:'])}${inner()})` : '.'),
    ])();
    return random.chance(0.5)
      ? atom
      : atom + random.pick(['*', '+', '?', '*?', '{2}', '{0}', '{1,3}', '{2,}']);
  };
  const body = several(random, 1, 2, () => several(random, 0, 3, term).join('')).join('|');
  return random.chance(0.25) ? `^(?:${body})$` : body;
}

function randomSubschema(random, depth, targets) {
  if (random.chance(0.08)) return random.chance(0.7);
  const same = () => randomSubschema(random, depth - 1, targets);
  // Below a property or an item, any reference is free of cycles.
  const part = () => randomSubschema(random, depth - 1, ['#', '#/$defs/0', '#/$defs/1']);
  const one = (keywords, make) => () => ({ [random.pick(keywords)]: make() });
  const type = () =>
    random.pick(['null', 'boolean', 'integer', 'number', 'string', 'array', 'object', 'object']);
  const someNames = () => several(random, 0, 2, () => random.pick(names));
  const tagged = () => ({
    ...(random.chance(0.5) && { type: 'object', required: ['k'] }),
    properties: {
      ...mapOf(random, part),
      k: random.chance(0.7) ? { const: random.pick(names) } : { enum: someNames() },
    },
  });
  const leaves = [
    one(['type'], () => (random.chance(0.5) ? type() : several(random, 1, 4, type))),
    one(['const'], () => randomValue(random, 1)),
    one(['enum'], () => several(random, 0, 6, () => randomValue(random, 1))),
    one(['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum'], () => random.pick(numbers)),
    one(['multipleOf'], () => random.pick([1, 2, 0.5, 1.5, 10])),
    one(['minLength', 'maxLength', 'minItems', 'maxItems', 'minProperties', 'maxProperties'], () =>
      random.int(0, 3),
    ),
    one(['pattern'], () => randomPattern(random, 0)),
    one(['uniqueItems'], () => random.chance(0.9)),
    one(['required'], someNames),
    one(['dependentRequired'], () => mapOf(random, someNames)),
    () => (targets.length > 0 ? { $ref: random.pick(targets) } : {}),
  ];
  const branches = [
    one(['allOf', 'anyOf', 'oneOf'], () => several(random, 1, 3, same)),
    one(['anyOf', 'oneOf'], () =>
      several(random, 2, 3, () => (random.chance(0.9) ? tagged() : same())),
    ),
    one(['not', 'if', 'then', 'else'], same),
    () => ({ if: same(), then: same(), else: same() }),
    one(['dependentSchemas'], () => mapOf(random, same)),
    one(['properties'], () => mapOf(random, part)),
    one(['patternProperties'], () => mapOf(random, part, () => randomPattern(random, 0))),
    one(['prefixItems'], () => several(random, 1, 3, part)),
    one(['items', 'contains', 'additionalProperties', 'propertyNames'], part),
    one(['unevaluatedItems', 'unevaluatedProperties'], () => random.chance(0.5) && part()),
    () => ({ contains: part(), minContains: random.int(0, 2), maxContains: random.int(1, 3) }),
  ];
  const keyword = () => random.pick(depth > 0 && random.chance(0.7) ? branches : leaves)();
  return Object.assign({}, ...several(random, 1, depth > 0 ? 3 : 2, keyword));
}

function randomSchema(random) {
  const $defs = { 0: randomSubschema(random, 2, ['#/$defs/1']), 1: randomSubschema(random, 1, []) };
  return { ...randomSubschema(random, 3, ['#/$defs/0', '#/$defs/1']), $defs };
}

/** The same schema behind so many ways to reach it that the validator must remember its answers. */
function fannedOut(schema) {
  const next = (i) => ({ $ref: i < 16 ? `#/$defs/${i + 1}` : 'inner' });
  const links = Array.from({ length: 17 }, (_, i) => [i, { allOf: [{ if: next(i) }, next(i)] }]);
  return {
    $ref: '#/$defs/0',
    $defs: { ...Object.fromEntries(links), inner: { ...schema, $id: 'inner' } },
  };
}

const answers = (session, schema, values) =>
  session.column(
    'SELECT journal.validate($1, value) FROM jsonb_array_elements($2) WITH ORDINALITY ORDER BY ordinality',
    [JSON.stringify(schema), JSON.stringify(values)],
  );

export function count(tally, outcome) {
  tally[outcome] = (tally[outcome] ?? 0) + 1;
}

async function compareWithModel(session, rounds, makeCase) {
  const tally = {};
  for (let round = 0; round < rounds; round++) {
    const { schema, values, expected } = makeCase();
    const shown = (value) => JSON.stringify({ schema, value });
    const found = await answers(session, schema, values).catch((error) =>
      assert.fail(`${error}: ${shown(values)}`),
    );
    for (const [i, value] of values.entries()) {
      if ((found[i] === null) !== expected(value))
        assert.fail(`${JSON.stringify(found[i])} for ${shown(value)}`);
      count(tally, found[i] === null ? 'valid' : 'invalid');
    }
  }
  return tally;
}

export const fuzzSchemas = (session, random, rounds) =>
  compareWithModel(session, rounds, () => {
    const schema = randomSchema(random);
    const values = several(random, 20, 20, () => randomValue(random));
    return {
      schema: random.chance(0.1) ? fannedOut(schema) : schema,
      values,
      expected: (value) => fits(schema, value),
    };
  });

export const fuzzPatterns = (session, random, rounds) =>
  compareWithModel(session, rounds, () => {
    const pattern = randomPattern(random);
    const values = several(random, 20, 20, () => randomText(random));
    return { schema: { pattern }, values, expected: (text) => matches(pattern, text) };
  });

const splinters = [
  ...'\\()[]{}^$|*+?-,:<>=!#/%~.@"0129uxckpPT é',
  '😀',
  '{300}',
  '%00',
  '%ff',
  '~2',
  '../',
  '//',
  '\\u{',
];
const wellFormed = [
  '0198c0de-1234-7abc-8def-0123456789ab',
  '2028-02-29T23:59:60.5Z',
  '2028-02-29',
  '23:59:60-00:00',
  '"a\\"b"@[IPv6:::1]',
  'a.b@c-d.example',
  '#/$defs/0',
  '#/allOf/0',
  'http://a.example/b/../c?d#e',
  'urn:a:b',
];

/** `text` with a few characters removed, or with `pieces` put in. */
export function damagedText(random, text, pieces = splinters) {
  const characters = [...text];
  for (let edits = random.int(1, 3); edits > 0; edits--) {
    characters.splice(
      random.int(0, characters.length),
      random.int(0, 2),
      ...several(random, 0, 1, () => random.pick(pieces)),
    );
  }
  return characters.join('');
}

function damaged(random, part) {
  if (typeof part === 'string' && random.chance(0.1)) return damagedText(random, part);
  if (random.chance(0.005)) return randomValue(random, 2);
  if (typeof part !== 'object' || part === null) return part;
  if (Array.isArray(part)) return part.map((item) => damaged(random, item));
  const entries = Object.entries(part).map(([name, value]) => [name, damaged(random, value)]);
  if (random.chance(0.03)) {
    entries.push([
      random.pick(['$ref', '$id', '$anchor']),
      damagedText(random, random.pick(wellFormed)),
    ]);
  }
  return Object.fromEntries(entries);
}

export async function fuzzDamaged(session, random, rounds) {
  const tally = {};
  for (let round = 0; round < rounds; round++) {
    const schema = random.pick([
      () => damaged(random, randomSchema(random)),
      () => ({ pattern: damagedText(random, randomPattern(random)) }),
      () => ({ format: random.pick(['uuid', 'date-time', 'date', 'time', 'email']) }),
    ])();
    const values = several(random, 10, 10, () =>
      random.chance(0.5) ? randomValue(random) : damagedText(random, random.pick(wellFormed)),
    );
    const outcome = await answers(session, schema, values).then(
      () => 'answered',
      (error) => error.code ?? error.message,
    );
    assert.match(
      outcome,
      /^(answered|JN011|JN017)$/,
      `${outcome} for ${JSON.stringify({ schema, values })}`,
    );
    count(tally, outcome);
  }
  return tally;
}
