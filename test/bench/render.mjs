// `make bench-report`: turns the stored results into the table of docs/performance.md, which lies
// between two marker comments there, and its chart.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { root } from '../lib/process.mjs';
import { cells, headings, times } from '../lib/results.mjs';

const [START, END] = ['<!-- results -->', '<!-- /results -->'];
const folder = `${root}/build/bench`;

// The page's sections, and the benchmarks that fill each.
const SECTIONS = {
  Writing: ['engine', 'commands', 'policies', 'schema', 'hot-entity', 'import'],
  'Tracked tables': ['tracking'],
  Tags: ['tags'],
  Reading: ['feed', 'recovery'],
  'Projections and jobs': ['projections', 'projection-arrays', 'effects', 'webhooks'],
  'The archive, seals and erasure': ['archive', 'seal', 'erasure'],
};

const line = (texts) => `| ${texts.map((text) => text.replaceAll('|', '\\|')).join(' | ')} |`;

function surveyTable([heads, ...lines]) {
  return [line(heads), `|---|${'--:|'.repeat(heads.length - 1)}`, ...lines.map(line)].join('\n');
}

// Targets are for those who work on the journal, so the page leaves out their two columns.
function table(rows) {
  const [heads, ...lines] = [headings, ...rows.map(cells)].map((texts) => line(texts.slice(0, -2)));
  return [heads, '|---|--:|---|--:|--:|--:|', ...lines].join('\n');
}

/** One bar per ratio, from 1× on a logarithmic axis, with a line over its range. */
function chart(rows) {
  const [width, left, right, top, step] = [1060, 580, 1000, 50, 22];
  const powers = rows.flatMap((row) => row.range).map(Math.log2);
  const [low, high] = [Math.floor(Math.min(-1, ...powers)), Math.ceil(Math.max(1, ...powers))];
  const x = (ratio) =>
    Math.round(left + ((Math.log2(ratio) - low) / (high - low)) * (right - left));
  const height = top + step * rows.length + 10;

  const escape = (words) => words.replace(/[<&]/g, (c) => `&#${c.charCodeAt(0)};`);
  const text = (atX, atY, anchor, words) =>
    `<text x="${atX}" y="${atY}" text-anchor="${anchor}">${escape(words)}</text>`;
  const box = (atX, atY, wide, tall, fill) =>
    `<rect x="${atX}" y="${atY}" width="${wide}" height="${tall}" fill="${fill}"/>`;

  const title = 'Times as fast as the baseline. A line spans the rounds.';
  const parts = [box(0, 0, width, height, '#fff'), text(right, 16, 'end', title)];
  for (let power = low; power <= high; power++) {
    const label = power < 0 ? `1/${2 ** -power}` : `${2 ** power}×`;
    parts.push(box(x(2 ** power), top - 4, 1, height - top, power ? '#e4e4e4' : '#777'));
    parts.push(text(x(2 ** power), top - 10, 'middle', label));
  }
  for (const [index, { work, against, ratio, range }] of rows.entries()) {
    const y = top + step * index;
    const [from, to] = [x(Math.min(1, ratio)), x(Math.max(1, ratio))];
    parts.push(text(left - 10, y + 14, 'end', `${work}, against ${against}`));
    parts.push(box(from, y + 3, Math.max(1, to - from), 14, ratio < 1 ? '#d9772b' : '#336791'));
    parts.push(box(x(range[0]), y + 9, Math.max(1, x(range[1]) - x(range[0])), 2, '#111'));
    parts.push(text(Math.max(to, x(range[1])) + 6, y + 14, 'start', times(ratio)));
  }
  const style = 'font-family="sans-serif" font-size="12" fill="#222"';
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" ${style}>`;
  return [svg, ...parts, '</svg>\n'].join('\n');
}

if (!fs.existsSync(folder)) {
  console.error('There are no results yet: run "make bench".');
  process.exit(1);
}
const runs = fs.readdirSync(folder).map((name) => JSON.parse(fs.readFileSync(`${folder}/${name}`)));
const notes = runs.map(({ subject, scale }) =>
  scale === 1 ? '' : ` ${subject} ran at SCALE=${scale}.`,
);
const rowsOf = (subjects) =>
  subjects.flatMap((subject) => runs.find((run) => run.subject === subject)?.rows ?? []);
const subjects = Object.values(SECTIONS).flat();
for (const { subject, rows } of runs) {
  assert(!rows.length || subjects.includes(subject), `${subject} belongs to no section`);
}
const results = [
  `Measured on ${runs[0].machine}.${notes.join('')}`,
  ...Object.entries(SECTIONS).flatMap(([title, each]) => [`### ${title}`, table(rowsOf(each))]),
  ...runs.flatMap(({ survey }) => (survey ? ['### Every call', surveyTable(survey)] : [])),
].join('\n\n');
console.log(results);

const compared = rowsOf(subjects).filter((row) => row.target && row.range && !row.unlike);
fs.writeFileSync(`${root}/docs/performance.svg`, chart(compared));

const page = `${root}/docs/performance.md`;
const text = fs.existsSync(page) ? fs.readFileSync(page, 'utf8') : '';
if (text.includes(START) && text.includes(END)) {
  const [before, after] = [text.split(START)[0], text.split(END)[1]];
  fs.writeFileSync(page, `${before}${START}\n\n${results}\n\n${END}${after}`);
} else {
  console.error(`\nTo have the table written there, put ${START} and ${END} in ${page}.`);
}
