-- Faults that other job queues have shipped.
SELECT no_plan();
SET journal.workers = off;
SET client_min_messages = warning;

SELECT journal.define_stream('log', any_type => true);

-- Text that no client could send, as a C function or an HTTP peer might give it.
CREATE CAST (bytea AS text) WITHOUT FUNCTION;
CREATE FUNCTION garble(journal.event, uuid) RETURNS void LANGUAGE plpgsql
AS $$ BEGIN RAISE '%', '\x61ff62e282'::bytea::text; END $$;
SELECT journal.define_effect('inside', 'log', 'garble', types => '{Garbled}'),
       journal.define_effect('outside', 'log', types => '{Garbled}'),
       journal.append('log', 'a', 'Garbled');
CALL journal.drain();
SELECT journal.nack(job_id, attempt, '\x610062ff'::bytea::text) FROM journal.claim('outside');
SELECT results_eq('SELECT last_error FROM journal.jobs ORDER BY effect',
  $$ VALUES ('a?b?? (SQLSTATE P0001)'), ('a?b?') $$, 'a failure with NUL or invalid UTF-8 is recorded');
DROP CAST (bytea AS text);
SELECT journal.discard(job_id) FROM journal.jobs;

CREATE OR REPLACE FUNCTION garble(journal.event, uuid) RETURNS void LANGUAGE plpgsql
AS $$ BEGIN RAISE '%', repeat('€', 5000); END $$;
SELECT journal.append('log', 'a', 'Garbled');
CALL journal.drain();
SELECT is(last_error, repeat('€', 660) || ' (SQLSTATE P0001)',
  'a handler''s long failure is cut between characters, and keeps its SQLSTATE')
FROM journal.jobs WHERE effect = 'inside';
SELECT journal.discard(job_id) FROM journal.jobs;

CREATE ROLE leaver;
CREATE ROLE heir;
CREATE TABLE ran (role text DEFAULT current_user);
GRANT INSERT ON ran TO leaver;
CREATE FUNCTION note(journal.event, uuid) RETURNS void LANGUAGE sql AS 'INSERT INTO ran DEFAULT VALUES';
SELECT journal.define_stream('theirs', any_type => true),
       journal.define_effect('theirs', 'theirs', 'note', max_attempts => 1),
       journal.define_effect('ours', 'log', 'note', types => '{Noted}');
ALTER TABLE theirs_events OWNER TO leaver;
SELECT journal.append('theirs', 'a', 'Noted'), journal.append('log', 'a', 'Noted');
REASSIGN OWNED BY leaver TO heir;
DROP OWNED BY leaver;
DROP ROLE leaver;
CALL journal.drain();
SELECT results_eq('SELECT effect, last_error FROM journal.jobs',
  $$ VALUES ('theirs', 'permission denied for table ran (SQLSTATE 42501)') $$,
  'a handler whose owner has gone fails visibly');
SELECT results_eq('TABLE ran', 'VALUES (current_user::text COLLATE "default")', 'and the other one runs');

\i test/fixtures/crowd.sql
SET debug_discard_caches = 0;
CALL crowd(1000);
SELECT pages_to_claim('crowd');
SELECT pages_to_claim('crowd') AS among_few \gset
CALL crowd(50000);
SELECT is((SELECT dead FROM journal.effects WHERE name = 'crowd'), 25500::bigint);
SELECT cmp_ok(pages_to_claim('crowd'), '<', 2 * :among_few,
  'a claim reads about as much among 51,000 waiting and dead jobs as among 1,000');
RESET debug_discard_caches;

SELECT finish();
