// Finding a row's partition without the planner or the executor.
#pragma once

#include "pg/postgres.h"

namespace journal::pg {

// For a locked table that is partitioned, at every level, by one column. Locks the partition that
// takes this value until the transaction ends, and opens it. Null if there is none. A writer is
// refused one that is being detached.
Relation open_partition(Relation root, Datum value, LOCKMODE mode);

}  // namespace journal::pg
