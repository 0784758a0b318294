-- A command's key lasts for as long as any event that it wrote.
\i test/fixtures/orders.sql
SELECT no_plan();

CREATE FUNCTION say(times jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
  BEGIN
    PERFORM journal.append('log', 'a', 'Undone');
    RAISE division_by_zero;
  EXCEPTION WHEN division_by_zero THEN NULL;
  END;
  RETURN to_jsonb(max(journal.append('log', 'a', 'Said'))) FROM generate_series(1, times::integer);
END $$;
CREATE FUNCTION relay(times jsonb) RETURNS jsonb LANGUAGE sql RETURN journal.run('say', times);
CREATE TABLE notes (id integer PRIMARY KEY);
CREATE FUNCTION note(id jsonb) RETURNS jsonb LANGUAGE sql AS 'INSERT INTO notes VALUES ($1::integer) RETURNING $1';
SELECT journal.track('notes', kind => 'note'), count(journal.define_command(name, name)) FROM unnest('{say,relay,note}'::text[]) name \gset
CREATE FUNCTION version_after(command text, times jsonb, key text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
  PERFORM journal.run(command, times, idempotency_key => key);
  RETURN journal.version('log', 'a');
END $$;

SELECT is(version_after('say', '1', 'first'), 1::bigint);
SELECT is(version_after('say', '2', 'second'), 3::bigint);
CALL surgery('DELETE FROM log_events WHERE version = 3');
SELECT is(version_after('say', '2', 'second'), 2::bigint, 'an event that is left is not written twice');
CALL surgery('DELETE FROM log_events WHERE version = 2');
SELECT is(version_after('say', '1', 'first'), 1::bigint, 'another command on the history keeps its key');
SELECT is(version_after('say', '2', 'second'), 3::bigint, 'once all its events are gone, the command runs again');

SELECT is(version_after('relay', '1', 'outer'), 4::bigint);
CALL surgery('DELETE FROM log_events WHERE version = 4');
SELECT is(version_after('relay', '1', 'outer'), 4::bigint, 'so does one that wrote through another');

SELECT journal.run('note', '1', idempotency_key => 'k') \gset
CALL surgery('TRUNCATE notes, journal_events.note_events');
SELECT journal.run('note', '1', idempotency_key => 'k') FROM generate_series(1, 2) \g /dev/null
SELECT results_eq('TABLE notes', 'VALUES (1)', 'and one that wrote to a tracked table');

SELECT * FROM finish();
