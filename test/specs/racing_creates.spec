# Two sessions start the same history.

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
step a_create { SELECT journal.append('item', 'new', 'Made'); }
step a_start { SELECT journal.append('log', 'new', 'x', expected_version => 0); }
step a_rollback { ROLLBACK; }
step a_commit { COMMIT; }

# The second session takes its snapshot before the first one writes.
session b
step b_committed    { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN END $$; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN END $$; }
step b_create { SELECT journal.append('item', 'new', 'Made'); }
step b_other { SELECT journal.append('item', 'other', 'Made'); }
step b_start { SELECT journal.append('log', 'new', 'x', expected_version => 0); }
step b_any { SELECT journal.append('log', 'new', 'x'); }
step b_end { COMMIT; }

permutation b_committed a_create b_create a_commit b_end
permutation b_repeatable a_create b_create a_commit b_end
permutation b_serializable a_create b_create a_commit b_end

permutation b_committed a_create b_create a_rollback b_end
permutation b_repeatable a_create b_create a_rollback b_end
permutation b_serializable a_create b_create a_rollback b_end

permutation b_committed a_start b_start a_commit b_end
permutation b_repeatable a_start b_start a_commit b_end
permutation b_serializable a_start b_start a_commit b_end

permutation b_committed a_start b_any a_commit b_end
permutation b_repeatable a_start b_any a_commit b_end
permutation b_serializable a_start b_any a_commit b_end

# Another history does not wait.
permutation b_committed a_create b_other b_end a_commit
