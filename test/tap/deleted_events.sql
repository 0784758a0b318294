-- Nothing outlives the events that it speaks of.
\i test/fixtures/orders.sql
SELECT no_plan();

CREATE FUNCTION say(input jsonb) RETURNS jsonb LANGUAGE sql
RETURN to_jsonb(journal.append(input->>0, input->>1, 'Said'));
CREATE FUNCTION look(input jsonb) RETURNS jsonb LANGUAGE sql RETURN to_jsonb(journal.lock('a', 'unborn'));
SELECT journal.define_command('say', 'say'), journal.define_command('look', 'look') \gset
SELECT count(journal.define_stream(kind, any_type => true)), count(journal.define_effect(kind, kind, ordered => kind = 'a'))
FROM unnest('{a,ab}'::text[]) kind \gset

-- Each history gets two events, two jobs, two keys and a snapshot.
CREATE PROCEDURE fill() LANGUAGE sql AS $$
  SELECT journal.run('say', jsonb_build_array(kind, id), idempotency_key => kind || '/' || id),
         journal.append(kind, id, 'Said', idempotency_key => 'k'), journal.save_snapshot(kind, id, 2, '{}')
  FROM (VALUES ('a', 'x'), ('a', 'y'), ('ab', 'x')) histories (kind, id)
$$;
CREATE VIEW counts AS SELECT format('%s events, %s jobs, %s keys, %s snapshots',
  (SELECT count(*) FROM journal_private.events), (SELECT count(*) FROM journal_private.jobs),
  (SELECT count(*) FROM journal_private.answers) + (SELECT count(*) FROM journal_private.write_keys),
  (SELECT count(*) FROM journal_private.snapshots)) AS counts;
CREATE FUNCTION after(statement text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  left_over text;
BEGIN
  CALL fill();
  CALL surgery(statement);
  left_over := (SELECT counts FROM counts);
  CALL fill();
  RETURN ARRAY[left_over, (SELECT counts FROM counts)];
END $$;

SELECT is(after(statement),
  ARRAY[format('%1$s events, %1$s jobs, %1$s keys, %2$s snapshots', 2 * histories, histories), '6 events, 6 jobs, 6 keys, 3 snapshots'],
  statement)
FROM (VALUES ('TRUNCATE a_events', 1), ('TRUNCATE journal_private.events', 0), ('TRUNCATE ONLY journal_private.events', 3),
  ('DELETE FROM a_events', 1), ($$ DELETE FROM a_events WHERE entity_id = 'x' $$, 2), ('DELETE FROM a_events WHERE false', 3),
  ($$ DELETE FROM journal_private.events WHERE entity_id = 'x' $$, 1),
  ('WITH one AS (DELETE FROM a_events) DELETE FROM ab_events', 0),
  ($$ MERGE INTO a_events USING (SELECT) s ON entity_id = 'y' WHEN MATCHED THEN DELETE $$, 2)) cases (statement, histories);

BEGIN;
CALL surgery('DELETE FROM a_events');
ROLLBACK;
SELECT is(counts, '6 events, 6 jobs, 6 keys, 3 snapshots', 'a rollback keeps everything') FROM counts;

SELECT journal.run('look', idempotency_key => 'k') \gset
BEGIN ISOLATION LEVEL REPEATABLE READ;
CALL surgery($$ DELETE FROM a_events WHERE (entity_id, version) = ('x', 2) $$);
COMMIT;
SELECT is(counts, '5 events, 5 jobs, 6 keys, 2 snapshots',
  'one event takes only its own job, key and snapshot, and a history that never had events loses nothing') FROM counts;

CREATE ROLE keeper;
ALTER TABLE ab_events OWNER TO keeper;
SET ROLE keeper;
SET journal.allow_direct_writes = on;
DELETE FROM ab_events;
RESET journal.allow_direct_writes;
RESET ROLE;
SELECT is(counts, '3 events, 3 jobs, 4 keys, 1 snapshots', 'the owner need not be a superuser') FROM counts;

SELECT journal.drop_stream('a') \gset
DROP TABLE a_events;
SELECT is(counts, '0 events, 0 jobs, 0 keys, 0 snapshots', 'dropping the events table takes the rest') FROM counts;
SELECT is_empty('SELECT FROM journal_private.pending_deletes');

SELECT * FROM finish();
