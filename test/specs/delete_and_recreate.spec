# A writer waits behind a delete, or behind a delete and a new create.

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
step a_delete { SELECT journal.append('item', 'old', 'Gone'); }
step a_create { SELECT journal.append('item', 'old', 'Made'); }
step a_again { COMMIT AND CHAIN; }
step a_commit { COMMIT; }

# The second session takes its snapshot before the first one writes.
session b
step b_committed    { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN END $$; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN END $$; }
step b_create { SELECT journal.append('item', 'old', 'Made'); }
step b_bump { SELECT journal.append('item', 'old', 'Bumped'); }
step b_end { COMMIT; }
step b_check { SELECT ok, actual FROM journal.verify('item', 'old'); }

permutation b_committed a_delete b_create a_commit b_end b_check
permutation b_repeatable a_delete b_create a_commit b_end b_check
permutation b_serializable a_delete b_create a_commit b_end b_check

permutation b_committed a_delete b_bump a_commit b_end b_check
permutation b_repeatable a_delete b_bump a_commit b_end b_check
permutation b_serializable a_delete b_bump a_commit b_end b_check

permutation b_committed a_delete a_create b_bump a_commit b_end b_check
permutation b_repeatable a_delete a_create b_bump a_commit b_end b_check
permutation b_serializable a_delete a_create b_bump a_commit b_end b_check

# Both create after a committed delete.
permutation a_delete a_again b_committed a_create b_create a_commit b_end b_check
permutation a_delete a_again b_repeatable a_create b_create a_commit b_end b_check
permutation a_delete a_again b_serializable a_create b_create a_commit b_end b_check
