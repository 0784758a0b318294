// The plainest possible JSON Schema validator, as the fuzz's second opinion. It knows the keywords
// that the fuzz generates, and references of the forms # and #/$defs/name.

const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
const typeOf = (value) => (value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value);
const canonical = (value) =>
  JSON.stringify(value, (_, part) =>
    isObject(part) ? Object.fromEntries(Object.entries(part).sort(byName)) : part,
  );
const byName = ([a], [b]) => (a < b ? -1 : 1);
const within = (count, least = 0, most = Infinity) => count >= least && count <= most;

/** Whether the pattern matches from some character on. Unanchored, V8 also starts inside surrogate pairs. */
export const matches = (pattern, text) => new RegExp(`^[^]*?(?:${pattern})`, 'u').test(text);

export const fits = (schema, value) => evaluate(schema, schema, value) !== null;

/** The items or properties that `s` evaluated, or null if `value` does not fit. */
function evaluate(root, s, value) {
  if (typeof s === 'boolean') return s ? [] : null;
  const seen = [];
  const holds = (schema, part) => evaluate(root, schema, part) !== null;
  const here = (schema) => {
    const found = evaluate(root, schema, value);
    seen.push(...(found ?? []));
    return found !== null;
  };
  const at = (schema, key) => seen.push(key) && holds(schema, value[key]);
  const has = (name) => Object.hasOwn(value, name);
  const keys = Array.isArray(value) ? [...value.keys()] : isObject(value) ? Object.keys(value) : [];
  const rest = (schema) =>
    keys.filter((key) => !seen.includes(key)).every((key) => at(schema, key));

  // In this order, `seen` holds what each keyword is meant to see.
  const byType = {
    number: {
      minimum: (n) => value >= n,
      maximum: (n) => value <= n,
      exclusiveMinimum: (n) => value > n,
      exclusiveMaximum: (n) => value < n,
      multipleOf: (n) => value % n === 0,
    },
    string: {
      minLength: (n) => [...value].length >= n,
      maxLength: (n) => [...value].length <= n,
      pattern: (pattern) => matches(pattern, value),
    },
    array: {
      minItems: (n) => keys.length >= n,
      maxItems: (n) => keys.length <= n,
      uniqueItems: (on) => !on || new Set(value.map(canonical)).size === keys.length,
      prefixItems: (list) => list.slice(0, keys.length).every(at),
      items: rest,
      contains: (schema) => {
        const found = keys.filter((i) => holds(schema, value[i]));
        seen.push(...found);
        return within(found.length, s.minContains ?? 1, s.maxContains);
      },
    },
    object: {
      minProperties: (n) => keys.length >= n,
      maxProperties: (n) => keys.length <= n,
      required: (names) => names.every(has),
      propertyNames: (schema) => keys.every((name) => holds(schema, name)),
      properties: (map) => keys.every((name) => !Object.hasOwn(map, name) || at(map[name], name)),
      patternProperties: (map) =>
        Object.keys(map).every((p) => keys.every((name) => !matches(p, name) || at(map[p], name))),
      additionalProperties: rest,
      dependentRequired: (map) =>
        Object.keys(map)
          .filter(has)
          .every((name) => map[name].every(has)),
      dependentSchemas: (map) =>
        Object.keys(map)
          .filter(has)
          .every((name) => here(map[name])),
    },
  };
  const rules = {
    type: (names) =>
      [names]
        .flat()
        .some((name) => name === typeOf(value) || (name === 'integer' && Number.isInteger(value))),
    const: (constant) => canonical(constant) === canonical(value),
    enum: (list) => list.map(canonical).includes(canonical(value)),
    ...byType[typeOf(value)],
    $ref: (target) => here(target === '#' ? root : root.$defs[target.split('/')[2]]),
    allOf: (list) => list.every(here),
    anyOf: (list) => list.filter(here).length > 0,
    oneOf: (list) => list.filter(here).length === 1,
    not: (schema) => !holds(schema, value),
    if: (schema) => here((here(schema) ? s.then : s.else) ?? true),
    [Array.isArray(value) ? 'unevaluatedItems' : 'unevaluatedProperties']: rest,
  };
  return Object.entries(rules).every(([name, rule]) => !(name in s) || rule(s[name])) ? seen : null;
}
