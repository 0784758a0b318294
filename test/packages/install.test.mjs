// Each way to get the extension, followed outside the checkout onto a copy of the stock server,
// where the README that came with it must run. `make test-packages` builds the inputs first.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import os from 'node:os';
import { test } from 'node:test';
import { root, run, scratchFolder } from '../lib/index.mjs';
import { page, sqlOfPage } from '../lib/pages.mjs';

const output = async (...command) => (await run(...command)).stdout.trim();
const version = /default_version = '(.*)'/.exec(fs.readFileSync(`${root}/journal.control`))[1];
const tarball = `${root}/build/dist/journal-${version}.tar.gz`;

/** `install(destination)` installs under that folder, and gives the path of its README. */
async function readmeRunsAfter(install) {
  const destination = scratchFolder();
  const bindir = await output(`${root}/scripts/stage`, ['--stock', destination]);
  const readme = await install(destination);
  const sharedir = await output(process.env.PG_CONFIG, ['--sharedir']);
  const update = `${destination}${sharedir}/extension/journal--0.1.0--${version}.sql`;
  assert.match(fs.readFileSync(update, 'utf8'), /CREATE OR REPLACE FUNCTION journal\.append/);
  assert.match(sqlOfPage(readme), /journal\.append/);
  assert.deepEqual(await page(readme, { bindir }), { passed: 1 });
}

async function makeInstall(source, destination) {
  const options = { cwd: source, env: { MAKEFLAGS: '' } };
  await run('make', [`-j${os.cpus().length}`], options);
  await run('make', ['install', `DESTDIR=${destination}`], options);
  return `${source}/README.md`;
}

test('from the tarball', () =>
  readmeRunsAfter(async (destination) => {
    const source = scratchFolder();
    await run('tar', ['-xf', tarball, '-C', source, '--strip-components=1']);
    const meta = JSON.parse(fs.readFileSync(`${source}/META.json`));
    assert.deepEqual([meta.version, meta.provides.journal.version], [version, version]);
    return makeInstall(source, destination);
  }));

test('from a git clone', () =>
  readmeRunsAfter(async (destination) => {
    const source = `${scratchFolder()}/journal`;
    await run('git', ['clone', `file://${root}`, source]);
    return makeInstall(source, destination);
  }));

test('from the Debian package', () =>
  readmeRunsAfter(async (destination) => {
    const major = /\d+/.exec(await output(process.env.PG_CONFIG, ['--version']))[0];
    const name = `postgresql-${major}-journal`;
    const architecture = await output('dpkg', ['--print-architecture']);
    const file = `${root}/build/dist/${name}_${version}-1_${architecture}.deb`;
    assert.match(await output('dpkg-deb', ['--field', file, 'Depends']), /postgresql-\d+.*libstdc/);
    await run('dpkg-deb', ['--extract', file, destination]);
    // Debian compresses the longer documents.
    const readme = `${destination}/usr/share/doc/${name}/README.md`;
    if (!fs.existsSync(readme)) await run('gunzip', [`${readme}.gz`]);
    return readme;
  }));
