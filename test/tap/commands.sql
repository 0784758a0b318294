\i test/fixtures/orders.sql
SELECT no_plan();

CREATE FUNCTION place_order(input jsonb) RETURNS jsonb LANGUAGE sql
RETURN journal.write('order', input->>'id', jsonb_build_array(jsonb_build_object('type', 'Placed', 'data', input)))->'row';
CREATE FUNCTION place_and_pay(input jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
  PERFORM journal.run('place', input, '{"step": "inner"}');
  PERFORM journal.append('order', input->>'id', 'Paid');
  PERFORM journal.append('log', input->>'id', 'Done');
  RETURN journal.meta();
END $$;
-- Runs the statements of its input, and answers with the last one's value.
CREATE FUNCTION script(input jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  statement text;
  answer text;
BEGIN
  FOR statement IN SELECT jsonb_array_elements_text(input) LOOP
    EXECUTE 'SELECT ' || statement INTO answer;
  END LOOP;
  RETURN to_jsonb(answer);
END $$;
CREATE FUNCTION steps(VARIADIC text[]) RETURNS jsonb LANGUAGE sql RETURN to_jsonb($1);
SELECT journal.define_command('place', 'place_order',
  '{"required": ["id", "total"], "properties": {"total": {"type": "number", "minimum": 0}}}');
SELECT journal.define_command('place and pay: 支払', 'place_and_pay'), journal.define_command('script', 'script');

-- Definitions
SELECT results_eq($$ SELECT * FROM journal.commands WHERE name = 'script' $$,
  $$ VALUES ('script', 'public.script', NULL::jsonb, 0) $$, 'journal.commands');
SELECT lives_ok($$ SELECT journal.define_command('script', 'public.script') $$, 'a repeat does nothing');
CREATE FUNCTION wrong_result(jsonb) RETURNS text LANGUAGE sql RETURN '';
SELECT is(failure('SELECT journal.' || call)->>'state', state, call) FROM (VALUES
  ($$define_command('script', 'place_order')$$, 'JN011'),
  ($$define_command('x', 'missing')$$, 'JN011'),
  ($$define_command('x', 'wrong_result')$$, 'JN011'),
  ($$define_command('x', 'script', '{"type": 1}')$$, 'JN011'),
  ($$define_command('x', 'script', retries => -1)$$, 'JN011'),
  ($$define_command('x', 'script', retries => 101)$$, 'JN011'),
  ($$define_command('', 'script')$$, 'JN011'),
  ($$define_command('x', NULL)$$, 'JN013'),
  ($$drop_command('x')$$, 'JN014'),
  ($$run('x')$$, 'JN014'),
  ($$run(NULL)$$, 'JN013'),
  ($$run('script', NULL)$$, 'JN013'),
  ($$run('script', '[]', '1')$$, 'JN013'),
  ($$run('script', '[]', idempotency_key => '')$$, 'JN013'),
  ($$run('script', (repeat('[', 300) || repeat(']', 300))::jsonb)$$, 'JN017')) cases (call, state);
CREATE FUNCTION echo(jsonb) RETURNS jsonb LANGUAGE sql RETURN $1;
SELECT journal.define_command('x', 'script'), journal.define_command('x', 'echo', replace => true);
SELECT is(journal.run('x', '{"a": 1}'), '{"a": 1}', 'replace');
SELECT journal.drop_command('x'), journal.drop_command('x', if_exists => true);
SELECT is(failure($$ SELECT journal.run('x') $$)->>'message', 'NOT_DEFINED: there is no command "x"', 'drop');

ALTER FUNCTION script RENAME TO renamed;
SELECT is(journal.run('script', '["1"]'), '"1"', 'a renamed handler is followed');
SELECT matches(failure('DROP FUNCTION renamed')->>'message', '^BAD_DEFINITION: command "script"', 'and cannot be dropped');
ALTER FUNCTION renamed RENAME TO script;

-- Running
SELECT is(journal.run('place', '{"id": "a", "total": 5}')->>'status', 'placed', 'the answer is the handler''s');
SELECT is(journal.run('script', '[]'), NULL, 'also NULL');
SELECT is(failure($$ SELECT journal.run('place', '{"id": "b", "total": -1}') $$)->'detail',
  '{"code": "INVALID_DATA", "kind": null, "entity_id": null, "command": "place", "path": "$.total", "expected": "a number of at least 0"}',
  'input is checked');
SELECT is(failure(format($$ SELECT journal.run('script', steps('place(''gone'')', 'journal.reject(''%s'', ''no %%s'')')) $$, code))
  - '{hint,detail}'::text[], jsonb_build_object('state', state, 'message', 'no %s'), 'reject ' || code)
FROM (VALUES ('NOT_FOUND', 'PT404'), ('BAD_REQUEST', 'PT400'), ('FORBIDDEN', 'PT403'), ('CONFLICT', 'PT409')) c (code, state);
SELECT is(journal.version('order', 'gone'), 0::bigint, 'a rejection undoes the command''s writes');
SELECT journal.run('script', steps($$place('kept')$$,
  $$failure('SELECT journal.run(''script'', steps(''place(''''undone'''')'', ''1 / 0''), ''{"inner": 1}'')')$$,
  $$place('after')$$), '{"outer": 1}');
SELECT results_eq($$ SELECT entity_id, meta FROM order_events WHERE entity_id IN ('kept', 'undone', 'after') ORDER BY raw_seq $$,
  $$ VALUES ('kept', '{"outer": 1}'::jsonb), ('after', '{"outer": 1}') $$, 'a caught failure undoes only that command');
CREATE FUNCTION endless(jsonb) RETURNS jsonb LANGUAGE sql AS $$ SELECT journal.run('endless') $$;
SELECT journal.define_command('endless', 'endless');
SELECT is(failure($$ SELECT journal.run('endless') $$)->>'state', 'JN017', 'nesting is bounded');

-- The trace
BEGIN;
SELECT journal.bind('{"actor": "bound", "step": "bound"}', (SELECT raw_seq FROM order_events WHERE entity_id = 'a'));
SELECT is(journal.run('place and pay: 支払', '{"id": "n", "total": 1}', '{"step": "outer"}'),
  '{"actor": "bound", "step": "outer"}', 'meta is merged over what is bound');
SELECT journal.run('script', steps($$journal.bind('{"leak": 1}')$$));
SELECT is(journal.meta(), '{"actor": "bound", "step": "bound"}', 'and ends with the command');
COMMIT;
SELECT results_eq($$ SELECT e.meta->>'step', e.cause_seq = c.raw_seq AND e.correlation_id = c.correlation_id
  FROM order_events e, order_events c WHERE e.entity_id = 'n' AND c.entity_id = 'a' ORDER BY e.version $$,
  $$ VALUES ('inner', true), ('outer', true) $$, 'nested commands stay in a bound chain');
SELECT journal.run('place and pay: 支払', '{"id": "m", "total": 1}');
SELECT results_eq($$ SELECT e.command_id = l.command_id, e.correlation_id = l.command_id, e.cause_seq
  FROM order_events e JOIN log_events l USING (entity_id) WHERE entity_id = 'm' ORDER BY e.version $$,
  $$ VALUES (false, true, NULL::bigint), (true, true, NULL) $$, 'each command has an id, and the first names the chain');

-- Retries
CREATE SEQUENCE tries;
CREATE FUNCTION flaky(input jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
  PERFORM journal.append('log', 'flaky', 'Tried');
  IF nextval('tries') <= input::integer THEN PERFORM journal.append('log', 'flaky', 'T', expected_version => 99); END IF;
  RETURN to_jsonb(currval('tries'));
END $$;
SELECT journal.define_command('flaky', 'flaky', retries => 2), journal.define_command('stubborn', 'script', retries => 2);
SELECT is(journal.run('flaky', '2'), '3', 'a CONFLICT is retried');
SELECT is(journal.version('log', 'flaky'), 1::bigint, 'and only the last attempt stays');
SELECT is(failure($$ SELECT journal.run('flaky', '99') $$)->>'state', 'JN001', 'until the retries are used up');
SELECT failure($$ SELECT journal.run('stubborn', steps('nextval(''tries'')', 'journal.reject(''CONFLICT'', ''no'')')) $$);
SELECT is(currval('tries'), 7::bigint, 'a rejection is not retried');

-- Keys
SELECT is(journal.run('place', '{"id": "k", "total": 5}', '{"actor": "a"}', 'key')->>'version', '1', 'a key runs once')
FROM generate_series(1, 2);
SELECT is(journal.run('script', steps($$place('once')$$, 'NULL'), idempotency_key => 'key'), NULL, 'per command, also with no answer')
FROM generate_series(1, 2);
SELECT is(failure(format($$ SELECT journal.run('place', %L, %L, 'key') $$, input, meta))->>'state', 'JN016', input || meta)
FROM (VALUES ('{"id": "k", "total": 6}', '{"actor": "a"}'), ('{"id": "k", "total": 5}', '{"actor": "b"}'),
             ('{"id": "k", "total": 5}', '{"actor": "a", "request": 2}')) c (input, meta);
BEGIN READ ONLY;
SELECT is(journal.run('script', '["1"]'), '"1"', 'a command may only read');
SELECT is(failure($$ SELECT journal.run('script', '["1"]', idempotency_key => 'r') $$)->>'state', '25006', 'but a key is a write');
COMMIT;

-- forget
SELECT journal.define_event('log', 'Personal', erased => $$ '{}' $$);
SELECT journal.append('log', 'person', 'Personal', '"a secret"');
CREATE TABLE quoting (key, input) AS VALUES
  ('load', steps($$data FROM journal.load('log', 'person')$$)),
  ('nested', steps($$journal.run('script', steps('data FROM journal.load(''log'', ''person'')'), idempotency_key => 'load')$$)),
  ('write', steps($$journal.write('log', 'person', '[{"type": "Personal", "data": "a secret"}]', idempotency_key => 'w')$$));
SELECT matches(journal.run('script', input, idempotency_key => key)::text, 'a secret', key || ' quotes a history') FROM quoting;
SELECT journal.forget('log', 'person');
SELECT is(journal.run('script', input, idempotency_key => key), '{"erased": true}', 'forget clears ' || key) FROM quoting;
SELECT is(journal.write('log', 'person', '[{"type": "Personal", "data": "a secret"}]', idempotency_key => 'w') #> '{events,0,data}',
  '{}', 'a retried write gets the erased events');
SELECT is(journal.version('log', 'person'), 2::bigint, 'and no retry applies again');
SELECT is(journal.run('place', '{"id": "k", "total": 5}', '{"actor": "a"}', 'key')->>'version', '1', 'other answers stay');

-- define_meta
SELECT journal.define_meta('{"required": ["actor"], "properties": {"actor": {"type": "string"}}}', per_attempt => '{request}');
SELECT is(journal.run('place', '{"id": "k", "total": 5}', '{"actor": "a", "request": 2}', 'key')->>'version', '1',
  'per_attempt fields may differ');
SELECT is(failure(statement)->>'message', 'INVALID_DATA: meta at $.actor: expected a string', statement) FROM unnest(ARRAY[
  $$SELECT journal.run('script', '[]', '{"actor": 1}')$$, $$SELECT journal.append('log', 'a', 'T', meta => '{"actor": 1}')$$,
  $$SELECT journal.bind('{"actor": 1}'), journal.append('log', 'a', 'T')$$]) statement;
SELECT is(failure($$ SELECT journal.append('log', 'a', 'T') $$)->>'state', 'JN013', 'no actor is made up');
SELECT lives_ok($$ SELECT journal.bind('{"actor": "a"}'), journal.append('log', 'a', 'T', meta => '{"more": 1}') $$,
  'the merged meta is what counts');
SELECT results_eq('SELECT per_attempt FROM journal.meta_definition', $$ VALUES ('{request}'::text[]) $$, 'journal.meta_definition');
SELECT is(failure(statement)->>'state', 'JN011', statement) FROM unnest(ARRAY[
  $$SELECT journal.define_meta('{}')$$, $$SELECT journal.define_meta('{"type": 1}', replace => true)$$,
  $$SELECT journal.define_meta(erased => 'to_jsonb(now())', replace => true)$$]) statement;
SELECT journal.drop_meta();
SELECT lives_ok($$ SELECT journal.append('log', 'a', 'T') $$, 'drop_meta');

-- Roles and tenants
CREATE ROLE command_app;
GRANT ALL ON orders TO command_app;
ALTER TABLE orders ALTER label SET DEFAULT current_setting('app.tenant'), ENABLE ROW LEVEL SECURITY;
CREATE POLICY tenant ON orders USING (label = current_setting('app.tenant'));
CREATE SCHEMA hidden;
CREATE FUNCTION hidden.note(jsonb) RETURNS jsonb LANGUAGE sql SECURITY DEFINER
RETURN to_jsonb(journal.append('order', 'a', 'Noted') + 0 * journal.append('log', 'a', 'T'));
SELECT journal.define_command('note', 'hidden.note');
SET app.tenant = 'one';
SET ROLE command_app;
SELECT is(failure($$ SELECT journal.define_command('mine', 'script') $$)->>'state', '42501', 'defining is a privilege');
SELECT is(journal.run('script', '["current_user"]'), '"command_app"', 'a command runs as its caller');
SELECT is(journal.run('note', idempotency_key => 'key'), '2', 'a definer''s handler answers a caller who cannot read what it wrote')
FROM generate_series(1, 2);
SELECT is(journal.run('place', '{"id": "t", "total": 5}', idempotency_key => 'key')->>'label', 'one', 'a role has its own keys')
FROM generate_series(1, 2);
CREATE TEMPORARY TABLE calls (name, call) AS VALUES
  ('an answer', $$SELECT journal.run('place', '{"id": "t", "total": 5}', idempotency_key => 'key')$$),
  ('an answer built on a stored one', $$SELECT journal.run('script',
     steps('journal.run(''place'', ''{"id": "t", "total": 5}'', idempotency_key => ''key'')'), idempotency_key => 'outer')$$),
  ('an answer that only read', $$SELECT journal.run('script', steps('journal.replay(''order'', ''t'')'), idempotency_key => 'read')$$),
  ('an answer about a deleted row', $$SELECT journal.run('script',
     steps('place(''d'')', 'journal.append(''order'', ''d'', ''Deleted'')'), idempotency_key => 'delete')$$);
SELECT lives_ok(call, name) FROM calls;
SET app.tenant = 'two';
SELECT is(failure(call)->>'state', '42501', 'another tenant does not get ' || name) FROM calls;
SELECT is(failure($$ SELECT journal.run('place', '{"id": "t", "total": 6}', idempotency_key => 'key') $$)->>'state',
  '42501', 'nor a mismatch');
SET app.tenant = 'one';
RESET ROLE;

-- A plain SELECT names no history, so only the meta tells these tenants' requests apart.
SELECT journal.define_meta(per_attempt => '{request}', stamp => $$ jsonb_build_object(
  'tenant', current_setting('app.tenant'), 'request', current_setting('app.request', true)) $$) \gset
CREATE FUNCTION labels(jsonb) RETURNS jsonb LANGUAGE sql RETURN (SELECT jsonb_agg(label) FROM orders);
SELECT journal.define_command('labels', 'labels') \gset
SET ROLE command_app;
SELECT is(journal.run('labels', meta => '{"tenant": "one"}', idempotency_key => 'key'), '["one"]');
SET app.request = 'second';
SELECT is(journal.run('labels', meta => '{"tenant": "one"}', idempotency_key => 'key'), '["one"]',
  'a stamped key that is per_attempt may differ');
SET app.tenant = 'two';
SELECT is(failure($$ SELECT journal.run('labels', meta => '{"tenant": "one"}', idempotency_key => 'key') $$)->>'state',
  'JN016', 'a request that is stamped for another tenant is no retry');
SET app.tenant = 'one';
RESET ROLE;
SELECT journal.drop_meta() \gset

REVOKE SELECT ON orders FROM command_app;
REVOKE EXECUTE ON FUNCTION hidden.note FROM PUBLIC;
SET ROLE command_app;
SELECT is(failure(call)->>'state', '42501', 'without SELECT, not ' || name) FROM calls;
SELECT is(failure($$ SELECT journal.run('note', idempotency_key => 'key') $$)->>'state', '42501', 'nor any without EXECUTE');
RESET ROLE;
SELECT finish();
