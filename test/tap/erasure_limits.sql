-- What an erasure cannot reach, it names or refuses.
SELECT no_plan();

CREATE TABLE people (id integer PRIMARY KEY, name text);
INSERT INTO people VALUES (1, 'Annabel');
SELECT journal.track('people', erased => 'name = NULL') \gset
CREATE FUNCTION left_behind() RETURNS text LANGUAGE sql AS $$
  SELECT string_agg(place->>'name', ' ') FROM jsonb_array_elements(journal.forget('people', 1, true)->'remains') place
  WHERE place->>'what' = 'table'
$$;
SELECT is(left_behind(), NULL, 'a tracked table is reached');
SELECT journal.untrack('people') \gset
SELECT is(left_behind(), 'public.people', 'one that untrack has left is named');
CREATE SCHEMA old;
ALTER TABLE people RENAME TO "Folk";
ALTER TABLE "Folk" SET SCHEMA old;
ALTER SCHEMA old RENAME TO older;
SELECT is(left_behind(), 'older."Folk"', 'under the name that it has now');
SELECT journal.track('older."Folk"', 'people') \gset
SELECT is(left_behind(), NULL, 'until it is tracked again');
CREATE TABLE people (LIKE older."Folk" INCLUDING ALL);
SELECT journal.track('people', replace => true) \gset
SELECT is(left_behind(), 'older."Folk"', 'a table that another has replaced is named too');
DROP SCHEMA older CASCADE;
DROP TABLE people;
SELECT is(left_behind(), NULL, 'a dropped table is not');

SELECT journal.define_stream('log', any_type => true) \gset
CREATE FUNCTION wipe(call text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE 'SELECT journal.' || call;
  RETURN true;
END $$;
SELECT journal.define_event('log', 'Wiped', require => $$ wipe(event.data->>'call') $$) \gset
SELECT journal.append('log', 'a', 'Noted') \gset
SELECT throws_ok(format($$ SELECT journal.append('log', 'a', 'Wiped', %L) $$, jsonb_build_object('call', call)),
                 '0A000', NULL, call || ' in a rule is refused')
FROM unnest(ARRAY[$$purge('log', 'a')$$, $$purge_all('log')$$]) call;
SELECT results_eq($$ SELECT version FROM journal.load('log', 'a') $$, 'VALUES (1::bigint)', 'the history stays whole');

SELECT * FROM finish();
