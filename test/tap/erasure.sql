\i test/fixtures/orders.sql
\i test/fixtures/people.sql
SELECT no_plan();

SELECT sign_up('p', 'ann@old') + journal.append('person', 'p', 'Upgraded')
  + journal.append('person', 'p', 'Moved', '{"email": "ann@new"}', idempotency_key => 'k')
  + sign_up('q', 'bob@x') + journal.append('chat', 'p', 'Said', '{"text": "hello"}') AS n \gset
UPDATE people SET note = 'kept';
CREATE TABLE before AS SELECT to_json(e)::jsonb - '{data,erased_at}'::text[] AS rest FROM person_events e;
SELECT is(tables_holding('ann@'), '{people,person_events,write_keys}', 'the value is in the events, the row and an answer');

SELECT is(journal.forget('person', 'p'), '{"erased": 2,
  "remains": [{"what": "column", "name": "note", "kind": "person"}], "row":
  {"id": "p", "email": null, "plan": "pro", "signed_up_by": null, "note": "kept", "version": 3}}',
  'forget counts the events and returns the repaired row');
SELECT is(tables_holding('ann@'), '{}', 'the value is then in no table');
SELECT is(ARRAY(SELECT erased_at IS NOT NULL FROM journal.load('person', 'p')), '{t,f,t}', 'erased events are stamped');
SELECT bag_eq($$ SELECT to_json(e)::jsonb - '{data,erased_at}'::text[] FROM person_events e $$, 'SELECT * FROM before',
  'and otherwise the same');
SELECT is_empty($$ SELECT * FROM journal.verify_all('person') $$, 'all verifies');
SELECT is(tables_holding('bob@') || tables_holding('hello'), '{people,person_events,chat_events}',
  'another id, and the same id under another kind, are unchanged');
SELECT is(journal.append('person', 'p', 'Moved', '{"email": "ann@new"}', idempotency_key => 'k'), 3::bigint,
  'a retried write does not bring the value back');

CREATE TABLE stamps AS SELECT raw_seq, erased_at FROM person_events;
SELECT is(journal.forget('person', 'p')->'erased', '0', 'a second call erases nothing');
SELECT bag_eq('SELECT raw_seq, erased_at FROM person_events', 'SELECT * FROM stamps', 'and keeps the stamps');
SELECT journal.append('person', 'p', 'Moved', '{"email": "ann@again"}') \gset
SELECT is(journal.forget('person', 'p')->'erased', '1', 'but takes later events');

SELECT is(journal.forget('person', 'nobody'), '{"erased": 0, "row": null, "remains": []}', 'no history');
SELECT is(journal.forget('chat', 'p'), '{"erased": 1, "row": null, "remains": []}', 'a stream');
SELECT is(journal.append('chat', 'p', 'Said', expected_version => 1), 2::bigint, 'which goes on');
SELECT journal.append('person', 'q', 'Left') \gset
SELECT is(journal.forget('person', 'q'), '{"erased": 1, "row": null, "remains": []}', 'a deleted entity');
SELECT is(tables_holding('bob@') || tables_holding('hello'), '{}', 'both are gone');

CREATE TABLE source AS
SELECT 1 AS position, 'chat' AS kind, 'i' AS entity_id, 'Said' AS type, '{"text": "imported"}'::jsonb AS data;
SELECT journal.import('source'), journal.forget('chat', 'i') \gset
SELECT is(journal.import('source'), 0::bigint, 'importing again does not bring erased data back');

-- Damaged histories
SELECT sign_up('hole', 'cy@x') + journal.append('person', 'hole', 'Upgraded') + journal.append('person', 'hole', 'Upgraded') AS n \gset
CALL surgery($$ DELETE FROM person_events WHERE (entity_id, version) = ('hole', 2) $$);
SET client_min_messages = error;
SELECT is(journal.forget('person', 'hole') - 'row',
  '{"erased": 1, "repaired": false, "remains": [{"what": "row", "name": "hole", "kind": "person"}]}', 'a history with a hole is erased');
RESET client_min_messages;
SELECT is((email, plan, version)::text, '(,pro,3)', 'and its row loses only the erased value') FROM people WHERE id = 'hole';

SELECT sign_up('lost', 'jo@x') \gset
CALL surgery($$ DELETE FROM people WHERE id = 'lost' $$);
ALTER TABLE people ADD CHECK (id <> 'lost');
SELECT is(journal.forget('person', 'lost'), '{"erased": 1, "row": null, "remains": []}',
  'a lost row that cannot be restored does not stop an erasure');

-- Forms that are refused
CREATE FUNCTION forget_with(erased text, schema jsonb DEFAULT NULL) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM journal.define_event('person', 'SignedUp', schema, erased => erased, replace => true,
    on_create => $r$ email = event.data->>'email', plan = event.data->>'plan', signed_up_by = event.meta->>'actor' $r$);
  PERFORM journal.forget('person', 'r');
  RETURN 'forgotten';
EXCEPTION WHEN OTHERS THEN
  RETURN SQLSTATE;
END $$;
SELECT sign_up('r', 'di@x') \gset
SELECT is(forget_with($$ event.data - 'email' $$, '{"required": ["email"]}'), 'JN009', 'a form that does not fit the schema');
SELECT is(forget_with($$ event.data || jsonb_build_object('email', md5(event.data->>'email')) $$), 'JN009',
  'a form that changes when erased again');
SELECT is(forget_with($$ event.data->'nothing' $$), 'JN009', 'a form that is NULL');
SELECT is(forget_with($$ '{}' $$), '23502', 'a form whose row cannot be stored');
SELECT is(tables_holding('di@'), '{people,person_events}', 'none of them changed anything');

-- Old types
SELECT journal.define_event('person', 'Joined'), journal.define_event('person', 'Registered', erased => $$ event.data - 'mail' $$),
  journal.define_event('person', 'Enrolled', erased => $$ event.data - 'phone' $$),
  journal.define_upcast('person', 'Joined', 'SignedUp', $$ jsonb_build_object('plan', 'free', 'email', event.data->'mail') $$),
  journal.define_upcast('person', 'Registered', 'SignedUp', $$ jsonb_strip_nulls(jsonb_build_object('plan', 'free', 'email', event.data->'mail')) $$),
  journal.define_upcast('person', 'Enrolled', 'Registered') \gset
SELECT count(journal.append('person', type, type, '{"mail": "ed@x"}')) FROM unnest('{Joined,Registered,Enrolled}'::text[]) type \gset
SELECT is(sum((journal.forget('person', type)->'erased')::integer), 3::bigint, 'events of old types are erased')
FROM unnest('{Joined,Registered,Enrolled}'::text[]) type;
SELECT is(tables_holding('ed@'), '{}', 'wherever in the chain the form is');
SELECT bag_eq($$ SELECT entity_id, type FROM person_events WHERE entity_id ~ '^[A-Z]' $$,
  $$ VALUES ('Joined', 'SignedUp'), ('Registered', 'Registered'), ('Enrolled', 'Registered') $$,
  'each is stored as the type that erased it');
SELECT is(sum((journal.forget('person', type)->'erased')::integer), 0::bigint, 'for good')
FROM unnest('{Joined,Registered,Enrolled}'::text[]) type;

-- Meta
SELECT throws_ok($$ SELECT journal.forget_meta('{"actor": "fay"}') $$, 'JN014', NULL, 'forget_meta needs an erased form');
SELECT journal.define_meta(erased => $$ event.meta - 'actor' $$) \gset
SELECT sign_up('s', 's@x', '{"actor": "fay", "app": 1}') + journal.append('person', 's', 'Upgraded', meta => '{"actor": "gus"}')
  + journal.append('chat', 't', 'Said', '{"text": "stays"}', meta => '{"actor": "fay"}')
  + journal.append('log', 't', 'Any', meta => '{"actor": "fay"}') AS n \gset
SELECT journal.drop_stream('log') \gset
SELECT is(journal.forget_meta('{"actor": "fay"}', '{chat}'), 1::bigint, 'in chosen kinds');
SELECT is(journal.forget_meta('{"actor": "fay"}'), 2::bigint, 'or in all, a dropped one too');
SELECT is(tables_holding('fay'), '{}', 'a row that read the meta is repaired');
SELECT results_eq($$ SELECT meta, data->>'email', erased_at IS NOT NULL FROM journal.load('person', 's') $$,
  $$ VALUES ('{"app": 1}'::jsonb, 's@x', true), ('{"actor": "gus"}', NULL, false) $$, 'data and other meta stay');
SELECT is(journal.forget_meta('{"app": 1}'), 0::bigint, 'what is erased already is not counted');
SELECT is(journal.forget('person', 's')->'erased', '2', 'forget erases a history''s meta with its data');
SELECT is(tables_holding('gus') || tables_holding('s@x'), '{}', 'of every event');
SELECT throws_ok(format('SELECT journal.forget_meta(%L)', match), 'JN013', NULL, 'forget_meta refuses ' || quote_nullable(match))
FROM unnest(ARRAY['{}', '[]', '"fay"', NULL]) match;
SELECT throws_ok($$ SELECT journal.forget_meta('{"a": 1}', '{nothing}') $$, 'JN014', NULL, 'an unknown kind');
SELECT journal.define_meta('{"required": ["actor"]}', $$ event.meta - 'actor' $$, replace => true) \gset
SELECT journal.append('chat', 'u', 'Said', meta => '{"actor": "hal"}') \gset
SELECT throws_ok($$ SELECT journal.forget_meta('{"actor": "hal"}') $$, 'JN009', NULL, 'erased meta must fit its schema');
SELECT journal.define_meta(erased => $$ event.meta - 'actor' $$, replace => true) \gset

-- Roles
CREATE ROLE keeper;
CREATE ROLE writer;
ALTER TABLE people OWNER TO keeper, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
GRANT ALL ON people TO writer;
CREATE FUNCTION as_keeper() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF current_user <> 'keeper' THEN RAISE 'run as %', current_user; END IF;
  RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER watch AFTER UPDATE ON person_events DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION as_keeper();
SELECT sign_up('v', 'v@x') + sign_up('w', 'w@x') AS n \gset
SELECT is(journal.forget('person', 'v')->'erased', '1', 'a superuser''s forget fires the owner''s triggers as the owner');
SET ROLE writer;
SELECT throws_ok($$ SELECT journal.forget('person', 'w') $$, '42501', NULL, 'only the owner forgets');
SET ROLE keeper;
SELECT is(journal.forget('person', 'w')->'erased', '1', 'also past forced policies');
SELECT throws_ok($$ SELECT journal.forget_meta('{"actor": "hal"}') $$, '42501', NULL, 'forget_meta skips no kind silently');
SELECT throws_ok($$ UPDATE person_events SET data = '{}' $$, 'JN015', NULL, 'the guard is back afterwards');
RESET ROLE;

DROP TABLE people CASCADE;
SELECT is(journal.forget('person', 'r'), '{"erased": 1, "row": null, "remains": []}', 'a history whose table was dropped');
SELECT is(tables_holding('di@'), '{}', 'is erased too');

SELECT * FROM finish();
