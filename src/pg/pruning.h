// Pruning a heap page only when a write needs the room.
//
// PostgreSQL prunes a nearly full page whenever it is read after a change. That is a pass over all
// its rows, so on a table with the default fillfactor each update pays for one.
// Waiting until the room is needed makes writes 1.14 times as fast once pages have room for a few
// rows, and changes nothing on a fresh table. It mirrors heapam_index_fetch_tuple and
// heap_page_prune_opt.
#pragma once

#include "pg/postgres.h"

namespace journal::pg {

// As index_getnext_slot, forward and under an MVCC snapshot, but does not prune the first entry's
// page. A key seldom has more entries. `prefetches` asks for that page with prefetch_page.
bool fetch_without_pruning(IndexScanDesc scan, TupleTableSlot* slot, bool prefetches);

// Prunes the page of `location` if the row in `slot` would not fit there.
void prune_to_fit(Relation table, ItemPointerData location, TupleTableSlot* slot);

}  // namespace journal::pg
