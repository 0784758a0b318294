-- Who may see, claim and manage jobs.
SELECT no_plan();

CREATE ROLE keeper;
CREATE ROLE neighbour;
CREATE ROLE stranger;
CREATE ROLE reader;
CREATE ROLE blind;
CREATE ROLE ann;
CREATE ROLE bob;
SELECT journal.grant_define('keeper'), journal.grant_define('neighbour');
GRANT CREATE ON SCHEMA public TO keeper, neighbour;

\i test/fixtures/as_role.sql

SET ROLE neighbour;
SELECT journal.define_stream('next door', events_table => 'next_door');
SET ROLE keeper;
CREATE TABLE notes (id text PRIMARY KEY, version integer NOT NULL DEFAULT 0);
SELECT journal.define_entity('note', 'notes');
SELECT journal.define_event('note', 'Made', on_create => '');
SELECT journal.define_effect('e', 'note', run_at => $$ CASE current_user WHEN 'keeper' THEN now() ELSE 'infinity' END $$);
GRANT SELECT ON notes TO reader;
GRANT INSERT ON notes TO blind;
GRANT ALL ON notes TO ann, bob;
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON notes USING (id = current_user OR current_user = 'reader');
RESET ROLE;
SELECT as_role(name, format($$ SELECT journal.append('note', %L::text, 'Made') $$, name)) FROM unnest('{ann,bob}'::text[]) name;
SELECT job_id AS anns FROM journal.jobs WHERE entity_id = 'ann' \gset

SELECT is(as_role(role, $$ SELECT backlog || ARRAY(SELECT entity_id FROM journal.jobs ORDER BY 1)::text FROM journal.effects $$),
  seen, role || ' sees and counts')
FROM (VALUES ('keeper', '2{ann,bob}'), ('reader', '2{ann,bob}'), ('bob', '1{bob}'),
             ('stranger', '0{}'), ('blind', '0{}')) AS cases (role, seen);
SELECT is(as_role('bob', $$ SELECT count(*) FROM journal.jobs WHERE 1 / (entity_id <> 'ann')::int = 1 $$), '1',
  'a condition never meets a hidden job');

SELECT is(as_role('bob', $$ SELECT string_agg(entity_id, ' ') FROM journal.claim('e') $$), 'bob',
  'a tenant claims only its own jobs, whose run_at ran as the owner');
SELECT is(as_role('ann', $$ SELECT attempt FROM journal.claim('e') $$), '1');

CREATE TABLE calls (call, is_for_owner) AS VALUES
  ($$ claim('e') $$, false), (format('ack(%L, 1)', :'anns'), false), (format($$ nack(%L, 1, '') $$, :'anns'), false),
  (format('extend(%L, 1)', :'anns'), false), (format('retry(%L)', :'anns'), true), (format('discard(%L)', :'anns'), true),
  ($$ pause('e') $$, true), ($$ resume('e') $$, true), ($$ drop_effect('e') $$, true), ($$ define_effect('f', 'note') $$, true);
SELECT is(as_role(role, 'SELECT journal.' || call), '42501', role || ' may not ' || split_part(call, '(', 1))
FROM calls, unnest('{stranger,reader,blind,neighbour,ann}'::text[]) role WHERE is_for_owner OR role <> 'ann';
SELECT is(as_role('bob', 'SELECT journal.' || call), 'false', 'another tenant cannot ' || split_part(call, '(', 1))
FROM calls WHERE call LIKE '%, 1%';
SELECT is(as_role('neighbour', $$ SELECT journal.define_effect('e', 'next door', replace => true) $$), 'JN011',
  'another owner cannot take the name');

SELECT is(as_role('ann', format('SELECT journal.ack(%L, 1)', :'anns')), 'true');
SELECT is(as_role('keeper', $$ SELECT journal.discard(job_id) FROM journal.jobs $$), 'true');

SELECT * FROM finish();
