// The update script's way to give a function further arguments keeps all that depends on it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readSource, withCluster } from '../lib/index.mjs';

const BEFORE = `
  CREATE ROLE clerk;
  CREATE FUNCTION f(a anycompatible, b integer DEFAULT 2) RETURNS text
  LANGUAGE plpgsql AS 'BEGIN RETURN concat(a, b); END';
  CREATE FUNCTION bare() RETURNS text LANGUAGE sql AS $$ SELECT 'x' $$;
  CREATE FUNCTION many(a integer) RETURNS TABLE (n integer, m integer) LANGUAGE sql AS 'SELECT a, a';
  CREATE PROCEDURE p(a integer DEFAULT 1, INOUT n integer DEFAULT NULL) LANGUAGE sql AS 'SELECT a';
  REVOKE ALL ON FUNCTION f FROM PUBLIC;
  GRANT EXECUTE ON FUNCTION f TO clerk;
  CREATE VIEW v AS SELECT concat_ws(' ', f(1), f(1, 5), f(b => 6, a => 1), bare(), m) FROM many(1);
  CREATE FUNCTION body() RETURNS text RETURN f(7);
  CREATE FUNCTION cached() RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN f(8); END'`;

const UPDATE = `
  ${readSource('sql/update/00-tools.sql')}
  CALL journal_private.add_arguments('f(anycompatible, integer)', '{text, boolean}');
  CALL journal_private.add_arguments('bare()', '{text}');
  CALL journal_private.add_arguments('many(integer)', '{integer}');
  CALL journal_private.add_arguments('p(integer, integer)', '{integer}');
  ${readSource('sql/update/99-drop-tools.sql')}
  CREATE OR REPLACE FUNCTION f(a anycompatible, b integer DEFAULT 2, c text DEFAULT '!', d boolean DEFAULT NULL)
  RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN concat(a, b, c, d); END';
  CREATE OR REPLACE FUNCTION bare(a text DEFAULT 'y') RETURNS text LANGUAGE sql AS 'SELECT a';
  CREATE OR REPLACE FUNCTION many(a integer, b integer DEFAULT 9) RETURNS TABLE (n integer, m integer)
  LANGUAGE sql AS 'SELECT a, b';
  CREATE OR REPLACE PROCEDURE p(a integer DEFAULT 1, INOUT n integer DEFAULT NULL, b integer DEFAULT 3)
  LANGUAGE sql AS 'SELECT a + b'`;

const USES = { name: 'uses', text: `SELECT concat_ws(' ', (TABLE v), body(), cached(), f(9))` };
const IDENTITY = `SELECT oid, proacl FROM pg_proc WHERE proname = 'f'`;

test('views, SQL bodies, cached plans, grants and dumps survive added arguments', () =>
  withCluster({}, async (cluster) => {
    const session = await cluster.connect();
    await session.query(BEFORE);
    const identity = await session.rows(IDENTITY);
    assert.equal(await session.value(USES), '12 15 16 x 1 72 82 92');

    await cluster.sql(UPDATE);
    const widened = '12! 15! 16! y 9 72! 82! 92!';
    assert.equal(await session.value(USES), widened);
    assert.equal(await session.value('CALL p()'), 4);
    assert.deepEqual(await session.rows(IDENTITY), identity);

    const copy = await cluster.createDatabase('copy', { extension: false });
    await cluster.psql((await cluster.tool('pg_dump', [])).stdout, { database: 'copy' });
    assert.equal(await copy.value(USES), widened);
  }));

test('GRANT and REVOKE take the shorter argument list of an older dump', () =>
  withCluster({}, async (cluster) => {
    const session = await cluster.connect();
    await session.query(
      'CREATE ROLE clerk; CREATE FUNCTION own(a text, b text DEFAULT NULL) RETURNS text RETURN a',
    );
    const mayCall = (name) =>
      session.value(`SELECT has_function_privilege('clerk', $1::regproc, 'EXECUTE')`, [name]);
    for (const [sort, name, list] of [
      ['FUNCTION', 'journal.append', 'kind text, entity_id anycompatible, type text'],
      ['PROCEDURE', 'journal.drain', 'IN batch_size integer, INOUT count bigint'],
    ]) {
      await session.query(`REVOKE ALL ON ${sort} ${name}(${list}) FROM PUBLIC`);
      assert.equal(await mayCall(name), false);
      await session.query(`GRANT ALL ON ${sort} ${name}(${list}) TO clerk`);
      assert.equal(await mayCall(name), true);
    }
    for (const wrong of ['journal.append(integer)', 'journal.nothing(text)', 'public.own(text)'])
      await assert.rejects(session.query(`GRANT ALL ON FUNCTION ${wrong} TO clerk`), {
        code: '42883',
      });
  }));

test("the newer defining functions follow an older dump's grant on define_entity", () =>
  withCluster({}, async (cluster) => {
    const session = await cluster.connect();
    // Event triggers share one memory context, which is reset between them. This one runs after
    // the journal's and writes over whatever that left there.
    await session.query(`
      CREATE ROLE clerk;
      CREATE FUNCTION use_memory() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
        PERFORM repeat('x', n) FROM generate_series(1, 2000) n ORDER BY 1;
      END $$;
      CREATE EVENT TRIGGER use_memory ON ddl_command_start EXECUTE FUNCTION use_memory()`);
    const mayCall = () =>
      session.column(`SELECT has_function_privilege('clerk', ('journal.' || name)::regproc, 'EXECUTE')
        FROM unnest('{define_entity, define_tag, untrack, define_stream}'::text[]) name`);
    const old = 'FUNCTION journal.define_entity(text, regclass, name, name, name, boolean)';
    await session.query(`GRANT ALL ON ${old} TO clerk`);
    assert.deepEqual(await mayCall(), [true, true, true, false]);
    await session.query(`DO $$ BEGIN REVOKE ALL ON ${old} FROM clerk; END $$`);
    assert.deepEqual(await mayCall(), [false, false, false, false]);
  }));
