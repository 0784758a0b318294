#include "history/row_table.h"

#include "catalog/tables.h"
#include "pg/partition.h"

extern "C" {
#include <parser/parse_relation.h>
}

namespace journal::history {

HeapTuple tuple_at(Relation table, ItemPointerData location) {
  TupleTableSlot* slot = table_slot_create(table, nullptr);
  if (!table_tuple_fetch_row_version(table, &location, SnapshotAny, slot)) {
    elog(ERROR, "a locked row is gone");
  }
  HeapTuple copy = ExecCopySlotHeapTuple(slot);
  ExecDropSingleTupleTableSlot(slot);
  return copy;
}

std::optional<RowTable> RowTable::open(const catalog::Kind& kind, const catalog::EntityId& id,
                                       catalog::Intent intent) {
  if (kind.table.has_virtual_columns && !kind.table.is_partitioned) return std::nullopt;
  RowTable table(kind, id);
  table.relation_ = relation_open(kind.table.oid, NoLock);
  if (!kind.table.is_partitioned) return table;

  // A table can be partitioned only by columns of its unique key.
  table.relation_ = pg::descend_to_partition(
      table.relation_, [&](const char* column) { return kind.key.value_of(id, column); },
      static_cast<LOCKMODE>(intent));
  if (table.relation_ == nullptr) return std::nullopt;
  table.table_ = catalog::describe_partition(kind, table.relation_);
  table.key_index_ = kind.key.find_index(table.relation_);
  // The descent was needed even with virtual columns, to refuse a partition that is being detached.
  if (OidIsValid(table.key_index_) && !kind.table.has_virtual_columns) return table;
  table.close();
  return std::nullopt;
}

void RowTable::close() const { relation_close(relation_, NoLock); }

pg::IndexScan RowTable::find_row() const {
  return pg::IndexScan(relation_, key_index_, table_.columns).start(kind_->key.scan_keys(id_));
}

// A dirty snapshot shows a row whose inserter is still open, even if it has deleted the row again,
// and says who that is. A unique index waits in the same way.
bool RowTable::wait_for_inserter() const {
  SnapshotData dirty{};
  InitDirtySnapshot(dirty);
  pg::IndexScan scan(relation_, key_index_, table_.columns);
  scan.start(kind_->key.scan_keys(id_), &dirty);
  const TransactionId inserter = scan.next() != nullptr ? dirty.xmin : InvalidTransactionId;
  scan.close();
  if (!TransactionIdIsValid(inserter)) return false;
  XactLockTableWait(inserter, nullptr, nullptr, XLTW_None);
  return true;
}

int RowTable::column_here(int column) const {
  const char* name = kind_->table.column_name(column);
  const bool is_in_place =
      !is_partition() || (column < table_.columns->natts &&
                          namestrcmp(&TupleDescAttr(table_.columns, column)->attname, name) == 0);
  return is_in_place ? column : table_.column_named(name);
}

// Passes each column's position in the entity table and here.
template <class Visit>
void RowTable::each_column(Visit&& visit) const {
  for (int i = 0; i < kind_->table.columns->natts; ++i) {
    if (!TupleDescAttr(kind_->table.columns, i)->attisdropped) visit(i, column_here(i));
  }
}

Row RowTable::row_of(HeapTuple tuple) const {
  if (!is_partition()) return Row::of(*kind_, tuple);
  const auto values = pg::make_array<Datum>(table_.columns->natts);
  const auto nulls = pg::make_array<bool>(table_.columns->natts);
  heap_deform_tuple(tuple, table_.columns, values.data(), nulls.data());
  const Row row = Row::blank(*kind_);
  each_column([&](int column, int here) {
    row.values[column] = values[here];
    row.nulls[column] = nulls[here];
  });
  return row;
}

const bool* RowTable::put(const Row& row, TupleTableSlot* slot) const {
  const auto assigned = pg::make_array<bool>(table_.columns->natts);
  std::fill_n(slot->tts_isnull, table_.columns->natts, true);
  each_column([&](int column, int here) {
    slot->tts_values[here] = row.values[column];
    slot->tts_isnull[here] = row.nulls[column];
    assigned[here] = row.assigned[column] || column == kind_->version_column;
  });
  return assigned.data();
}

}  // namespace journal::history
