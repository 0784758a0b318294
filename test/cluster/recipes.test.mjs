// The recipes of docs/operations.md, taken from the page and run beside traffic.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually, readSource, untilBlocked, withCluster } from '../lib/index.mjs';
import { needs, untilCopied } from '../lib/neighbours.mjs';

function blocksOf(heading, language) {
  const sections = readSource('docs/operations.md').split(/^## /m);
  const section = sections.find((text) => text.startsWith(`${heading}\n`));
  const blocks = section.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms'));
  return [...blocks].map(([, block]) => block);
}

const CART = `SELECT journal.define_stream('cart', any_type => true);`;
const add = (id) => `journal.append('cart', ${id}, 'ItemAdded',
  jsonb_build_object('sku', 'sku-' || (${id} % 3), 'price', 4))`;
const fill = (count) => `SELECT ${add('i')} FROM generate_series(1, ${count}) i;`;

test('a read model is replaced while every write succeeds and every read is exact', () =>
  withCluster({}, async (cluster) => {
    const [model, ...steps] = blocksOf('Replacing a read model', 'sql');
    await cluster.psql(`${CART} ${fill(3000)} ${model}
      CREATE ROLE app LOGIN; GRANT SELECT ON sales, cart_events TO app`);
    const [holder, observer, ...writers] = await cluster.connectMany(5);
    const readers = await cluster.connectMany(2, { user: 'app' });
    const isExact = 'SELECT sum(items) = (SELECT count(*) FROM cart_events) AS is FROM sales';
    const actions = [
      ...writers.map((writer, i) => () => writer.query(`SELECT ${add(i)}`)),
      async () => assert.equal(await readers[0].value(isExact), true),
      async () => assert.equal(await readers[1].value({ name: 'prepared', text: isExact }), true),
    ];
    let isOn = true;
    const turns = actions.map(() => 0);
    const traffic = Promise.all(
      actions.map(async (action, i) => {
        for (; isOn; turns[i]++) await action();
      }),
    );
    const everyoneGoesOn = () => {
      const goals = turns.map((count) => count + 3);
      return Promise.race([traffic, eventually(() => turns.every((n, i) => n >= goals[i]))]);
    };

    try {
      await everyoneGoesOn();
      // The table is locked before its projection is defined, which keeps the fill unfinished.
      const [, table, projection] = /(.*)(SELECT journal.define_projection.*)/s.exec(steps.shift());
      await cluster.psql(table);
      await holder.query('BEGIN; LOCK sales_2');
      await cluster.psql(projection);
      const runner = `SELECT pid FROM pg_stat_activity WHERE backend_type = 'journal runner'`;
      await untilBlocked(observer, { processID: await eventually(() => observer.value(runner)) });
      await everyoneGoesOn();
      await holder.query('COMMIT');

      assert.equal(await cluster.psql(steps.shift()), 't');
      for (const step of steps) {
        await cluster.psql(step);
        await everyoneGoesOn();
      }
    } finally {
      isOn = false;
    }
    await traffic;
    const revenue = 'SELECT sum(revenue) = 4 * (SELECT count(*) FROM cart_events) FROM sales';
    assert.equal(await readers[0].value(revenue), true);
    assert.deepEqual(await observer.column('SELECT name FROM journal.projections'), ['sales_2']);
  }));

const repackFlags = () =>
  blocksOf('pg_repack', 'sh')[0].trim().replace('app', 'postgres').split(' ').slice(1);

/** Runs `work` after pg_repack has copied a table, and before it swaps the files. */
async function whileRepacking(cluster, flags, work) {
  const [observer, holder] = await cluster.connectMany(2);
  await holder.query('BEGIN; SELECT FROM other');
  const repack = cluster.tool('pg_repack', flags);
  await Promise.race([repack, untilCopied(observer)]);
  await work();
  await holder.query('COMMIT');
  assert.doesNotMatch((await repack).stderr, /WARNING|ERROR/);
}

const withRepack = (setup, body) =>
  withCluster({}, async (cluster) => {
    await cluster.psql(`CREATE EXTENSION pg_repack; CREATE TABLE other (); ${setup}`);
    const session = await cluster.connect();
    await body(cluster, session, () => session.rows('SELECT * FROM journal.events ORDER BY seq'));
  });

test('pg_repack gives back the room of archived events', needs('pg_repack'), () =>
  withRepack(`${CART} ${fill(2000)} CALL journal.archive('cart', now())`, async (cluster, db) => {
    const size = async () => Number(await db.value(`SELECT pg_relation_size('cart_events')`));
    const before = await size();
    await cluster.tool('pg_repack', repackFlags());
    assert.ok((await size()) < before / 10);
    assert.equal(await db.value('SELECT count(*) FROM journal.events'), '2000');
  }),
);

test('pg_repack keeps what happens to events while it copies them', needs('pg_repack'), () =>
  withRepack(
    `${CART} SELECT journal.define_event('cart', 'ItemAdded', erased => $$ '{}' $$); ${fill(30)}`,
    async (cluster, db, events) => {
      const timeOf = (seq) =>
        db.value(`SELECT recorded_at::text FROM journal.events WHERE seq = ${seq}`);
      let expected;
      await whileRepacking(cluster, ['--table', 'cart_events'], async () => {
        await db.query(`${fill(5)} SELECT journal.forget('cart', 29), journal.purge('cart', 30)`);
        await db.query(`CALL journal.trim('cart', '${await timeOf(10)}')`);
        await db.query(`CALL journal.archive('cart', '${await timeOf(20)}')`);
        expected = await events();
      });
      assert.equal(expected.length, 25);
      assert.deepEqual(await events(), expected);
      assert.equal(await db.value('SELECT count(*) FROM cart_events'), '15');
    },
  ),
);

test("archiving runs no condition on a trigger with pg_repack's function", needs('pg_repack'), () =>
  withRepack(
    `${CART} ${fill(3)}
     CREATE FUNCTION condition() RETURNS boolean LANGUAGE plpgsql
     AS $$ BEGIN RAISE 'ran as %', current_user; END $$;
     CREATE TRIGGER own AFTER DELETE ON cart_events FOR EACH ROW WHEN (condition())
     EXECUTE FUNCTION repack.repack_trigger('')`,
    async (cluster, db) => assert.equal(await db.value(`CALL journal.archive('cart', now())`), '3'),
  ),
);

test('pg_repack of a tracked table records nothing, and misses nothing', needs('pg_repack'), () =>
  withRepack(
    `CREATE TABLE stock AS SELECT id, 0 AS n FROM generate_series(1, 10) id;
     ALTER TABLE stock ADD PRIMARY KEY (id); SELECT journal.track('stock')`,
    async (cluster, db, events) => {
      await whileRepacking(cluster, ['--table', 'stock'], () =>
        db.query(`UPDATE stock SET n = 1 WHERE id < 4; DELETE FROM stock WHERE id = 4;
          INSERT INTO stock VALUES (11, 0)`),
      );
      await db.query(`CALL journal.archive('stock', now())`);
      await cluster.tool('pg_repack', []);
      await db.query('UPDATE stock SET n = 2 WHERE id = 1');
      assert.equal((await events()).length, 16);
      assert.deepEqual(await db.rows(`SELECT journal.verify_all('stock')`), []);
    },
  ),
);

test('pgaudit logs the audited kind alone, and none of its data', needs('pgaudit'), () => {
  const lines = blocksOf('pgaudit', 'text')[0].trim().replaceAll("'", '').split('\n');
  const settings = Object.fromEntries(lines.map((line) => line.split(' = ')));
  return withCluster({ settings }, async (cluster) => {
    await cluster.psql(`${CART} SELECT journal.define_stream('other', any_type => true);
      ${blocksOf('pgaudit', 'sql')[0]}`);
    const start = cluster.log().length;
    await cluster.psql(`
      SELECT journal.append(kind, 'hush', 'Said', '{"word": "hush"}') FROM unnest('{cart,other}'::text[]) kind;
      SELECT journal.load('cart', 'hush'), journal.load('other', 'hush');`);
    const log = cluster.log().slice(start);
    assert.deepEqual(log.match(/(?<=AUDIT: OBJECT,\d+,\d+,)\w+,\w+,TABLE,[\w.]+/g), [
      'WRITE,INSERT,TABLE,public.cart_events',
      'READ,SELECT,TABLE,public.cart_events',
    ]);
    assert.doesNotMatch(log, /hush/);
  });
});
