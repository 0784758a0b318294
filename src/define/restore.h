// Telling a restore from a migration.
//
// A restore takes kinds apart and builds them up piece by piece, so the checks must stand aside.
// The settings at the top of pg_dump's scripts do not prove one: migrations made from a dump have
// them too. The database must also be in a state that a restore leads to:
//
// - `--clean` drops the guards before anything that a kind needs, and guards come back late. So a
//   kind's table lacks one, or there is no kind at all.
// - With several jobs, indexes and other triggers may follow the last guard. The database is then
//   not yet activated, and the statement only adds to it.
#pragma once

#include "pg/postgres.h"

extern "C" {
#include <commands/event_trigger.h>
}

namespace journal::define {

// The state before a statement decides, because the statement may drop the last unguarded table.
void note_if_restoring(const EventTriggerData& command);
bool is_restoring(const EventTriggerData& command);

// Before a statement of a restore: says so if it drops a guard from a database that was whole.
void warn_of_dismantling(Node* statement);

}  // namespace journal::define
