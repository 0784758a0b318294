// One function for each sort of test file. Each runs one file, on a cluster of its own, and gives
// `{passed, failed, skipped, report}`. The one for the docs is in pages.mjs.
import fs from 'node:fs';
import path from 'node:path';
import { crashIn, scratchFolder, withCluster } from './cluster.mjs';
import { root, run } from './process.mjs';

const { ACCEPT, DISCARD_CACHES, PG_CONFIG = 'pg_config', TIMEOUT } = process.env;
export const asTest = {
  check: false,
  timeout: 1000 * Number(TIMEOUT ?? 180),
  killSignal: 'SIGKILL',
};
const asSqlTest = {
  ...asTest,
  env: DISCARD_CACHES ? { PGOPTIONS: '-c debug_discard_caches=1' } : {},
};

// Discarding makes a statement thousands of times slower, so the test tools' own keep their caches.
const KEEP_CACHES = 'SET debug_discard_caches = 0';
const SPARE_PGTAP = `
  GRANT SET ON PARAMETER debug_discard_caches TO PUBLIC;
  SELECT format('ALTER FUNCTION %s ${KEEP_CACHES}', oid::regprocedure) FROM pg_proc
  WHERE proname IN ('ok', 'is', 'isnt', 'matches', 'cmp_ok', 'diag', 'no_plan', 'plan', 'finish') \\gexec`;

export const verdict = (problem) => (problem ? { failed: 1, report: problem } : { passed: 1 });
const readIfThere = (file) => (fs.existsSync(file) ? fs.readFileSync(file, 'utf8') : '');

/** As `withCluster`, but a crash fails the file even where no session noticed it. */
export function onCluster({ prepare, ...options }, body) {
  return withCluster(options, async (cluster) => {
    await prepare?.(cluster);
    const result = await body(cluster);
    const crash = crashIn(cluster.log());
    if (!crash) return result;
    return { ...result, failed: result.failed || 1, report: `${result.report ?? ''}\n${crash}` };
  });
}

async function compareWithExpected(driver, file, preface = '') {
  const { name } = path.parse(file);
  const pgxs = (await run(PG_CONFIG, ['--pgxs'])).stdout.trim();
  const expected = `${root}/expected/${name}.out`;
  const actual = `${root}/build/results/${name}.out`;
  // Every version of the drivers looks for expected/ in its working and output folder.
  const cwd = scratchFolder();
  fs.symlinkSync(`${root}/expected`, `${cwd}/expected`);
  fs.mkdirSync(path.dirname(`${cwd}/${file}`), { recursive: true });
  fs.writeFileSync(`${cwd}/${file}`, preface + fs.readFileSync(`${root}/${file}`, 'utf8'));

  const prepare = async (cluster) => (await cluster.createDatabase('contrib_regression')).end();
  return onCluster({ extension: false, prepare }, async (cluster) => {
    const flags = [`--bindir=${cluster.bindir}`, '--inputdir=test', '--outputdir=.'];
    flags.push('--use-existing', '--dbname=contrib_regression', name);
    const program = path.resolve(pgxs, '../../test', driver);
    const { code, stdout, stderr } = await cluster.tool(program, flags, { cwd, ...asSqlTest });
    if (code === 0) return { passed: 1 };
    if (!fs.existsSync(`${cwd}/results/${name}.out`)) return verdict(stdout + stderr);

    fs.cpSync(`${cwd}/results/${name}.out`, actual);
    const { stdout: diff } = await run('diff', ['-uN', expected, actual], { check: false });
    if (!ACCEPT) return verdict(diff || stdout + stderr);
    fs.cpSync(actual, expected);
    return {
      skipped: 1,
      report: `${diff}Wrote expected/${name}.out. Read it before you commit it.`,
    };
  });
}

export const regress = (file) => compareWithExpected('regress/pg_regress', file);
export const isolation = (file) =>
  compareWithExpected(
    'isolation/pg_isolation_regress',
    file,
    DISCARD_CACHES && `setup { ${KEEP_CACHES} }\n`,
  );

export function pgtap(file) {
  const prepare = (cluster) =>
    cluster.psql(`CREATE EXTENSION pgtap; ${DISCARD_CACHES ? SPARE_PGTAP : ''}`);
  return onCluster({ prepare }, async (cluster) => {
    const flags = ['-XqAt', '-v', 'ON_ERROR_STOP=1', '-f', file];
    const { code, stdout, stderr } = await cluster.tool('psql', flags, { cwd: root, ...asSqlTest });
    const count = (pattern) => stdout.match(pattern)?.length ?? 0;
    const skipped = count(/^ok \d+.* # SKIP/gm);
    const passed = count(/^ok \d+/gm) - skipped;
    const failed = count(/^not ok \d+/gm);
    const planned = /^1\.\.(\d+)/m.exec(stdout)?.[1];
    const ran = passed + failed + skipped;

    const lines = stdout.match(/^not ok.*(\n#.*)*/gm) ?? [];
    const broken = code !== 0 || ran === 0 || ran !== Number(planned);
    if (broken)
      lines.push(stderr, `Ran ${ran} of ${planned ?? 'no plan'}; psql ended with ${code}.`);
    return { passed, skipped, failed: failed + Number(broken), report: lines.join('\n') };
  });
}

export async function nodeTest(file) {
  const tap = `${scratchFolder()}/tap`;
  const reporter = (name, to) => [`--test-reporter=${name}`, `--test-reporter-destination=${to}`];
  const flags = [...reporter('spec', 'stdout'), ...reporter('tap', tap), file];
  const { code, stdout, stderr } = await run(process.execPath, flags, { cwd: root, ...asTest });
  const summary = readIfThere(tap);
  const count = (name) => Number(new RegExp(`^# ${name} (\\d+)`, 'm').exec(summary)?.[1] ?? 0);
  const [passed, skipped] = [count('pass'), count('skipped') + count('todo')];
  const failed = count('fail') + count('cancelled') || Number(code !== 0 || !count('tests'));
  const report =
    failed || process.env.VERBOSE
      ? `${stdout}${stderr}${code ? `node ended with ${code}.` : ''}`
      : summary.match(/(?<=ok \d+ - ).* # SKIP.*/g)?.join('\n');
  return { passed, failed, skipped, report };
}
