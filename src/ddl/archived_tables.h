// Constraints on an events table that would hold for its live events alone.
#pragma once

#include "catalog/kind.h"

namespace journal::ddl {

// After a statement that has changed the kind's tables. Raises if it has added a unique index, an
// exclusion constraint or a foreign key, and the kind has archived events or a retention.
void refuse_blind_constraints(Node* statement, const catalog::StoredKind& kind);

}  // namespace journal::ddl
