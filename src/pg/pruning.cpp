#include "pg/pruning.h"

#include "pg/page_prefetch.h"

extern "C" {
#include <access/heapam.h>
#include <catalog/pg_am.h>
#include <storage/bufmgr.h>
}

namespace journal::pg {
namespace {

bool is_heap(Relation table) { return table->rd_rel->relam == HEAP_TABLE_AM_OID; }

}  // namespace

bool fetch_without_pruning(IndexScanDesc scan, TupleTableSlot* slot, bool prefetches) {
  if (!is_heap(scan->heapRelation)) return index_getnext_slot(scan, ForwardScanDirection, slot);
  ItemPointer location = index_getnext_tid(scan, ForwardScanDirection);
  if (location == nullptr) return false;
  // Only the holder of a page's one pin may prune it.
  const Buffer second_pin = ReadBuffer(scan->heapRelation, ItemPointerGetBlockNumber(location));
  if (prefetches) prefetch_page(second_pin);
  const bool found = index_fetch_heap(scan, slot);
  ReleaseBuffer(second_pin);
  return found || index_getnext_slot(scan, ForwardScanDirection, slot);
}

void prune_to_fit(Relation table, ItemPointerData location, TupleTableSlot* slot) {
  if (!is_heap(table)) return;
  const size_t needed = MAXALIGN(ExecFetchSlotHeapTuple(slot, true, nullptr)->t_len);
  const Buffer buffer = ReadBuffer(table, ItemPointerGetBlockNumber(&location));
  // Without a lock, as PostgreSQL's own test is: a wrong answer only costs time.
  if (PageGetHeapFreeSpace(BufferGetPage(buffer)) < needed) heap_page_prune_opt(table, buffer);
  ReleaseBuffer(buffer);
}

}  // namespace journal::pg
