// Making GRANT and REVOKE on a kind's two tables take turns.
//
// Each is followed by a check that the events table grants no more than the entity table.
// PostgreSQL locks no table for them, so a GRANT on the events and a REVOKE on the entity table
// could both pass their checks before either commits, and leave a role reading events whose rows it
// may not read. Instead the check first takes a lock on the kind's grants, and keeps it until the
// commit. The second of the two then sees what the first did.
#pragma once

#include "catalog/kind.h"

namespace journal::ddl {

// Above READ COMMITTED, raises 40001 if the transaction's snapshot does not show the latest grants.
void wait_for_other_grants(const catalog::StoredKind& kind);

}  // namespace journal::ddl
