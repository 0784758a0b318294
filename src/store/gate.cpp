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
  static catalog::PrivateRelation gates_index("gates_pkey");
  Relation table = table_open(gates.oid(), RowExclusiveLock);
  Relation index = index_open(gates_index.oid(), RowExclusiveLock);

  Datum key = UInt64GetDatum(hash_bytes_extended(
      reinterpret_cast<const unsigned char*>(name.data()), static_cast<int>(name.size()), scope));
  bool is_null = false;
  HeapTuple row = heap_form_tuple(RelationGetDescr(table), &key, &is_null);

  // No snapshot reads this table. Fixed command ids need one combo id for any number of gates.
  heap_insert(table, row, FirstCommandId, 0, nullptr);
  index_insert(index, &key, &is_null, &row->t_self, table, UNIQUE_CHECK_YES, false, nullptr);
  TM_FailureData failure;
  if (heap_delete(table, &row->t_self, FirstCommandId + 1, InvalidSnapshot, true, &failure,
                  false) != TM_Ok) {
    elog(ERROR, "could not release a gate's row");
  }

  index_close(index, NoLock);
  table_close(table, NoLock);
}

}  // namespace journal::store
