// journal.events as a source, and the documented recipe that moves a tenant with it.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, before, test } from 'node:test';
import { readSource, scratchFolder, startCluster } from '../lib/index.mjs';

const definitions = `
  CREATE TABLE customers (tenant text, id integer, name text, notes jsonb, PRIMARY KEY (tenant, id));
  CREATE TABLE orders (id text PRIMARY KEY, tenant text, customer integer, buyer text, version integer,
                       FOREIGN KEY (tenant, customer) REFERENCES customers);
  SELECT journal.track('customers'), journal.define_tag('name', 'customers', $$ event.data->>'name' $$);
  SELECT journal.define_entity('order', 'orders'), journal.define_stream('mail', any_type => true);
  SELECT journal.define_event('order', 'Placed', erased => $$ event.data - 'buyer' $$,
    on_create => $$ tenant = event.meta->>'tenant', customer = 1, buyer = event.data->>'buyer' $$);
  SELECT journal.define_meta(inherit => '{tenant}', erased => 'event.meta',
    stamp => $$ jsonb_build_object('tenant', current_setting('app.tenant', true)) $$);
  CREATE FUNCTION confirm(event journal.event) RETURNS void LANGUAGE sql
  AS $$ SELECT journal.append('mail', event.entity_id, 'Confirmed') WHERE NOT journal.replaying() $$;
  SELECT journal.define_projection('confirm', '{order}', 'confirm');`;

const activity = (tenant) => `
  SET app.tenant = '${tenant}';
  INSERT INTO customers SELECT '${tenant}', n, '${tenant}' || n, 'null' FROM generate_series(1, 3) n;
  UPDATE customers SET name = name || '!' WHERE tenant = '${tenant}' AND id = 2;
  DELETE FROM customers WHERE tenant = '${tenant}' AND id IN (2, 3);
  INSERT INTO customers VALUES ('${tenant}', 2, '${tenant} again', to_jsonb(repeat('x', 2000000)));
  DO $$ BEGIN FOR n IN 1..1100 LOOP
    UPDATE customers SET notes = to_jsonb(n) WHERE tenant = '${tenant}' AND id = 1;
  END LOOP; END $$;
  SELECT journal.append('order', '${tenant}' || n, 'Placed', '{"buyer": "Ada"}') FROM generate_series(1, 3) n;
  SELECT journal.forget('order', '${tenant}2');`;

let cluster;
before(async () => (cluster = await startCluster()));
after(() => cluster.destroy());

async function database(name, script = '') {
  await cluster.createDatabase(name);
  const session = await cluster.connect({ database: name });
  await session.query(`CREATE EXTENSION IF NOT EXISTS journal; ${definitions}`);
  await session.query(script);
  return session;
}

async function contents(session, tenant) {
  const rows = (sql) => session.column(sql, [tenant]);
  return {
    events: await rows(`
      SELECT md5(e.data::text) || (to_jsonb(e) - '{seq,cause_seq,data}'::text[] || jsonb_build_object('cause', cause.id))::text
      FROM journal.events e LEFT JOIN journal.events cause ON cause.seq = e.cause_seq
      WHERE e.meta->>'tenant' = $1 ORDER BY e.seq`),
    customers: await rows(`SELECT md5(c::text) FROM customers c WHERE tenant = $1 ORDER BY id`),
    orders: await rows(`SELECT o::text FROM orders o WHERE tenant = $1 ORDER BY id`),
    tagged: await rows(`
      SELECT name || ' ' || e.id FROM unnest('{1,2,2!,3," again"}'::text[]) name,
        journal.query(jsonb_build_array(jsonb_build_object('tags', ARRAY['name:' || $1 || name]))) e`),
  };
}

test('a tenant moves by the documented recipe, and nothing of it changes or stays', async () => {
  const old = await database(
    'old',
    `
    SET app.tenant = 'north';
    INSERT INTO customers VALUES ('north', 9, 'trimmed');
    UPDATE customers SET notes = '1'`,
  );
  await old.query(`CALL journal.trim('customers', now())`);
  await old.query(activity('north') + activity('south'));
  const fresh = await database('new', activity('west'));
  await old.query(`CALL journal.archive('order', now())`);
  const [north, south] = [await contents(old, 'north'), await contents(old, 'south')];
  assert.equal(north.events.length, 1114);
  assert.match(north.events[0], /"row.adopted".*"version": 2/);
  assert.ok(north.tagged.length > 1100);
  assert.ok(north.events.some((event) => /"erased_at": "/.test(event)));
  assert.ok(north.events.some((event) => /"cause": "/.test(event)));

  const recipe = /## Moving a tenant.*?```text\n(.*?)```/s.exec(readSource('docs/import.md'))[1];
  const folder = scratchFolder();
  const move = (script) =>
    cluster.psql(`\\cd ${folder}\n\\set old old\n\\set new new\n\\set tenant north\n${script}`);
  const late = `SET app.tenant = 'north'; SELECT journal.append('mail', 'north1', 'Late');`;
  await assert.rejects(
    move(recipe.replace('\\connect :new', () => `${late}\n\\connect :new`)),
    /mail north1 was written during the move/,
  );
  assert.deepEqual(await contents(fresh, 'north'), north);

  const grown = await contents(old, 'north');
  assert.equal(grown.events.length, 1115);
  await old.query('ALTER TABLE orders ADD remark text');
  await assert.rejects(move(recipe), /no event holds orders\.remark\n/);
  await old.query('ALTER TABLE orders DROP remark');
  assert.deepEqual(await contents(old, 'north'), grown);
  await old.query('ALTER TABLE orders ADD remark text');
  await move(`\\set copied yes\n${recipe}`);
  await old.query('ALTER TABLE orders DROP remark');
  assert.deepEqual(await contents(fresh, 'north'), grown);
  assert.deepEqual(await contents(old, 'south'), south);
  assert.deepEqual(Object.values(await contents(old, 'north')).flat(), []);
  assert.deepEqual(fs.readdirSync(folder), []);
  for (const kind of ['customers', 'order']) {
    assert.deepEqual(await fresh.rows('SELECT * FROM journal.verify_all($1)', [kind]), []);
  }
});

const source = (rows) => `
  DROP TABLE IF EXISTS source;
  CREATE TABLE source (seq bigint, kind text, entity_id text, version bigint, type text, data jsonb,
                       cause_seq bigint, erased_at timestamptz);
  INSERT INTO source VALUES ${rows.replaceAll('\n', ' ')};
  SELECT journal.import('source')`;

test('a cause is found in this import, in an earlier one, or not at all', async () => {
  const session = await database('causes');
  const first = `(70, 'mail', 'z', NULL, 'A', '{}', 5), (80, 'mail', 'z', NULL, 'B', '{}', 70)`;
  await session.query(source(first));
  await session.query(
    source(
      `${first}, (90, 'mail', 'a', NULL, 'C', '{}', 80), (95, 'mail', 'a', NULL, 'D', '{}', 90)`,
    ),
  );
  assert.deepEqual(
    await session.column(`
      SELECT e.type || coalesce(c.type, e.cause_seq::text, '')
      FROM journal.events e LEFT JOIN journal.events c ON c.seq = e.cause_seq ORDER BY e.seq`),
    ['A', 'BA', 'CB', 'DC'],
  );
  await assert.rejects(session.query(source(`(NULL, 'mail', 'b', 1, 'A', '{}')`)), /no position/);
  await assert.rejects(
    session.query(source(`(1, 'mail', 'z', 1, 'A', '{}', NULL, now())`)),
    /CONFLICT.* in erased_at/,
  );
});

test('a history may start with a row.adopted above version 1, and only so', async () => {
  const session = await database('trimmed');
  const trimmed = `(1, 'customers', '(a,1)', 7, 'row.adopted', '{"name": "A", "notes": 1}'),
    (2, 'customers', '(a,1)', 8, 'row.updated', '{"notes": 2}'),
    (3, 'order', 'o', 4, 'row.adopted', '{"tenant": "a", "customer": 1, "buyer": "B"}')`;
  for (const count of ['3', '0']) {
    assert.equal((await session.query(source(trimmed))).at(-1).rows[0].import, count);
  }
  await session.query(`UPDATE customers SET notes = '3'`);
  assert.equal(await session.value(`SELECT journal.version('customers', '(a,1)')`), '9');
  assert.equal(await session.value('SELECT orders::text FROM orders'), '(o,a,1,B,4)');
  assert.deepEqual(await session.rows(`SELECT * FROM journal.verify_all('customers')`), []);
  for (const read of [
    `load('order', 'o'::text)`,
    `history('order', 'o'::text)`,
    `replay('order', 'o'::text, 3)`,
    `as_of(NULL::orders, now() - interval '1 day')`,
  ]) {
    await assert.rejects(session.query(`SELECT journal.${read}`), { code: 'JN018' }, read);
  }
  assert.equal(await session.value(`SELECT version FROM journal.load('order', 'o'::text, 3)`), '4');
  assert.equal(
    await session.value(`SELECT journal_private.is_marked_as_archived('order_events')`),
    true,
    'a dump of the table alone would lose what was trimmed',
  );
  assert.equal(await session.value(`SELECT count(*) FROM journal.as_of(NULL::orders, now())`), '1');
  await session.query(`SELECT journal.subscribe('all')`);
  assert.equal(await session.value(`SELECT count(*) FROM journal.poll('all')`), '4');
  await session.query(`SELECT journal.unsubscribe('all')`);
  await session.query(`CALL journal.trim('customers', 'infinity')`);
  assert.equal(
    await session.value(`SELECT version FROM journal.load('customers', '(a,1)', 8)`),
    '9',
  );
  for (const row of [`'(a,2)', 7, 'row.inserted'`, `'(a,1)', 11, 'row.adopted'`]) {
    await assert.rejects(session.query(source(`(1, 'customers', ${row}, '{}')`)), /HISTORY_GAP/);
  }
});

test('a history does not start late where a subscriber would miss that it was trimmed', async () => {
  const session = await database('published', 'CREATE PUBLICATION part FOR TABLE order_events');
  const adopted = (id, version) =>
    session.query(source(`(1, 'order', '${id}', ${version}, 'row.adopted', '{"buyer": "B"}')`));
  await adopted('whole', 1);
  await assert.rejects(adopted('late', 4), { code: 'JN011', message: /publication part has/ });
  await session.query(`ALTER PUBLICATION part ADD TABLE orders`);
  await session.query(`ALTER PUBLICATION part ADD TABLE journal_private.archives,
    journal_private.archive_blocks, journal_private.archive_directory, journal_private.trims`);
  await adopted('late', 4);
});

test('a built-in event that would not give its row is refused', async () => {
  const session = await database('refusals');
  const refuses = (event, message) =>
    assert.rejects(session.query(source(`(5, 'customers', '(a,1)', 1, ${event})`)), message);
  await refuses(
    `'row.inserted', '{"name": "A", "title": "B"}'`,
    /position 5: the data names "title"/,
  );
  await refuses(`'row.inserted', '[]'`, /must be an object/);
  await refuses(`'row.updated', '{}'`, /NO_ROW/);
  await session.query(`
    CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.name = upper(NEW.name); RETURN NEW; END';
    CREATE TRIGGER shout BEFORE INSERT ON customers FOR EACH ROW EXECUTE FUNCTION shout()`);
  await refuses(`'row.inserted', '{"name": "a"}'`, /position 5: a trigger changed column "name"/);
  await session.query(source(`(1, 'customers', '(a,1)', 1, 'row.inserted', '{"name": "A"}')`));
  assert.equal(await session.value('SELECT count(*) FROM journal.events'), '1');
});
