// What the tests beside other extensions share.
import fs from 'node:fs';
import { eventually, run } from './index.mjs';

const libraries = (await run(process.env.PG_CONFIG ?? 'pg_config', ['--pkglibdir'])).stdout.trim();

/** Options for `test` that skip it where the server lacks the library. */
export const needs = (name) => ({
  skip: !fs.existsSync(`${libraries}/${name}.so`) && `no ${name}`,
});

/** Waits until pg_repack has copied a table and built an index on the copy. */
export const untilCopied = (session) =>
  eventually(() =>
    session.value(`SELECT true FROM pg_class
      WHERE relnamespace = 'repack'::regnamespace AND relname LIKE 'index\\_%'`),
  );
