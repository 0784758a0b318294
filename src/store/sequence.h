// The one sequence that orders all events of a database.
#pragma once

#include "pg/postgres.h"

namespace journal::store {

// Call it only while the history is locked, so that seq order is version order.
int64 next_seq();

}  // namespace journal::store
