// Constraints on an events table that would hold for its live events alone.
#pragma once

#include "ddl/running_command.h"

namespace journal::ddl {

// Before the command. CREATE UNIQUE INDEX CONCURRENTLY commits its index on the way, so a refusal
// at its end would leave one behind that is invalid, but still refuses writes and stops archiving.
void refuse_blind_concurrent_index(const RunningCommand& command);

// After a statement that has changed the kind's tables. Raises if it has added a unique index, an
// exclusion constraint or a foreign key, and the kind has archived events or a retention.
void refuse_blind_constraints(Node* statement, const catalog::StoredKind& kind);

}  // namespace journal::ddl
