// Keeping the names in journal_private.former_tables in step with renames, moves and drops.
#pragma once

#include "ddl/running_command.h"

namespace journal::ddl {

// Before the command, and after it.
void note_former_tables(RunningCommand& command);
void follow_former_tables(const RunningCommand& command);

}  // namespace journal::ddl
