// Bringing in events from a table or view, in three passes: read the source in position order and
// sort it by history; write each history once; run inline projections in position order.
//
// Going by history, a row is locked and stored once however scattered its events are, and memory
// holds one batch. The events still take their places in the feed by position, because their seq
// numbers are drawn as one block.
#pragma once

#include "pg/postgres.h"

namespace journal::importing {

// Returns how many events it wrote.
int64 import_from(Oid source);

}  // namespace journal::importing
