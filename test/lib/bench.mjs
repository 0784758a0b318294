// What benchmarks import: everything in index.mjs, and the means to measure and report.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import os from 'node:os';
import path from 'node:path';
import { cells, digits } from './results.mjs';
import { privateKilobytes, processorMs, root, run } from './process.mjs';

export * from './index.mjs';

export const scale = Number(process.env.SCALE ?? 1);

/** A size multiplied by SCALE. */
export const scaled = (size, least = 1) => Math.max(least, Math.round(size * scale));

export function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** The milliseconds that `work` takes. */
export async function elapsed(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** The milliseconds of processor time that a session's backend spends during `work`. */
export async function serverTime(session, work) {
  const before = processorMs(session.processID);
  await work();
  return processorMs(session.processID) - before;
}

/**
 * Takes `{name: async (round) => figure}` and gives `{name: [its figure in each round]}`. The
 * contenders take turns, and each round starts with another.
 */
export async function interleave(contenders, { rounds = 5, warmups = 0 } = {}) {
  const names = Object.keys(contenders);
  const figures = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < warmups + rounds; round++) {
    for (const turn of names.keys()) {
      const name = names[(round + turn) % names.length];
      const figure = await contenders[name](round);
      if (round >= warmups) figures[name].push(figure);
    }
  }
  return figures;
}

/** The most private memory, in MB, that a session's backend gains during `work`. */
export async function peakMemory(session, work) {
  const idle = privateKilobytes(session.processID);
  let peak = idle;
  const sample = () => (peak = Math.max(peak, privateKilobytes(session.processID)));
  const sampler = setInterval(sample, 5);
  await work().finally(() => clearInterval(sampler));
  return (peak - idle) / 1024;
}

const subject = path.basename(process.argv[1], '.bench.mjs');
const rows = [];

/**
 * Prints one result and adds it to build/bench/<subject>.json.
 *
 * `ours` and `baseline` are the figures of each round, as `interleave` gives them, or one figure
 * that does not vary, such as a size. A `unit` that ends in "/s" is a rate; any other is a cost. The
 * ratio is always how many times better the journal is than the contender named `against`, and
 * `target` is the least ratio wanted: "costs at most 1.25 times" is `1 / 1.25`. `unlike` names the
 * difference if the two do not do the same work. A plain figure needs only `ours`.
 *
 * A machine's speed can change by half between rounds, so each round gives a ratio of its own, and
 * the result is their median and their range.
 */
export function report({ work, unit, ours, against, baseline, target, unlike }) {
  const [mine, theirs] = [ours, baseline ?? []].map((figures) => [figures].flat());
  assert(!theirs.length || theirs.length === mine.length, `${work}: the rounds are not paired`);
  const ratios = theirs.map((figure, round) =>
    unit.endsWith('/s') ? mine[round] / figure : figure / mine[round],
  );
  const row = { work, unit, ours: median(mine), against, target, unlike };
  if (ratios.length) Object.assign(row, { baseline: median(theirs), ratio: median(ratios) });
  if (ratios.length > 1) row.range = [Math.min(...ratios), Math.max(...ratios)];
  if (target) row.met = row.ratio >= target;
  rows.push(row);
  const widths = [46, 18, 36, 18, 7, 12, 7, 0];
  console.log(cells(row).reduce((line, cell, i) => `${line}${cell.padEnd(widths[i])} `, ''));
  store();
}

/** Prints and stores a table of plain figures: each line is a name and its numbers, or nulls. */
export function reportSurvey({ headings, lines }) {
  const texts = lines.map(([name, ...figures]) => [
    name,
    ...figures.map((n) => (n ? digits(n) : '')),
  ]);
  console.log(headings.join(' | '));
  for (const [name, ...figures] of texts) {
    console.log(name.padEnd(46) + figures.map((figure) => figure.padStart(11)).join(''));
  }
  store([headings, ...texts]);
}

function store(survey) {
  const machine = `${os.cpus().length} × ${os.cpus()[0].model}`;
  const results = JSON.stringify({ subject, scale, machine, rows, survey }, null, 2);
  fs.mkdirSync(`${root}/build/bench`, { recursive: true });
  fs.writeFileSync(`${root}/build/bench/${subject}.json`, results);
}

/**
 * Installs npm packages ("name@version") under build/ and gives `{modules, require}` for them. An
 * object after them is their folder's package.json.
 */
export async function installPeers(...packages) {
  const manifest = typeof packages.at(-1) === 'object' ? packages.pop() : {};
  const folder = `${root}/build/peers/${packages.join('+').replaceAll('/', '_')}`;
  if (!fs.existsSync(`${folder}/package-lock.json`)) {
    console.log(`Installing ${packages.join(' ')}`);
    fs.mkdirSync(folder, { recursive: true });
    fs.writeFileSync(`${folder}/package.json`, JSON.stringify(manifest));
    await run('npm', [
      'install',
      '--prefix',
      folder,
      '--ignore-scripts',
      '--no-audit',
      ...packages,
    ]);
  }
  return { modules: `${folder}/node_modules`, require: createRequire(`${folder}/`) };
}
