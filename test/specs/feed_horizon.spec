# An event gets its seq in journal.events only when no lower one can still appear to the reader.
# `feed` lists what a cursor would be given; `held` lists the visible events that have no seq yet.

setup
{
  DO $$ BEGIN
    PERFORM journal.define_stream('log', any_type => true), journal.define_stream('note');
    PERFORM journal.define_event('note', 'Noted');
    PERFORM journal.define_event('note', 'Refused', require => 'false');
    PERFORM journal.append('log', 'first', 'x');
  END $$;
  CREATE VIEW state AS SELECT
    ARRAY(SELECT entity_id FROM journal.events WHERE seq > 0 ORDER BY seq LIMIT 100) AS feed,
    ARRAY(SELECT entity_id FROM journal.events WHERE seq IS NULL ORDER BY entity_id) AS held;
  CREATE TABLE ids WITH (parallel_workers = 2) AS SELECT unnest(ARRAY['first', 'a', 'b']) AS id;
  CREATE FUNCTION is_parallel(query text) RETURNS boolean LANGUAGE plpgsql AS $$
  DECLARE plan text;
  BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan LIKE '%Gather%';
  END $$;
  CREATE VIEW joined AS
  SELECT entity_id FROM journal.events JOIN ids ON ids.id = entity_id WHERE seq > 0 ORDER BY seq;
}

teardown
{
  DO $$ BEGIN PERFORM journal.drop_stream('log'), journal.drop_stream('note'); END $$;
  DROP VIEW state, joined;
  DROP FUNCTION is_parallel;
  DROP TABLE log_events, note_events, ids;
}

session a
setup { BEGIN; }
step a_write { SELECT journal.append('note', 'a', 'Noted'); }
step a_write_more { SELECT journal.append('note', 'a2', 'Noted'); }
step a_write_other_table { INSERT INTO ids VALUES ('c'); SELECT journal.lock('log', 'first'); }
step a_refused
{
  DO $$ BEGIN
    PERFORM journal.append('note', 'a', 'Refused');
  EXCEPTION WHEN SQLSTATE 'PT409' THEN
  END $$;
}
step a_fail { SELECT 1 / 0; }
step a_savepoint { SAVEPOINT s; }
step a_release { RELEASE s; }
step a_undo { ROLLBACK TO s; }
step a_read { TABLE state; }
step a_prepare { PREPARE TRANSACTION 'a'; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_write { SELECT journal.append('log', 'b', 'x'); }

session r
step r_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step r_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1 AS snapshot; }
step r_read { TABLE state; }
step r_declare { BEGIN; DECLARE c CURSOR FOR TABLE state; }
step r_fetch { FETCH c; }
step r_go_parallel
{
  SET parallel_setup_cost = 0;
  SET parallel_tuple_cost = 0;
  SELECT is_parallel('TABLE joined');
}
step r_join { TABLE joined; }
step r_commit { COMMIT; }

# A late commit, and a late rollback.
permutation a_write b_write r_read a_read a_commit r_read
permutation a_write b_write r_read a_rollback r_read
permutation a_write b_write a_fail r_read a_rollback

# A commit between the reader's snapshot and its scan.
permutation a_write b_write r_declare a_commit r_fetch r_read r_commit

# What has written no event, or has undone it, delays nobody.
permutation a_write_other_table b_write r_read a_commit
permutation a_refused b_write r_read a_commit
permutation a_savepoint a_write b_write r_read a_undo r_read a_write_more a_commit r_read

# A savepoint's rollback does not free what was written outside it.
permutation a_write a_savepoint a_write_more b_write a_undo r_read a_commit r_read
permutation a_savepoint a_write a_release a_savepoint a_undo b_write r_read a_commit r_read

permutation a_write b_write r_repeatable a_commit r_read r_commit r_read
permutation a_write b_write r_serializable a_commit r_read r_commit r_read
permutation a_write b_write r_go_parallel r_join a_commit r_join
permutation a_write b_write a_prepare r_read
