// Seeded random reducers, rules and payloads. PostgreSQL is the second opinion: the same text, run
// as an UPDATE of a twin table, must give the same row, and a replay must give it again.
import assert from 'node:assert/strict';
import { count, damagedText, randomValue } from './schema-fuzz.mjs';

const table = (schema) => `CREATE TABLE ${schema}.things (
  id text PRIMARY KEY, version integer NOT NULL DEFAULT 0, n numeric DEFAULT 1.5, price numeric(10,2),
  i integer DEFAULT 2, big bigint, f float8, t text DEFAULT 'x', short varchar(3), b boolean, j jsonb DEFAULT '{}',
  at timestamptz, day date, span interval, list integer[] DEFAULT '{1,2}', mood mood, stock stock, pair pair,
  twice numeric GENERATED ALWAYS AS (n * 2) STORED)`;

const setup = `
  CREATE TYPE mood AS ENUM ('ok', 'sad');
  CREATE TYPE pair AS (x integer, y text);
  CREATE DOMAIN stock AS integer CHECK (VALUE >= 0);
  CREATE FUNCTION halved(numeric) RETURNS numeric IMMUTABLE LANGUAGE sql AS 'SELECT $1 / 2';
  CREATE FUNCTION shout(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN upper($1); END';
  CREATE FUNCTION stamp(label text, at timestamptz DEFAULT clock_timestamp()) RETURNS text IMMUTABLE
    RETURN label || extract(epoch FROM at);
  CREATE SCHEMA twin;
  ${table('public')};
  ${table('twin')};
  SELECT journal.define_entity('thing', 'public.things')`;

// By type: the forms that stand alone, then those in which <type> stands for another expression.
// prettier-ignore
const grammar = {
  int: [['i', 'things.i', '1', '(-3)', 'stock', 'list[1]', '(pair).x', "(event.data->>'i')::integer", "(event.data->'i')::int", 'NULL::int'],
    ['(<int> + <int>)', '(<int> % 7)', '(- <int>)', 'length(<text>)', 'cardinality(<list>)', '(<list>)[<int>]', '(<num>)::int', "(<json>->>'i')::int"]],
  num: [['n', 'price', 'twice', '0.10', '1e2', '(-2.5)', 'event.version', "(event.data->>'n')::numeric", "(event.data->>'i')::bigint", "(event.data->>'n')::numeric(8,1)"],
    ['(<num> + <int>)', '(<num> * <num>)', '(<num> / 4)', 'round(<num>, 2)', 'halved(<num>)', 'extract(day FROM <time>)', '(<json>->>(<text>))::numeric', '(<num>)::float8::numeric']],
  text: [['t', 'short', "'a''b'::text", "E'\\\\é\\n'::text", '$q$;--$q$::text', "(event.data->>'t')", 'event.type', 'event.entity_id', 'things.id', '(pair).y', 'mood::text'],
    ['(<text> || <text>)', '(<text> || <num>)', 'shout(<text>)', 'stamp(at => <time>, label => <text>)', '(<time>)::text', '(<json>)::text', '(<span>)::text', "format('%s/%L', <num>, <time>)", 'concat(<bool>, <list>)', 'substring(<text> FROM 2 FOR 2)',
      "trim(BOTH 'a' FROM <text>)", "to_char(<time>, 'YYYY Mon HH24')", 'lower(<text> COLLATE "C")', "(<json> #>> '{a,0}')", '(<text>)::varchar(2)', '((<num>)::float8 / 3)::text', 'convert_to(<text>, \'UTF8\')::text']],
  bool: [['b', 'true', 'true', 'false', "(event.data->>'b')::boolean", "(mood = 'ok')", '(event IS NULL)', '(pair IS NOT NULL)'],
    ['(<num> < <num>)', '(<bool> AND <bool>)', '(<bool> OR NOT <bool>)', '(<text> IS DISTINCT FROM <text>)', '(<int> IN (1, 2, <int>))', '(<int> = ANY (<list>))', '(<num> BETWEEN 0 AND <num>)', "(<text> LIKE 'a%')",
      '(<json> ? <text>)', '(<time> > <time>)', '((<int>, <text>) < (<int>, <text>))', '(<bool> IS NOT FALSE)', "(<json> @? '$.a')", '(<int> IN (0, 1, 2, 3, 4, 5, 6, 7, 8, 9))']],
  json: [['j', 'event.data', 'event.meta', `'{"i": 4}'::jsonb`, "(event.data->'j')", "(event.data['j'])", "(to_jsonb(event)->'data')"],
    ['(<json> || <json>)', "jsonb_build_object('i', <int>, 'at', <time>)", 'to_jsonb(<list>)', 'to_jsonb(<num>)', 'jsonb_build_array(<text>, <span>)', 'to_jsonb(ROW(<int>, <text>))']],
  time: [['at', 'event.recorded_at', "(event.data->>'at')::timestamptz", "'2030-03-30 12:00'::timestamptz", 'day::timestamptz', "(event.data->>'at')::date::timestamptz"],
    ['(<time> + <span>)', "date_trunc('day', <time>)", "(<time> AT TIME ZONE 'Asia/Tokyo')::timestamptz", '(<time>)::text::timestamptz', 'make_timestamptz(2030, 1, 2, 3, 4, 5)']],
  span: [['span', "interval '1 day'", "interval '-1 month 2 hours'", "'90'::interval minute"], ['(<time> - <time>)', '(<span> * <int>)', 'make_interval(days => <int>)']],
  list: [['list', "'{}'::int[]", 'list[2:]'], ['ARRAY[<int>, <int>]', '(<list> || <int>)', 'array_remove(<list>, <int>)', 'ARRAY[<num>]::int[]']],
};
const anyType = [
  'coalesce(<>, <>)',
  'CASE WHEN <bool> THEN <> ELSE <> END',
  'CASE <int> WHEN 1 THEN <> WHEN 2 THEN <> END',
  'nullif(<>, <>)',
  'greatest(<>, <>)',
];

// prettier-ignore
const assignments = [
  ['n = <num>', 'n = DEFAULT', "n = '2.50'"], ['price = <num>', 'price = round(<num>, 2)', 'price = <int>'], ['i = <int>', 'i = <num>', 'i = NULL'],
  ['big = <int>', 'big = event.seq'], ['f = <num>', 'f = <int>'], ['t = <text>', 't = <num>', 't = <time>', "t = 'now'", 't = event::text'], ['short = <text>', 'short = left(<text>, 3)'], ['b = <bool>'],
  ['j = <json>', "j['a'] = <json>", "j['a'][0] = '1'", "j['a'] = <json>, j[<text>] = j, j['c'] = '1'"], ['at = <time>', "at = '2030-01-02'"], ['day = (<time>)::date', 'day = <time>'], ['span = <span>'],
  ['list = <list>', 'list[1] = <int>', 'list[3] = <num>', 'list[1:2] = ARRAY[<int>, 5]', "list[2] = '7'", 'list[1] = <int>, list[coalesce(list[1] % 3, 2)] = <num>'], ["mood = (event.data->>'mood')::mood", "mood = 'sad'"],
  ['stock = <int>', 'stock = abs(<num>)'], ['pair = ROW(<int>, <text>)', 'pair.x = <int>', 'pair.y = <text>', "pair = '(1,a)'", 'pair.x = <int>, pair.y = <text>'],
];

function expand(random, form, depth) {
  return form.replace(/<(\w+)>/g, (_, type) => {
    const [plain, nested] = grammar[type];
    if (depth === 0 || random.chance(0.35)) return random.pick(plain);
    return expand(
      random,
      random.pick(random.chance(0.2) ? anyType : nested).replaceAll('<>', `<${type}>`),
      depth - 1,
    );
  });
}

function randomSetList(random) {
  if (random.chance(0.05)) return expand(random, '(i, t) = (<int>, <text>)', 2);
  return random
    .shuffled(assignments)
    .slice(0, random.int(1, 4))
    .map((forms) => expand(random, random.pick(forms), 2))
    .join(', ');
}

// prettier-ignore
const splinters = [..."()[],;'\".*=$\\:é", '--', '/*', '$1', '::', '.*', ' DEFAULT ', ' NULL ', ' WHERE true ', ' FROM things ', ' RETURNING 1 ', ' WHERE CURRENT OF c ', '; SELECT 1', ' OVER () ', ' COLLATE "C" ', '::text', '::regclass', '::record', '::unknown', '::money', '::void'];
// prettier-ignore
const intruders = ['(SELECT 1)', 'count(*)', 'sum(i)', 'generate_series(1, 2)', 'rank() OVER ()', 'grouping(i)', 'now()', 'random()', "stamp('a')", 'current_user', "'today'", "'now'::date", '$1', 'DEFAULT', 'NULL', "'1'", 'ROW()', 'ROW(event.*)',
  'ROW(things.*)', 'things', 'things.*', 'event', 'event.*', '(event).*', '(event).data', 'event.ctid', 'event.tableoid', 'event.xmin', 'ctid', 'version', 'ARRAY[]', 'ARRAY[event]', "ARRAY['a']", 'ROW(1, 2)', "ROW('a')", '(ROW(1, t)).f2',
  'xmlelement(name a)', 'pg_typeof(i)', "journal.reject('CONFLICT', 'no')", "journal.reject(message => t, code => 'CONFLICT')", "journal.version('thing', '1')", 'i::text::pair', 'event::text', 'event::text::journal.event'];

/** Damages characters, or puts something that does not belong where an operand was. */
function damage(random, text) {
  if (random.chance(0.4)) return damagedText(random, text, splinters);
  const operands = [...text.matchAll(/event\.\w+|'\w*'|\b\w{1,5}\b(?![('.])/g)];
  if (operands.length === 0) return random.pick(intruders);
  const { index, 0: operand } = random.pick(operands);
  return text.slice(0, index) + random.pick(intruders) + text.slice(index + operand.length);
}

// As text, for the numbers that JavaScript cannot hold.
// prettier-ignore
const fields = {
  i: [['0', '1', '7', '-2', '"3"', 'null'], ['1.0', '1.5', '2147483648', '-2147483648', '9007199254740993', '1e400', '1e1', '" 4 "', '"x"', '[1]', 'true']],
  n: [['0', '0.10', '19.99', '-3', '"1.5"'], ['1.234', '1e400', '1e-400', '9007199254740993', '"NaN"', '"Infinity"', '{}', '""']],
  t: [['"a"', '"abc"', '"é\'"', '"n"'], ['"abc   "', '"now"', '5', '"😀😀😀😀"', '{"a": 1}']],
  at: [['"2030-03-31T00:30:00Z"', '"2030-01-02 03:04"', '"01/02/2030"'], ['"now"', '" Today "', '"infinity"', '"epoch"', '"2030-02-30"', '"2030-01-01 12:00 EST"', '1']],
  b: [['true', 'false'], ['"yes"', '2']],
  mood: [['"ok"', '"sad"'], ['"OK"']],
};

function randomPayload(random) {
  if (random.chance(0.03)) return JSON.stringify(randomValue(random));
  const members = Object.entries(fields).map(
    ([name, [usual, odd]]) => `"${name}": ${random.pick(random.chance(0.1) ? odd : usual)}`,
  );
  return `{${[...members, `"j": ${JSON.stringify(randomValue(random, 2))}`].filter(() => random.chance(0.9))}}`;
}

const oddSettings = `SET LOCAL TimeZone = 'Pacific/Chatham'; SET LOCAL DateStyle = 'SQL, DMY'; SET LOCAL IntervalStyle = sql_standard;
  SET LOCAL extra_float_digits = -5; SET LOCAL bytea_output = escape; SET LOCAL search_path = twin`;
const plainSettings = `SET LOCAL TimeZone = UTC; RESET DateStyle; RESET IntervalStyle; RESET extra_float_digits;
  RESET bytea_output; RESET search_path`;

/** The first value of a statement, or the error that it was rolled back for. */
async function attempt(session, text, values) {
  await session.query('SAVEPOINT attempt');
  try {
    return { value: await session.value(text, values) };
  } catch (error) {
    // PostgreSQL's own parser calls a cast from the type unknown an internal error.
    const hidesInternal = /"cause": "XX/.test(error.detail) && !/from unknown/.test(error.message);
    if (!error.code || error.code.startsWith('XX') || hidesInternal) throw error;
    await session.query('ROLLBACK TO attempt');
    return { error };
  }
}

const rowOf = (session, schema) =>
  session.value(`SELECT (SELECT things::text FROM ${schema}.things)`);

/** Does by hand to the twin what the definition says. Gives `{error}`, `{rejected}` or `{}`. */
async function foldTwin(session, definition, event) {
  // OFFSET keeps the planner from evaluating the event in branches that are not taken.
  const source = `(SELECT ($1::journal.event).* OFFSET 0) event`;
  const ask = (text) =>
    attempt(session, `SELECT (${text}\n) IS TRUE FROM twin.things, ${source}`, [event]);
  const exists = (await rowOf(session, 'twin')) !== null;
  if (!exists) await session.query(`INSERT INTO twin.things (id) VALUES ('1')`);
  if (definition.require) {
    const { value, error } = await ask(definition.require);
    if (!value) return { error, rejected: !error };
  }
  if (exists && definition.delete_when) {
    const { value, error } = await ask(definition.delete_when);
    if (error) return { error };
    if (value) return attempt(session, 'DELETE FROM twin.things RETURNING 1');
  }
  const list = exists ? definition.on_update : definition.on_create;
  return attempt(
    session,
    `UPDATE twin.things SET version = event.version, ${list}\nFROM ${source} RETURNING 1`,
    [event],
  );
}

/** Appends one event. Returns the outcome, having checked it against the twin if `comparable`. */
async function append(session, random, definition, comparable, trail) {
  const data = randomPayload(random);
  trail.push(data);
  const before = await rowOf(session, 'public');
  const version = Number(await session.value(`SELECT journal.version('thing', '1')`));
  if (random.chance(0.5)) await session.query(oddSettings);
  const { error } = await attempt(session, `SELECT journal.append('thing', '1', 'Changed', $1)`, [
    data,
  ]);
  await session.query(plainSettings);

  // A refused event is not stored, so the twin gets a stand-in.
  const event = await session.value(
    `SELECT coalesce((SELECT e::text FROM journal.load('thing', '1', $1) e),
       ROW(1, NULL, 'thing', '1', $1 + 1, 'Changed', $2::jsonb, '{}', now(), NULL, NULL, NULL, NULL)::text)`,
    [version, data],
  );
  await session.query('SAVEPOINT twin');
  const twin = comparable ? await foldTwin(session, definition, event) : undefined;
  if (error) {
    await session.query('ROLLBACK TO twin');
    assert.equal(await rowOf(session, 'public'), before);
    // The journal is stricter than UPDATE about rounding and the clock.
    const stricter = ['JN012', 'JN013'].includes(error.code);
    if (twin && !stricter)
      assert.ok(
        error.code === 'PT409' ? twin.rejected : twin.error,
        `only the journal says ${error}`,
      );
    return error.code.match(/^(JN|PT)/) ? error.code : 'failed';
  }
  if (twin) {
    assert.ok(!twin.error && !twin.rejected, `only UPDATE says ${twin.error ?? 'no'}`);
    assert.equal(await rowOf(session, 'public'), await rowOf(session, 'twin'));
  }
  if (random.chance(0.5)) await session.query(oddSettings);
  const verdict = await session.row(`SELECT * FROM journal.verify('thing', '1')`);
  assert.ok(verdict.ok, JSON.stringify(verdict));
  await session.query(plainSettings);
  return 'written';
}

export async function fuzzReducers(session, random, rounds) {
  await session.query(setup);
  const tally = {};
  for (let round = 0; round < rounds; round++) {
    const definition = {
      on_create: randomSetList(random),
      on_update: randomSetList(random),
      require: random.chance(0.2) ? expand(random, '<bool>', 2) : null,
      delete_when: random.chance(0.2) ? expand(random, '<bool>', 2) : null,
    };
    const part = random.pick(Object.keys(definition));
    const isDamaged = random.chance(0.6) && definition[part] !== null;
    if (isDamaged) definition[part] = damage(random, definition[part]);

    const trail = [JSON.stringify(definition)];
    try {
      await session.query(`BEGIN; ${plainSettings}`);
      const { error } = await attempt(
        session,
        `SELECT journal.define_event('thing', 'Changed', on_create => $1, on_update => $2, require => $3, delete_when => $4)`,
        Object.values(definition),
      );
      count(tally, error?.code ?? 'defined');
      // Planning a well-formed expression may already run into an error of the data, class 22.
      if (error)
        assert.ok(
          error.code === 'JN011' && (isDamaged || /"cause": "22/.test(error.detail)),
          `${error}`,
        );
      for (let events = 0; !error && events < 3; events++) {
        count(tally, await append(session, random, definition, !isDamaged, trail));
      }
    } catch (error) {
      throw new Error(`${error.message}\n${trail.join('\n')}`, { cause: error });
    } finally {
      await session.query('ROLLBACK').catch(() => {});
    }
  }
  return tally;
}
