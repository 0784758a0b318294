// docs/reference.md lists the whole SQL interface, as the catalog has it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readSource, withCluster } from '../lib/index.mjs';

const page = readSource('docs/reference.md');
const section = (title) => page.split(/^## /m).find((part) => part.startsWith(`${title}\n`));
const found = (title, pattern) =>
  [...section(title).matchAll(pattern)].map((match) => match.slice(1).join(' '));

/** Writes a signature as the page does. */
const shortened = (signature) =>
  signature
    .replace(/, (IN)?OUT .*\)/, ')')
    .replace(/\bIN /g, '')
    .replace(/ DEFAULT (\S+?)(::[\w [\]]+)?(?=[,)])/g, ' = $1')
    .replace(/'00:00:0?(\d+)'/g, (_, seconds) => (seconds === '0' ? `'0'` : `'${seconds}s'`))
    .replace(/ (text(?!\[)|any(compatible|element)\w*)\b/g, '')
    .replaceAll('timestamp with time zone', 'timestamptz')
    .replace(/^((?:drop_|untrack).*?)(, )?if_exists boolean = false/, '$1');

test('the reference has every call, view, error and setting, and no other', () =>
  withCluster({}, async (cluster) => {
    const db = await cluster.connect();
    const same = async (listed, query, written = (text) => text) =>
      assert.deepEqual(listed.sort(), (await db.column(query)).map(written).sort());

    await same(
      found('Calls', /`((?:CALL )?[a-z_]+\(.*?\))`/g),
      `SELECT CASE prokind WHEN 'p' THEN 'CALL ' ELSE '' END
              || format('%s(%s)', proname, pg_get_function_arguments(oid))
       FROM pg_proc WHERE pronamespace = 'journal'::regnamespace`,
      shortened,
    );
    await same(
      found('Views', /^\| `(\w+)` \|.*\| `(.*)` \|$/gm),
      `SELECT relname || ' ' || string_agg(attname, ', ' ORDER BY attnum)
       FROM pg_class JOIN pg_attribute ON attrelid = oid AND attnum > 0
       WHERE relnamespace = 'journal'::regnamespace AND relname NOT IN ('event', 'events')
       GROUP BY relname`,
    );
    await same(
      found('Errors', /^\| (\w+) \| `(\w+)` \| (\d+) \|/gm),
      `SELECT concat_ws(' ', sqlstate, code, http_status) FROM journal.errors`,
    );
    await same(
      found('Settings', /^\| `(journal\.\w+)` \|/gm),
      `SELECT name FROM pg_settings WHERE name LIKE 'journal.%'`,
    );
  }));
