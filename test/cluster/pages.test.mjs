// The docs prove nothing unless a page that shows a wrong result fails.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { scratchFolder } from '../lib/index.mjs';
import { page } from '../lib/pages.mjs';

function runPage(examples) {
  const file = `${scratchFolder()}/page.md`;
  fs.writeFileSync(file, ['```sql', ...examples, '```'].join('\n'));
  return page(file, { extension: false });
}

test('a page passes when it shows what its statements give', async () => {
  const result = await runPage([
    'SELECT 1; SELECT 2;  -- 2',
    `VALUES (1, 'a'), (20, NULL);\n--   1 | a\n--  20 |`,
    'SELECT 1 AS a, 2 AS b;\n--  a | b\n--  1 | 2',
    `SELECT 'at ' || now() || '.';  -- at ….`,
    `SELECT E'two\\nlines';\n--  two\n--  lines`,
    'SELECT 1 WHERE false;  -- (0 rows)',
    "\n-- A remark; it isn't a result.\nSELECT  -- Nor is this.\n  $a$; -- $$ $a$;  -- ; -- $$",
    'SELECT 1 / 0;\n-- ERROR: division by zero',
  ]);
  assert.deepEqual(result, { passed: 1 });
});

test('each wrong result is reported with its line', async () => {
  const wrong = [
    'SELECT 1;  -- 2',
    'SELECT 12;  -- 1',
    'SELECT 105;  -- 1.5',
    'SELECT 1, 2;  -- 1',
    'VALUES (1), (2);  -- 1',
    'VALUES (1), (2);  -- …',
    'SELECT 1;\n--  1\n--  2',
    'VALUES (1), (2);\n--  2\n--  1',
    'SELECT 1 AS a;\n--  b\n--  1',
    'SELECT 1 WHERE false;  -- 1',
    'SELECT NULL;  -- (0 rows)',
    'RESET work_mem;  -- (0 rows)',
    'SELECT 1;\n-- ERROR: division by zero',
  ];
  const { failed, report } = await runPage([...wrong, 'SELECT 1 / 0;']);
  const lineOf = (i) => ['```sql', ...wrong.slice(0, i)].join('\n').split('\n').length + 1;
  assert.equal(failed, 1);
  assert.deepEqual(
    report.match(/(?<=page\.md:)\d+/g).map(Number),
    wrong.map((_, i) => lineOf(i)),
  );
});
