# Snapshots that are older than the ring of 32,768 commits. One first reads afterwards, and must
# not pass the late commit it cannot see. The other has read past a hole, and must not fall back.

setup
{
  DO $$ BEGIN
    PERFORM journal.define_stream('log', any_type => true), journal.append('log', 'first', 'x');
  END $$;
  CREATE VIEW state AS SELECT
    ARRAY(SELECT entity_id FROM journal.events WHERE seq > 0 ORDER BY seq LIMIT 100) AS feed,
    ARRAY(SELECT entity_id FROM journal.events WHERE seq IS NULL) AS held;
  CREATE PROCEDURE flood() LANGUAGE plpgsql AS $$ BEGIN
    FOR i IN 1..33000 LOOP
      PERFORM journal.append('log', 'flood', 'x');
      COMMIT;
    END LOOP;
  END $$;
}

teardown
{
  DO $$ BEGIN PERFORM journal.drop_stream('log'); END $$;
  DROP VIEW state;
  DROP PROCEDURE flood;
  DROP TABLE log_events;
}

session a
step a_write { BEGIN; SELECT journal.append('log', 'a', 'x'); }
step a_commit { COMMIT; }
step a_hole { BEGIN; SELECT journal.append('log', 'hole', 'x'); ROLLBACK; }

session b
setup { SET synchronous_commit = off; SET debug_discard_caches = 0; }
step b_write { SELECT journal.append('log', 'b', 'x'); }
step b_flood { CALL flood(); }

session early
step early_begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step early_read { TABLE state; COMMIT; }

session late
step late_begin { BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE state; }
step late_read { TABLE state; COMMIT; }

permutation a_write b_write early_begin a_commit a_hole b_write late_begin b_flood early_read late_read
