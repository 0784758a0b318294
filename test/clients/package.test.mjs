// examples/package: another extension that ships a kind.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { root, run, withCluster } from '../lib/index.mjs';

const stage = path.resolve(process.env.JOURNAL_CLUSTERS, '../install');
await run('make', ['-C', `${root}/examples/package`, 'install', `DESTDIR=${stage}`], {
  env: { MAKEFLAGS: '' },
});

test("an extension's kind is installed by its function, and survives a dump", () =>
  withCluster({ extension: false }, async (cluster) => {
    const db = await cluster.connect();
    await db.query('CREATE EXTENSION tickets CASCADE');
    await db.query('SELECT tickets.install()');
    await db.query(`SELECT journal.run('open ticket', '{"id": "t-1", "title": "No light"}')`);
    await db.query('SELECT tickets.install()');
    await assert.rejects(db.query('DROP EXTENSION tickets'), { code: 'JN011' });

    const copy = await cluster.createDatabase('copy', { extension: false });
    await cluster.psql((await cluster.tool('pg_dump', [])).stdout, { database: 'copy' });
    assert.equal(await copy.value(`SELECT journal.append('ticket', 't-1', 'Closed')`), '2');
    await copy.query(`SELECT journal.run('open ticket', '{"id": "t-2", "title": "No heat"}')`);
    assert.deepEqual(await copy.column('SELECT is_open FROM tickets.tickets ORDER BY id'), [
      false,
      true,
    ]);
    assert.deepEqual(await copy.rows(`SELECT * FROM journal.verify_all('ticket')`), []);
    await assert.rejects(copy.query('DELETE FROM tickets.tickets'), { code: 'JN015' });
  }));

test("a kind in an extension's own script is refused", () =>
  withCluster({}, async (cluster) => {
    const [{ folder }] = await cluster.sql(
      `SELECT setting AS folder FROM pg_config WHERE name = 'SHAREDIR'`,
    );
    assert.ok(folder.startsWith(stage));
    fs.writeFileSync(`${folder}/extension/tickets--1.0--eager.sql`, 'SELECT tickets.install();');
    await assert.rejects(cluster.sql(`CREATE EXTENSION tickets VERSION 'eager'`), {
      code: 'JN011',
      message: /cannot be defined in an extension's script/,
    });
  }));
