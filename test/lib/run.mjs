// `make test` and its relatives: finds a task's test files, runs JOBS of them at a time, and counts.
import os from 'node:os';
import { templateData } from './cluster.mjs';
import { selectedFiles } from './files.mjs';
import { buildReleased } from './released.mjs';

const task = process.argv[2];
if (task !== 'test') process.env.TIMEOUT ??= '3600';
if (task === 'assert') process.env.DISCARD_CACHES ??= '1';
const { isolation, nodeTest, pgtap, regress } = await import('./suites.mjs');
const { page, sqlOfPage } = await import('./pages.mjs');

const quickSuites = [
  ['examples/*/*.test.mjs test/{cluster,clients,upgrade}/*.test.mjs', nodeTest],
  ['test/specs/*.spec', isolation],
  ['test/sql/*.sql', regress],
  ['test/tap/*.sql', pgtap],
  ['README*.md docs/*.md', page],
];
const suites = {
  test: quickSuites,
  assert: quickSuites,
  soak: [['test/soak/*.test.mjs', nodeTest]],
  packages: [['test/packages/*.test.mjs', nodeTest]],
}[task];

const queue = [];
for (const [wildcard, suite] of suites) {
  for (const file of await selectedFiles(wildcard)) {
    if (suite !== page || sqlOfPage(file).trim()) queue.push({ file, suite });
  }
}
if (!queue.length) {
  console.error('No test file matches.');
  process.exit(1);
}

const total = { passed: 0, failed: 0, skipped: 0 };
const failedFiles = [];

async function work() {
  while (queue.length) {
    const { file, suite } = queue.shift();
    const started = Date.now();
    const result = await suite(file).catch((error) => ({ failed: 1, report: error.stack }));
    for (const name in total) total[name] += result[name] ?? 0;
    if (result.failed) failedFiles.push(file);
    const status = result.failed ? 'FAIL' : result.passed ? 'ok  ' : 'skip';
    console.log(`${status} ${file} (${((Date.now() - started) / 1000).toFixed(1)} s)`);
    if (result.report) console.log(result.report.trimEnd().replace(/^/gm, '     '));
  }
}

// Ahead of the tests, so that the build does not count against their time limit.
if (queue.some(({ file }) => file.startsWith('test/upgrade/'))) await buildReleased();
await templateData();
const jobs = Number(process.env.JOBS ?? (task === 'soak' ? 1 : Math.min(os.cpus().length, 4)));
await Promise.all(Array.from({ length: jobs }, work));

if (failedFiles.length) console.log(`\nFailed: ${failedFiles.join(' ')}`);
const skipped = total.skipped ? `, ${total.skipped} skipped` : '';
console.log(`${total.passed} passed, ${total.failed} failed${skipped}`);
process.exitCode = total.failed ? 1 : 0;
