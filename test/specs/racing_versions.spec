# Two sessions write one history that exists.

setup
{
  CREATE TABLE items (id text PRIMARY KEY, n integer NOT NULL DEFAULT 0, version integer);
  DO $$ BEGIN
    PERFORM journal.define_entity('item', 'items');
    PERFORM journal.define_event('item', 'Made', on_create => '');
    PERFORM journal.define_event('item', 'Bumped', on_update => 'n = n + 1');
    PERFORM journal.define_event('item', 'Gone', delete_when => 'true');
    PERFORM journal.define_stream('log', any_type => true);
    PERFORM journal.append('item', 'old', 'Made'), journal.append('log', 'old', 'x');
  END $$;
}

teardown
{
  DO $$ BEGIN PERFORM journal.drop_stream('log'); END $$;
  DROP TABLE items, item_events, log_events;
}

session a
setup { BEGIN; }
step a_entity { SELECT journal.append('item', 'old', 'Bumped', expected_version => 1); }
step a_stream { SELECT journal.append('log', 'old', 'x', expected_version => 1); }
step a_commit { COMMIT; }

# The second session takes its snapshot before the first one writes.
session b
step b_committed    { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN END $$; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN END $$; }
step b_entity { SELECT journal.append('item', 'old', 'Bumped', expected_version => 1); }
step b_entity_any { SELECT journal.append('item', 'old', 'Bumped'); }
step b_stream { SELECT journal.append('log', 'old', 'x', expected_version => 1); }
step b_stream_any { SELECT journal.append('log', 'old', 'x'); }
step b_end { COMMIT; }

permutation b_committed a_entity b_entity a_commit b_end
permutation b_repeatable a_entity b_entity a_commit b_end
permutation b_serializable a_entity b_entity a_commit b_end

permutation b_committed a_entity b_entity_any a_commit b_end
permutation b_repeatable a_entity b_entity_any a_commit b_end
permutation b_serializable a_entity b_entity_any a_commit b_end

permutation b_committed a_stream b_stream a_commit b_end
permutation b_repeatable a_stream b_stream a_commit b_end
permutation b_serializable a_stream b_stream a_commit b_end

permutation b_committed a_stream b_stream_any a_commit b_end
permutation b_repeatable a_stream b_stream_any a_commit b_end
permutation b_serializable a_stream b_stream_any a_commit b_end

permutation b_committed a_stream a_commit b_stream_any b_end
permutation b_repeatable a_stream a_commit b_stream_any b_end
permutation b_serializable a_stream a_commit b_stream_any b_end
