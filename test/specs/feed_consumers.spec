# A poll holds its partition, so two consumers of one never handle the same event.

setup
{
  DO $$ BEGIN
    PERFORM journal.define_stream('log', any_type => true);
    PERFORM journal.append('log', id, 'x') FROM unnest(ARRAY['d', 'a', 'e']) id;
    PERFORM journal.subscribe('s', partitions => 2);
  END $$;
  CREATE FUNCTION consume(part integer) RETURNS text LANGUAGE sql
  RETURN (SELECT entity_id FROM journal.poll('s', part, 1), journal.checkpoint('s', seq, part));
}

teardown
{
  DO $$ BEGIN PERFORM journal.drop_stream('log'), journal.unsubscribe('s', true); END $$;
  DROP FUNCTION consume;
  DROP TABLE log_events;
}

session a
setup { BEGIN; }
step a_poll { SELECT entity_id FROM journal.poll('s', 0); }
step a_poll_waiting { SELECT entity_id FROM journal.poll('s', 0, wait => '10s'); }
step a_consume { SELECT consume(0); }
step a_subscribe { SELECT journal.subscribe('t'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step b_consume { SELECT consume(0); }
step b_consume_other { SELECT consume(1); }
step b_repeat_subscribe { SELECT journal.subscribe('s', partitions => 2); }
step b_subscribe { SELECT journal.subscribe('t'); SELECT journal.unsubscribe('t'); }
step b_unsubscribe { SELECT journal.unsubscribe('s'); }
step b_rollback { ROLLBACK; }

permutation a_poll b_consume_other b_repeat_subscribe b_consume a_consume a_commit
permutation a_poll_waiting b_consume a_consume a_rollback
permutation b_repeatable a_consume b_consume a_commit b_rollback b_consume
permutation a_poll b_unsubscribe a_commit
permutation a_subscribe b_subscribe a_commit
