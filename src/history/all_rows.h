// Every row of an entity table, through the access method, so that no policy hides one.
#pragma once

#include "history/row.h"
#include "pg/callback.h"

namespace journal::history {

// Takes `mode` on each partition, and then reads all that is committed, at any isolation level,
// under a snapshot that is active for `visit` too. The row is in the entity table's order of
// columns, and lasts until `visit` returns.
void each_row(const catalog::Kind& kind, LOCKMODE mode,
              pg::Callback<void(const Row&, RowLocation)> visit);

}  // namespace journal::history
