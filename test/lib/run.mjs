// `make test` and `make soak`: finds the test files, runs JOBS of them at a time, and counts.
import os from 'node:os';
import { templateData } from './cluster.mjs';
import { selectedFiles } from './files.mjs';

const soak = process.argv[2] === 'soak';
if (soak) process.env.TIMEOUT ??= '3600';
const { isolation, nodeTest, page, pgtap, regress, sqlOfPage } = await import('./suites.mjs');

const suites = soak
  ? [['test/soak/*.test.mjs', nodeTest]]
  : [
      ['test/{cluster,clients}/*.test.mjs examples/*/*.test.mjs', nodeTest],
      ['test/specs/*.spec', isolation],
      ['test/sql/*.sql', regress],
      ['test/tap/*.sql', pgtap],
      ['README*.md docs/*.md', page],
    ];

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

await templateData();
const jobs = Number(process.env.JOBS ?? (soak ? 1 : Math.min(os.cpus().length, 4)));
await Promise.all(Array.from({ length: jobs }, work));

if (failedFiles.length) console.log(`\nFailed: ${failedFiles.join(' ')}`);
const skipped = total.skipped ? `, ${total.skipped} skipped` : '';
console.log(`${total.passed} passed, ${total.failed} failed${skipped}`);
process.exitCode = total.failed ? 1 : 0;
