// Every relative link in the Markdown files leads to a file, and to a heading if it names one.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { selectedFiles } from '../lib/files.mjs';
import { readSource, root } from '../lib/index.mjs';

const withoutBlocks = (text) => text.replace(/^ *```[^]*?^ *```/gm, '');

/** The anchors that GitHub gives to a page's headings. A repeated one gets a number. */
function anchorsOf(file) {
  const headings = withoutBlocks(readSource(file)).match(/(?<=^#+ ).*/gm) ?? [];
  const names = headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-'),
  );
  return names.map((name, i) => {
    const repeats = names.slice(0, i).filter((earlier) => earlier === name).length;
    return repeats ? `${name}-${repeats}` : name;
  });
}

function relativeLinksOf(file) {
  const prose = withoutBlocks(readSource(file)).replace(/`[^`]*`/g, '');
  const links = prose.match(/(?<=\]\()[^)\s]+/g) ?? [];
  return links.filter((link) => !/^\w+:/.test(link));
}

function resolves(link, from) {
  const [name, anchor] = link.split('#');
  const target = name ? path.join(path.dirname(from), name) : from;
  return fs.existsSync(`${root}/${target}`) && (!anchor || anchorsOf(target).includes(anchor));
}

test('every relative link resolves', async () => {
  // ONLY has chosen this test, and must not choose among the pages too.
  delete process.env.ONLY;
  const files = await selectedFiles('*.md docs/*.md docs/*/*.md examples/*/*.md');
  const links = files.flatMap((file) => relativeLinksOf(file).map((link) => ({ file, link })));
  assert.ok(links.length > 0);
  const broken = links.filter(({ file, link }) => !resolves(link, file));
  assert.deepEqual(
    broken.map(({ file, link }) => `${file}: ${link}`),
    [],
  );
});

test('a link to a missing file or heading does not resolve', () => {
  const from = 'docs/tutorial.md';
  assert.ok(resolves('../docs/tutorial.md#tutorial', from));
  assert.ok(!resolves('missing.md', from));
  assert.ok(!resolves('#missing', from));
});
