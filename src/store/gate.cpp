// A gate is a row of an unlogged table with a unique index, inserted and deleted at once. Until
// its transaction ends, the index makes every other inserter of that key wait; afterwards the row
// is dead, so there is never a duplicate and nothing to clean up but for vacuum.
#include "store/gate.h"

#include "catalog/cache.h"

extern "C" {
#include <access/heapam.h>
#include <common/hashfn.h>
}

namespace journal::store {

void hold_gate(Oid scope, std::string_view name) {
  static catalog::PrivateRelation gates("gates");
  Relation table = table_open(gates.oid(), RowExclusiveLock);

  Datum key = UInt64GetDatum(hash_bytes_extended(
      reinterpret_cast<const unsigned char*>(name.data()), static_cast<int>(name.size()), scope));
  bool is_null = false;
  HeapTuple row = heap_form_tuple(RelationGetDescr(table), &key, &is_null);

  // No snapshot reads this table. Fixed command ids need one combo id for any number of gates.
  heap_insert(table, row, FirstCommandId, 0, nullptr);
  // During REINDEX CONCURRENTLY there are two, and a rival may know only one of them.
  const List* indexes = RelationGetIndexList(table);
  for (int i = 0; i < list_length(indexes); ++i) {
    Relation index = index_open(list_nth_oid(indexes, i), RowExclusiveLock);
    if (index->rd_index->indisready) {
      index_insert(index, &key, &is_null, &row->t_self, table, UNIQUE_CHECK_YES, false, nullptr);
    }
    index_close(index, NoLock);
  }
  TM_FailureData failure;
  if (heap_delete(table, &row->t_self, FirstCommandId + 1, InvalidSnapshot, true, &failure,
                  false) != TM_Ok) {
    elog(ERROR, "could not release a gate's row");
  }

  table_close(table, NoLock);
}

}  // namespace journal::store
