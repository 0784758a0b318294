// What 0.1.0 published still holds: its install script, and the SQL of its docs.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { describe, test } from 'node:test';
import { readSource, scratchFolder } from '../lib/index.mjs';
import { buildReleased, releasedRoot } from '../lib/released.mjs';
import { page, sqlOfPage } from '../lib/pages.mjs';

// One entry for each break that CHANGELOG.md lists: its upgrade step, applied to a page's text.
//   { page: 'docs/feed.md', was: 'the old text', now: 'the new text' }
const BREAKS = [
  { page: 'docs/tutorial.md', was: 'Lent requires reader IS NULL', now: 'Lent is not allowed' },
  {
    page: 'docs/erasure.md',
    was: 'An event with neither form is left as it is.',
    now: [
      'An event with data and no form is refused.\n\n```sql',
      `SELECT journal.define_event('customer', 'Noted', on_update => '');`,
      `SELECT journal.append('customer', 'c-1', 'Noted', '{"text": "x"}');`,
      `SELECT journal.forget('customer', 'c-1');`,
      '-- ERROR: NOT_ERASABLE\n```',
    ].join('\n'),
  },
];

const released = await buildReleased();
const read = (file) => fs.readFileSync(`${releasedRoot}/${file}`, 'utf8');

describe('0.1.0', released, () => {
  if (released.skip) return;

  test('sql/journal--0.1.0.sql is the script that it built', () => {
    assert.equal(readSource('sql/journal--0.1.0.sql'), read('build/journal--0.1.0.sql'));
  });

  const docs = fs.readdirSync(`${releasedRoot}/docs`).map((name) => `docs/${name}`);
  for (const file of ['README.md', ...docs]) {
    if (!sqlOfPage(`${releasedRoot}/${file}`).trim()) continue;
    test(`the SQL of ${file} runs`, async () => {
      let text = read(file);
      for (const { was, now } of BREAKS.filter((change) => change.page === file)) {
        assert.ok(text.includes(was), `The page does not have: ${was}`);
        text = text.replaceAll(was, () => now);
      }
      const copy = `${scratchFolder()}/${path.basename(file)}`;
      fs.writeFileSync(copy, text);
      // These pages write remarks and results alike, so only their errors can be compared.
      assert.deepEqual(await page(copy, { errorsOnly: true }), { passed: 1 });
    });
  }
});
