BEGIN;
SELECT no_plan();

CREATE TABLE invoices (id int PRIMARY KEY, customer text, status text);
INSERT INTO invoices VALUES (1, 'ann', 'open');
SELECT journal.track('invoices', erased => $$ customer = 'nobody' $$);
SELECT journal.define_event('invoices', 'Moved', on_update => $$ customer = event.data->>'customer' $$);

CREATE FUNCTION found(tag text) RETURNS text LANGUAGE sql AS $$
  SELECT coalesce(string_agg(entity_id || '/' || version, ' '), '')
  FROM journal.query(jsonb_build_array(jsonb_build_object('tags', ARRAY[tag])))
$$;

SELECT journal.define_tag('written', 'invoices', $$ event.data->>'customer' $$);
INSERT INTO invoices VALUES (2, 'bob', 'open');
UPDATE invoices SET status = 'paid';
UPDATE invoices SET customer = 'bob' WHERE id = 1;
SELECT journal.append('invoices', 2, 'Moved', '{"customer": "cy"}');
DELETE FROM invoices WHERE id = 2;
INSERT INTO invoices VALUES (2, 'di', 'open');

-- Behind the journal's back.
SET session_replication_role = replica;
UPDATE invoices SET customer = 'ed' WHERE id = 1;
DELETE FROM invoices WHERE id = 2;
RESET session_replication_role;
CALL journal.adopt_all('invoices');

CREATE TABLE expected (customer, events) AS
VALUES ('ann', '1/1 1/2 1/3'), ('cy', '2/3 2/4'), ('di', '2/5 2/6'), ('ed', '1/4');
SELECT is(found('written:' || customer), events, 'as they are written: ' || customer) FROM expected;

SELECT journal.define_tag('replayed', 'invoices', $$ event.data->>'customer' $$);
SELECT is(found('replayed:' || customer), found('written:' || customer), 'as they are replayed: ' || customer)
FROM unnest('{ann,bob,cy,di,ed}'::text[]) customer;
SELECT is(found('written:' || customer), events, 'computing them again changes nothing: ' || customer) FROM expected;

SELECT journal.define_tag('id', 'invoices', $$ event.data->>'id' $$, '{row.deleted}');
SELECT is(found('id:2'), '2/4 2/6', 'the row has its key');

SELECT throws_like(change, 'BAD_DEFINITION: the tag "% reads the column "customer"%', change)
FROM unnest(ARRAY['ALTER TABLE invoices RENAME customer TO client', 'ALTER TABLE invoices DROP customer']) change;

CREATE TABLE seats (n int NOT NULL, code int GENERATED ALWAYS AS (n + 100) STORED PRIMARY KEY);
SELECT journal.track('seats'), journal.define_tag('seat', 'seats', $$ event.data->>'code' $$);
SELECT throws_like('ALTER TABLE seats RENAME code TO label', 'BAD_DEFINITION: the tag "seat" reads the column "code"%',
  'a tag also keeps the name of a generated key');

SELECT finish();
ROLLBACK;
