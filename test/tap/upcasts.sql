SELECT no_plan();

CREATE TABLE prices (id text PRIMARY KEY, cents integer NOT NULL, currency text, version integer NOT NULL);
SELECT journal.define_entity('price', 'prices'),
  journal.define_event('price', 'V1', '{"required": ["euros"]}', on_create => $$ cents = (event.data->>'euros')::numeric * 100 $$) \gset
SELECT journal.append('price', 'old', 'V1', '{"euros": 2.5}') \gset

SELECT journal.define_event('price', 'V2', '{"required": ["cents"]}', on_create => $$ cents = (event.data->>'cents')::integer $$),
  journal.define_event('price', 'V3', '{"required": ["cents", "currency"]}',
    on_create => $$ cents = (event.data->>'cents')::integer, currency = event.data->>'currency' $$),
  journal.define_upcast('price', 'V1', 'V2', $$ jsonb_build_object('cents', ((event.data->>'euros')::numeric * 100)::integer) $$),
  journal.define_upcast('price', 'V2', 'V3', $$ event.data || '{"currency": "EUR"}' $$) \gset

SELECT results_eq($$ SELECT type, data FROM journal.load('price', 'old') $$,
  $$ VALUES ('V3', '{"cents": 250, "currency": "EUR"}'::jsonb) $$, 'upcasts chain in load');
SELECT results_eq($$ SELECT type, data FROM journal.history('price', 'old') $$,
  $$ SELECT type, data FROM journal.load('price', 'old') $$, 'and in history');
SELECT results_eq('SELECT type, data FROM price_events', $$ VALUES ('V1', '{"euros": 2.5}'::jsonb) $$,
  'the stored event does not change');
SELECT is(journal.replay('price', 'old')->>'currency', 'EUR', 'replay takes the new type''s reducer');
SELECT is(currency, 'EUR', 'as does as_of') FROM journal.as_of(NULL::prices, now());
SELECT is(problem, 'WRONG_VALUE', 'verify_all sees that the row is older') FROM journal.verify_all('price');
CALL journal.repair_all('price') \gset
SELECT is(currency, 'EUR', 'repair_all brings it up') FROM prices;

SELECT is(journal.append('price', 'new', 'V1', '{"euros": 1}'), 1::bigint, 'the old type stays writable');
SELECT results_eq($$ SELECT cents, currency, type FROM prices, price_events e WHERE prices.id = 'new' AND entity_id = 'new' $$,
  $$ VALUES (100, 'EUR', 'V1') $$, 'is stored as written and folded as the new type');
SELECT throws_ok($$ SELECT journal.append('price', 'x', 'V1', '{}') $$, 'JN013', NULL, 'under its own schema');

SELECT journal.drop_event('price', 'V1') \gset
SELECT is_empty($$ SELECT * FROM journal.verify_all('price') $$, 'an upcast outlives the old type''s definition');

SELECT journal.define_event('price', 'V3', '{"properties": {"cents": {"minimum": 200}}}', replace => true,
  on_create => $$ cents = (event.data->>'cents')::integer, currency = event.data->>'currency' $$) \gset
SELECT results_eq($$ SELECT entity_id, problem, expected->>'type', actual->>'type' FROM journal.verify_all('price') $$,
  $$ VALUES ('new', 'INVALID_DATA', 'V3', 'V1') $$, 'an upcast form must fit the new type''s schema');

SELECT throws_ok($$ SELECT journal.define_upcast('price', 'V3', 'V1') $$, 'JN011', NULL, 'a circle is refused');
SELECT throws_ok($$ SELECT journal.define_upcast('price', 'V3', 'V3') $$, 'JN011', NULL, 'also of one type');
SELECT throws_ok($$ SELECT journal.define_upcast('price', 'V0', 'V9') $$, 'JN011', NULL, 'the new type must exist');
SELECT throws_ok($$ SELECT journal.define_upcast('price', 'V0', 'V3', 'to_jsonb(now())') $$, 'JN011', NULL,
  'an upcast may not read the clock');
SELECT throws_ok($$ SELECT journal.define_upcast('price', 'V2', 'V3') $$, 'JN011', NULL, 'changing one needs replace');
SELECT throws_ok($$ SELECT journal.drop_event('price', 'V3') $$, 'JN011', NULL, 'its target cannot be dropped');

SELECT journal.define_upcast('price', 'V2', 'V3', $$ event.data->'nothing' $$, replace => true) \gset
SELECT throws_ok($$ SELECT journal.replay('price', 'old') $$, 'JN008', NULL, 'an upcast that gives NULL fails replay');
SELECT bag_eq($$ SELECT entity_id, problem FROM journal.verify_all('price') $$,
  $$ VALUES ('old', 'REPLAY_FAILED'), ('new', 'REPLAY_FAILED') $$, 'and verify_all reports each');

SELECT journal.define_stream('chat', any_type => true), journal.append('chat', 'c', 'said', '{"a": 1}'),
  journal.define_upcast('chat', 'said', 'Said') \gset
SELECT results_eq($$ SELECT type, data FROM journal.load('chat', 'c') $$, $$ VALUES ('Said', '{"a": 1}'::jsonb) $$,
  'with no expression it renames, also an undeclared type');
SELECT journal.drop_upcast('chat', 'said') \gset
SELECT is(type, 'said', 'drop_upcast undoes it') FROM journal.load('chat', 'c');

SELECT * FROM finish();
