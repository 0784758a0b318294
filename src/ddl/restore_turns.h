// Making the jobs of a parallel restore take turns at privileges and row-level security.
//
// The protection of an events table follows from the grants and policies of two tables, and that of
// the archive from all events tables. pg_restore knows of no such tie, so it sends their statements
// at once. Two grants would then each miss the other's, and leave row-level security on for a grant
// that is no longer surplus. A statement on the entity table would wait for the events table while
// another, which holds that, waits for the entity table.
//
// So a statement that bears on the protection first takes one lock for the whole database, while it
// holds nothing else, and keeps it until it commits. The next one sees all that it did. Indexes and
// constraints take long and bear on nothing, so they take no turn and leave the protection alone.
// Nor does loading a table take a turn.
//
// Those other jobs lock in orders of their own. A foreign key may hold one table of a kind and want
// the other. A job that loads a partition holds it, and then reads the table above for the bounds,
// while a guard goes from that table down to each partition. So the statement whose turn it is
// takes both tables and those partitions at once, and never waits for one while it holds another.
// For the same reason it leaves alone the kinds that it has not locked.
#pragma once

#include "ddl/running_command.h"

namespace journal::ddl {

// Before the command looks at the kinds, which may be loaded while it waits.
void wait_for_turn(Node* statement);

// Once the restored kinds are known: locks the tables of those that the statement names.
void lock_restored_kinds(const RunningCommand& command);

// After the command: whether it may change the protection of a kind that is being restored.
bool may_protect(Node* statement, const WatchedKind& kind);

// The events table on which a restore has just set a statistics target, if any. A target on a
// payload must be undone at once, although the kinds are not loaded yet. Left to later commands, it
// could fall to two jobs that each build an index, and each would wait for the other's lock.
Oid events_with_new_statistics_target(const RunningCommand& command);

}  // namespace journal::ddl
