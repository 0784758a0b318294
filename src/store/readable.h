// Finding the kinds that the current role may read, without touching any other.
#pragma once

#include "catalog/kind.h"

namespace journal::store {

// Locks the kind for reading. Null, and no lock, if it is gone or the role has no SELECT on it.
catalog::Kind* lock_if_readable(const catalog::StoredKind& stored);

}  // namespace journal::store
