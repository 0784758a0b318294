-- How far an erasure reaches, in the row and in stored answers.
\i test/fixtures/orders.sql
\i test/fixtures/people.sql
SELECT no_plan();
SET client_min_messages = error;

-- Answers that never named the history
CREATE FUNCTION query(input jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  answer jsonb;
BEGIN
  EXECUTE input->>0 INTO answer;
  RETURN answer;
END $$;
SELECT journal.define_command('query', 'query'), journal.define_meta(erased => $$ event.meta - 'actor' $$) \gset
CREATE FUNCTION answer(query text) RETURNS jsonb LANGUAGE sql
RETURN journal.run('query', jsonb_build_array('SELECT to_jsonb(' || query || ') FROM people WHERE id = ''p'''), NULL, query);
SELECT journal.define_event('person', 'Shouted', on_update => $$ email = upper(event.data->>'email') $$, erased => $$ '{}' $$) \gset
SELECT sign_up('p', 'ann@old', '{"actor": "clerk-7"}'),
  journal.append('person', 'p', 'Shouted', '{"email": "ann@new", "names": [{"first": "Al"}], "phone": 5550100, "age": 1, "x": ""}') \gset
CREATE TABLE cases (query text, is_erased boolean);
INSERT INTO cases VALUES ('email', true), ($$ 'Sent to ' || email || '.' $$, true), ($$ ARRAY[ARRAY['xann@oldx']] $$, true),
  ($$ jsonb_build_object('ann@old', 1) $$, true), ($$ 'Dear Al,'::text $$, true), ('5550100', true), ('signed_up_by', true),
  ($$ 'Also'::text $$, false), ('plan', false), ('1', false), ($$ '{"email": "ann@"}'::jsonb $$, false);
CREATE TABLE first_answers AS SELECT query, answer(query) FROM cases;
SELECT journal.forget_meta('{"actor": "clerk-7"}') \gset
SELECT is(ARRAY[answer('signed_up_by'), answer('email')], ARRAY['{"erased": true}', '"ANN@NEW"']::jsonb[],
  'forget_meta empties the answers that hold the meta');
SELECT journal.forget('person', 'p') \gset
SELECT is(answer(query), CASE WHEN is_erased THEN '{"erased": true}' ELSE answer END, 'the answer' || query)
FROM cases JOIN first_answers USING (query);

-- Only what was erased changes in the row
SELECT sign_up('edited', 'bo@x'), sign_up('stale', 'cy@x'), journal.append('person', 'stale', 'Moved'), sign_up('lost', 'di@x'),
  sign_up('left', 'ed@x'), journal.append('person', 'left', 'Left') \gset
CALL surgery($$ UPDATE people SET plan = 'gold' WHERE id = 'edited';
  UPDATE people SET email = 'cy@x' WHERE id = 'stale';
  DELETE FROM people WHERE id = 'lost';
  INSERT INTO people VALUES ('left', 'ed@x', 'gold', NULL, NULL, 1) $$);
SELECT count(journal.forget('person', id)) FROM unnest('{edited,stale,lost,left}'::text[]) id \gset
SELECT results_eq($$ SELECT id, email, plan FROM people WHERE id <> 'p' ORDER BY id $$,
  $$ VALUES ('edited', NULL, 'gold'), ('left', NULL, 'gold'), ('stale', NULL, 'free') $$,
  'rows that disagree with their replay lose the erased value and are not otherwise repaired');
SELECT sign_up('actor', 'fay@x', '{"actor": "clerk-8"}') \gset
CALL surgery($$ UPDATE people SET plan = 'gold' WHERE id = 'actor' $$);
SELECT journal.forget_meta('{"actor": "clerk-8"}') \gset
SELECT is((email, plan, signed_up_by)::text, '(fay@x,gold,)', 'also by forget_meta') FROM people WHERE id = 'actor';

SELECT sign_up('headless', 'gus@x'), journal.append('person', 'headless', 'Shouted', '{"email": "gus@y"}') \gset
CALL surgery($$ DELETE FROM person_events WHERE (entity_id, version) = ('headless', 1) $$);
SELECT is(journal.forget('person', 'headless'), '{"erased": 1, "repaired": false,
  "remains": [{"what": "row", "name": "headless", "kind": "person"}], "row":
  {"id": "headless", "email": null, "plan": "free", "signed_up_by": null, "note": null, "version": 2}}',
  'a row that cannot be replayed loses what its remaining events put there');

-- Nothing in a row blocks an erasure
SELECT sign_up('invalid', 'hal@x') \gset
ALTER TABLE people ADD CONSTRAINT newer CHECK (id <> 'invalid') NOT VALID;
SELECT is(journal.forget('person', 'invalid') - 'row',
  '{"erased": 1, "repaired": false, "remains": [{"what": "row", "name": "invalid", "kind": "person"}]}', 'a row that takes no update');
ALTER TABLE people DROP CONSTRAINT newer, ADD CONSTRAINT newer CHECK (email IS NOT NULL) NOT VALID;
SELECT sign_up('valid', 'ida@x') \gset
SELECT throws_ok($$ SELECT journal.forget('person', 'valid') $$, '23514', NULL, 'but a form whose row is refused still fails');
ALTER TABLE people DROP CONSTRAINT newer;

CREATE TYPE wrapped AS (content json);
ALTER TABLE people ADD raw json, ADD list json[], ADD wrapped wrapped;
CREATE TABLE texts AS SELECT * FROM (VALUES ('nul', '{"a": "\u0000"}'), ('half', '"\ud800"'), ('huge', '1e1000000')) t (id, raw);
SELECT count(sign_up(id, 'jo@x')) FROM texts \gset
UPDATE people SET raw = texts.raw::json, list = ARRAY[texts.raw::json], wrapped = ROW(texts.raw::json) FROM texts WHERE texts.id = people.id;
SELECT is(journal.write('person', id, '[{"type": "Upgraded"}]', idempotency_key => 'k')#>>'{row,raw}', raw,
  'write gives json that jsonb cannot hold as a string: ' || id) FROM texts;
SELECT is(journal.repair('person', id)->>'raw', raw, 'so does repair: ' || id) FROM texts;
SELECT is(journal.forget('person', id)#>>'{row,raw}', raw, 'and forget: ' || id) FROM texts;
SELECT is(tables_holding('jo@x'), '{}', 'which erases');
UPDATE people SET raw = '{"a": "\u0041"}' WHERE id = 'nul';
SELECT is(journal.repair('person', 'nul')->'raw', '{"a": "A"}', 'other json stays json');

CREATE TABLE numbers (id integer PRIMARY KEY, version integer);
SELECT journal.define_entity('number', 'numbers'), journal.define_event('number', 'Made', on_create => '') \gset
SELECT count(journal.append('number', id, 'Made', meta => '{"actor": "clerk-6"}')) FROM generate_series(1, 3) id \gset
CALL surgery($$ UPDATE number_events SET entity_id = CASE entity_id WHEN '1' THEN 'one' ELSE '02' END WHERE entity_id <> '3' $$);
SELECT is(journal.forget_meta('{"actor": "clerk-6"}'), 3::bigint, 'forget_meta reaches ids that are no values of the key');

SELECT to_regcollation('"und-x-icu"') IS NOT NULL AS has_icu \gset
\if :has_icu
CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TABLE users (id text COLLATE any_case PRIMARY KEY, email text, version integer);
SELECT journal.define_entity('user', 'users'),
  journal.define_event('user', 'Made', on_create => $$ email = event.data->>'email' $$, erased => $$ '{}' $$),
  journal.define_event('user', 'Gone', delete_when => 'true') \gset
SELECT journal.append('user', 'ann', 'Made', '{"email": "first@x"}', meta => '{"actor": "clerk-9"}'),
  journal.append('user', 'ann', 'Gone'), journal.append('user', 'Ann', 'Made', '{"email": "second@x"}') \gset
SELECT is(journal.forget_meta('{"actor": "clerk-9"}'), 1::bigint, 'forget_meta passes a row of another spelling');
SELECT is(journal.forget('user', 'ann')->'row', 'null', 'so does forget');
SELECT is(tables_holding('first@x') || tables_holding('second@x'), '{user_events,users}', 'and leaves that row alone');
SELECT throws_matching($$ SELECT journal.forget('user', 'ANN') $$, 'ID_MISMATCH', 'a spelling with no history is refused');
\endif

-- Dropped definitions
SELECT journal.define_event('person', 'Joined'), journal.define_upcast('person', 'Joined', 'SignedUp',
  $$ jsonb_build_object('plan', 'free', 'email', event.data->'mail') $$) \gset
SELECT journal.append('person', 'before', 'Joined', '{"mail": "kim@x"}'), journal.append('chat', 'before', 'Said', '{"text": "kim@x"}'),
  journal.drop_entity('person'), journal.drop_stream('chat') \gset
SELECT is(journal.forget(kind, 'before'), format('{"erased": 1, "row": null, "remains": [%s]}', place)::jsonb, 'a dropped kind: ' || kind)
FROM (VALUES ('person', '{"what": "table", "name": "public.people", "kind": "person"}'), ('chat', '')) AS dropped (kind, place);
SELECT is(tables_holding('kim@x'), '{people}', 'whose table is an ordinary one');

SELECT * FROM finish();
