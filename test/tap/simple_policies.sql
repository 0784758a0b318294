-- Simple policies are evaluated without a statement, and must decide as a statement would.
SELECT no_plan();
\i test/fixtures/as_role.sql
CREATE ROLE clerk;
CREATE ROLE auditor;
CREATE ROLE staff;

-- `docs` is an entity, and `twins` takes the same changes as plain statements.
CREATE TABLE docs (gap integer, id text PRIMARY KEY, tenant text, level integer, version integer,
                   loud text GENERATED ALWAYS AS (upper(tenant)) STORED);
ALTER TABLE docs DROP COLUMN gap, ENABLE ROW LEVEL SECURITY;
CREATE TABLE twins (LIKE docs INCLUDING ALL);
ALTER TABLE twins ENABLE ROW LEVEL SECURITY;
GRANT ALL ON docs, twins TO clerk, auditor;
SELECT journal.define_entity('doc', 'docs');
SELECT journal.define_event('doc', 'Set', on_create => change, on_update => change)
FROM (VALUES ($$ tenant = event.data->>'tenant', level = (event.data->>'level')::integer $$)) v (change);
SELECT journal.define_event('doc', 'Gone', delete_when => 'true');
SET app.tenant = 'a';

CREATE FUNCTION attempt(role text, statement text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  done bigint;
BEGIN
  EXECUTE format('SET LOCAL ROLE %I', role);
  EXECUTE statement;
  GET DIAGNOSTICS done = ROW_COUNT;
  RESET ROLE;
  RETURN done = 1;
EXCEPTION WHEN insufficient_privilege OR SQLSTATE 'JN002' THEN
  RETURN false;
END $$;

CREATE TABLE states AS
SELECT tenant, level, jsonb_build_object('tenant', tenant, 'level', level) AS data
FROM (VALUES ('a', 1), ('a', 2), ('b', 1), (NULL, 1)) v (tenant, level);

-- Every insert, update and delete among the states, on which the two tables differ.
CREATE FUNCTION differences(VARIADIC policies text[]) RETURNS SETOF text LANGUAGE plpgsql AS $body$
DECLARE
  before states;
  after states;
  id text;
  ours text;
  theirs text;
BEGIN
  FOR ours IN SELECT format('DROP POLICY %I ON %I', policyname, tablename) FROM pg_policies
              WHERE tablename IN ('docs', 'twins')
              UNION ALL
              SELECT format('CREATE POLICY p%s ON %s %s', n, name, replace(policy, '@', name))
              FROM unnest(policies) WITH ORDINALITY p (policy, n), unnest('{docs,twins}'::text[]) name
  LOOP
    EXECUTE ours;
  END LOOP;
  FOR before IN SELECT * FROM states UNION ALL SELECT NULL, NULL, NULL LOOP
    FOR after IN SELECT * FROM states UNION ALL SELECT NULL, NULL, NULL WHERE before.data IS NOT NULL LOOP
      id := gen_random_uuid();
      IF before.data IS NOT NULL THEN
        PERFORM journal.append('doc', id, 'Set', before.data);
        INSERT INTO twins VALUES (id, before.tenant, before.level);
      END IF;
      ours := format($$ SELECT journal.append('doc', %L, %L, %L) $$, id,
                     CASE WHEN after.data IS NULL THEN 'Gone' ELSE 'Set' END, coalesce(after.data, '{}'));
      theirs := format(CASE WHEN before.data IS NULL THEN 'INSERT INTO twins VALUES (%L, %L, %L)'
                            WHEN after.data IS NULL THEN 'DELETE FROM twins WHERE id = %L'
                            ELSE 'UPDATE twins SET tenant = %2$L, level = %3$L WHERE id = %1$L' END,
                       id, after.tenant, after.level);
      IF attempt('clerk', ours) <> attempt('clerk', theirs) THEN
        RETURN NEXT format('%s to %s', before.data, after.data);
      END IF;
    END LOOP;
  END LOOP;
END $body$;

SELECT is_empty(format('SELECT differences(VARIADIC %L)', policies), name) FROM (VALUES
  ('a tenant', ARRAY[$$ USING (tenant = current_setting('app.tenant')) $$]),
  ('no policy at all', '{}'),
  ('a check of its own', ARRAY[$$ USING (tenant = 'a') WITH CHECK (level = 1) $$]),
  ('a policy for each command', ARRAY[$$ FOR SELECT USING (tenant IS NOT NULL) $$,
                                      $$ FOR INSERT WITH CHECK (level = 1) $$,
                                      $$ FOR UPDATE USING (level = 1) WITH CHECK (true) $$,
                                      $$ FOR DELETE USING (tenant <> 'b') $$]),
  ('only for reading', ARRAY['FOR SELECT USING (true)']),
  ('all but reading', ARRAY['FOR INSERT WITH CHECK (true)', 'FOR UPDATE USING (true)', 'FOR DELETE USING (true)']),
  ('permissive and restrictive', ARRAY[$$ USING (tenant = 'a') $$, $$ USING (tenant = 'b') $$,
                                       'AS RESTRICTIVE USING (level < 2)']),
  ('another role''s', ARRAY['TO auditor USING (true)', 'TO clerk USING (level = 2)']),
  ('a generated column', ARRAY[$$ USING (loud IS DISTINCT FROM 'B') $$]),
  ('the whole row', ARRAY[$$ USING (to_jsonb(@)->>'loud' IS DISTINCT FROM 'B') $$]),
  ('a system column', ARRAY[$$ USING (tableoid = '@'::regclass AND level = 1) $$]),
  ('a subquery', ARRAY[$$ USING (tenant IN (SELECT 'a')) $$])
) AS cases (name, policies);
SELECT is_empty($$ SELECT journal.verify_all('doc') $$, 'what was accepted verifies');

-- What a cached plan must follow. Each refusal comes right after a write that was accepted.
CREATE FUNCTION writes(role text) RETURNS boolean LANGUAGE sql
RETURN attempt(role, $$ SELECT journal.append('doc', 'one', 'Set', '{"tenant": "a", "level": 1}') $$);
DROP POLICY p1 ON docs;
CREATE POLICY own ON docs TO staff USING (tenant = current_setting('app.tenant'));
GRANT staff TO clerk;
SELECT ok(writes('clerk') AND NOT writes('auditor'), 'the role');
SELECT ok(writes('clerk'), 'a member writes');
REVOKE staff FROM clerk;
SELECT ok(NOT writes('clerk'), 'a revoked membership');
GRANT staff TO clerk;
SELECT ok(writes('clerk'), 'and a granted one');
SET app.tenant = 'b';
SELECT ok(NOT writes('clerk'), 'the setting');

CREATE SCHEMA north;
CREATE SCHEMA south;
GRANT USAGE ON SCHEMA north, south TO clerk;
CREATE FUNCTION north.home() RETURNS text LANGUAGE sql STABLE RETURN 'a';
CREATE FUNCTION south.home() RETURNS text LANGUAGE sql STABLE RETURN 'b';
SET search_path = public, north;
CREATE FUNCTION own_tenant() RETURNS text LANGUAGE sql STABLE AS 'SELECT home()';
ALTER POLICY own ON docs USING (tenant = own_tenant());
SELECT ok(writes('clerk'), 'an altered policy');
SET search_path = public, south;
SELECT ok(NOT writes('clerk'), 'the search path of an inlined function');
SET search_path = public, north;
SELECT ok(writes('clerk'), 'and back');
REVOKE EXECUTE ON FUNCTION own_tenant FROM PUBLIC;
SELECT ok(NOT writes('clerk'), 'the privilege on a function');
GRANT EXECUTE ON FUNCTION own_tenant TO PUBLIC;
SELECT ok(writes('clerk'), 'and back');
CREATE OR REPLACE FUNCTION north.home() RETURNS text LANGUAGE sql STABLE RETURN 'c';
SELECT ok(NOT writes('clerk'), 'a replaced function');
ALTER POLICY own ON docs USING (true);
SELECT ok(writes('clerk'), 'a policy that accepts all');
REVOKE SELECT ON docs FROM clerk;
SELECT ok(NOT writes('clerk'), 'still needs SELECT for an update');

-- A stream's policies judge each event, with the earlier ones of its batch stored.
SELECT journal.define_stream('log', any_type => true);
ALTER TABLE log_events ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT ON log_events TO clerk;
CREATE FUNCTION logged() RETURNS bigint LANGUAGE sql STABLE SECURITY DEFINER
RETURN (SELECT count(*) FROM log_events);
CREATE POLICY reads ON log_events FOR SELECT USING (type <> 'Secret');
CREATE POLICY quota ON log_events FOR INSERT WITH CHECK (type <> 'Bad' AND logged() < 3);
SELECT is(as_role('clerk', format($$ SELECT journal.append_batch('log', 'l', %L) $$,
                                  (SELECT jsonb_agg(jsonb_build_object('type', type)) FROM unnest(types) type))),
          outcome, name)
FROM (VALUES ('{A,Bad}'::text[], '42501', 'a later event of a batch is judged too'),
             ('{A,A,A,A}', '42501', 'a function sees the batch so far'),
             ('{A}', '1', 'an event that passes'),
             ('{Secret}', '2', 'one that passes and is hidden'),
             ('{A}', '42501', 'a hidden newest event takes no successor')) AS cases (types, outcome, name);

CREATE VIEW readers AS SELECT 'clerk'::name AS name;
ALTER POLICY reads ON log_events USING (current_user IN (SELECT name FROM readers));
GRANT INSERT ON log_events TO auditor;
SELECT is(as_role('auditor', $$ SELECT journal.append('log', 'new', 'A') $$), '1',
          'an insert needs no privilege on what the SELECT policies read');

CREATE SCHEMA closed;
CREATE FUNCTION closed.claim() RETURNS text LANGUAGE sql STABLE RETURN 'A';
CREATE FUNCTION claimed() RETURNS text LANGUAGE sql STABLE AS 'SELECT closed.claim()';
ALTER POLICY reads ON log_events USING (type = claimed());
ALTER POLICY quota ON log_events WITH CHECK (true);
SELECT is(as_role('auditor', $$ SELECT journal.append('log', 'newer', 'A') $$), '1',
          'nor on what their functions call');
ALTER POLICY quota ON log_events TO auditor;
SELECT is(ARRAY[as_role('auditor', $$ SELECT journal.append('log', 'ours', 'A') $$),
                as_role('clerk', $$ SELECT journal.append('log', 'theirs', 'A') $$)],
          '{1,42501}', 'the plan of an insert follows the role');

-- A long IN list gets a hash table whenever it is evaluated.
CREATE FUNCTION used_bytes() RETURNS numeric LANGUAGE sql STABLE SECURITY DEFINER
RETURN (SELECT sum(used_bytes) FROM pg_backend_memory_contexts);
CREATE FUNCTION note_memory(version bigint) RETURNS boolean LANGUAGE sql STABLE
RETURN set_config('app.at' || version, used_bytes()::text, false) IS NOT NULL;
SELECT format('ALTER POLICY quota ON log_events WITH CHECK (
                 type IN (%s) AND (version NOT IN (10, 210) OR note_memory(version)))',
              string_agg(quote_literal('T' || i), ', '))
FROM generate_series(1, 1000) i \gexec
SET debug_discard_caches = 0;
SELECT is(as_role('auditor', format($$ SELECT journal.append_batch('log', 'long', %L) $$,
                                    jsonb_agg('{"type": "T1"}'::jsonb))), '210', 'a long batch')
FROM generate_series(1, 210);
RESET debug_discard_caches;
SELECT cmp_ok(current_setting('app.at210')::integer - current_setting('app.at10')::integer, '<', 500000,
              'judging its events leaves no memory behind');

SELECT * FROM finish();
