# A lock holds off a writer, whether the history has a row, only events, or nothing yet.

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
step a_lock_row { SELECT journal.lock('item', 'old'); }
step a_lock_stream { SELECT journal.lock('log', 'old'); }
step a_lock_new { SELECT journal.lock_all('log', ARRAY['new']); }
step a_write_new { SELECT journal.append('log', 'new', 'x'); }
step a_savepoint { SAVEPOINT s; }
step a_undo { ROLLBACK TO s; }
step a_redefine { SELECT journal.define_event('item', 'Bumped', on_update => 'n = n + 10', replace => true); }
step a_commit { COMMIT; }

# The second session takes its snapshot before the first one writes.
session b
step b_committed    { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN END $$; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN END $$; }
step b_row { SELECT journal.append('item', 'old', 'Bumped'); SELECT n FROM items; }
step b_stream { SELECT journal.append('log', 'old', 'x'); }
step b_new { SELECT journal.append('log', 'new', 'x'); }
step b_lock_new { SELECT journal.lock('log', 'new'); }
step b_end { COMMIT; }

permutation b_committed a_lock_row b_row a_commit b_end
permutation b_repeatable a_lock_row b_row a_commit b_end
permutation b_serializable a_lock_row b_row a_commit b_end

permutation b_committed a_lock_stream b_stream a_commit b_end
permutation b_repeatable a_lock_stream b_stream a_commit b_end
permutation b_serializable a_lock_stream b_stream a_commit b_end

permutation b_committed a_lock_new b_new a_commit b_end
permutation b_repeatable a_lock_new b_new a_commit b_end
permutation b_serializable a_lock_new b_new a_commit b_end

permutation b_committed a_lock_new b_lock_new a_write_new a_commit b_end
permutation b_repeatable a_lock_new b_lock_new a_write_new a_commit b_end
permutation b_serializable a_lock_new b_lock_new a_write_new a_commit b_end

# A lock ends with its savepoint.
permutation b_committed a_savepoint a_lock_new b_new a_undo b_end a_commit

# A writer waits for a new definition and then uses it, whatever its snapshot.
permutation b_committed a_redefine b_row a_commit b_end
permutation b_repeatable a_redefine b_row a_commit b_end
permutation b_serializable a_redefine b_row a_commit b_end
