-- The migrations that docs/evolving.md lists.
\i test/fixtures/orders.sql
SELECT no_plan();

SET debug_discard_caches = 0;
SELECT count(journal.append_batch('order', 'o' || n,
  CASE n % 2 WHEN 0 THEN '[{"type": "Placed", "data": {"total": 1}}, {"type": "Paid"}, {"type": "Noted"}]'
             ELSE '[{"type": "Placed", "data": {"total": 1}}]' END::jsonb))
FROM generate_series(1, 200) n \gset
RESET debug_discard_caches;

ALTER TABLE orders ADD paid_at timestamptz;
CREATE FUNCTION paid() RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN RETURN 'paid'; END $$;
SELECT journal.define_event('order', 'Paid', on_update => 'status = paid(), paid_at = event.recorded_at', replace => true) \gset
SELECT results_eq($$ SELECT problem, count(*) FROM journal.verify_all('order') GROUP BY 1 $$,
  $$ VALUES ('WRONG_VALUE', 100::bigint) $$, 'verify_all lists the rows that a new reducer changes');
SET debug_discard_caches = 0;
CALL journal.repair_all('order') \gset
RESET debug_discard_caches;
SELECT is(ARRAY[:repaired, :unrepaired], '{100,0}', 'repair_all changes them');
SELECT bag_eq('SELECT id, paid_at FROM orders WHERE paid_at IS NOT NULL',
  $$ SELECT entity_id, recorded_at FROM order_events WHERE type = 'Paid' $$, 'the new column is filled from history');

SELECT throws_ok(change, 'JN011', NULL, 'refused: ' || change) FROM unnest(ARRAY[
  'ALTER TABLE orders RENAME total TO amount',
  'ALTER TABLE orders DROP notes',
  'DROP FUNCTION paid',
  'ALTER FUNCTION paid RENAME TO settled',
  'ALTER TABLE orders ALTER paid_at TYPE integer USING NULL',
  'ALTER TABLE orders ALTER notes SET DEFAULT 1',
  'ALTER TABLE orders DROP CONSTRAINT orders_pkey',
  'ALTER TABLE orders DROP version',
  'DROP TRIGGER journal_guard ON orders',
  'ALTER TABLE order_events ADD extra integer',
  'DROP TABLE order_events']) change;

CREATE SCHEMA shop;
CREATE ROLE keeper;
CREATE FUNCTION works(change text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE change;
  PERFORM journal.append('order', 'o1', 'Noted');
  RETURN NOT EXISTS (SELECT FROM journal.verify_all('order'));
END $$;
SELECT ok(works(change), 'works: ' || change) FROM unnest(ARRAY[
  'CREATE INDEX ON orders (status)',
  'ALTER TABLE orders ALTER total TYPE numeric(20,4), ALTER notes TYPE bigint, ALTER version TYPE bigint',
  'ALTER TABLE orders RENAME id TO number',
  'ALTER TABLE orders RENAME version TO revision',
  'ALTER TABLE orders RENAME label TO tag',
  'ALTER TABLE orders DROP tag',
  'ALTER TABLE orders OWNER TO keeper',
  'GRANT USAGE ON SCHEMA shop TO keeper; ALTER TABLE orders SET SCHEMA shop',
  'ALTER TABLE shop.orders RENAME TO sales',
  'ALTER TABLE order_events RENAME TO sale_events',
  'ALTER TABLE sale_events SET SCHEMA shop']) change;
SELECT table_owner_is('shop', 'sale_events', 'keeper', 'the events table follows its table''s owner');

DROP TABLE shop.sales;
SELECT is(count(*), 3::bigint, 'the events outlive the table') FROM journal.load('order', 'o2');

SELECT * FROM finish();
