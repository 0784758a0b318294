// `make bench`: runs each benchmark alone. A missed target is reported; only an error fails the run.
import { selectedFiles } from '../lib/files.mjs';
import { root, run } from '../lib/process.mjs';
import { headings } from '../lib/results.mjs';

const files = await selectedFiles('test/bench/*.bench.mjs');
if (!files.length) {
  console.error('No benchmark matches.');
  process.exit(1);
}

console.log(`Columns: ${headings.join(', ')}. A ratio above 1 is in the journal's favour.`);
for (const file of files) {
  console.log(`\n${file}`);
  const started = Date.now();
  const { code } = await run(process.execPath, [file], {
    cwd: root,
    stdio: 'inherit',
    check: false,
  });
  console.log(
    `${code === 0 ? 'Took' : 'FAILED after'} ${Math.round((Date.now() - started) / 1000)} s`,
  );
  if (code !== 0) process.exitCode = 1;
}
