// The plain table that holds one id's row, or would: the entity table itself, or a partition.
//
// A partition can change under locks that leave its kind alone, so nothing about one is cached.
#pragma once

#include "history/row.h"
#include "pg/index_scan.h"

namespace journal::history {

// A copy of a tuple that this transaction has locked.
HeapTuple tuple_at(Relation table, ItemPointerData location);

class RowTable {
 public:
  // Inside with_kind. Unset if only a query can read the row: it has virtual columns, or no
  // partition takes the id.
  static std::optional<RowTable> open(const catalog::Kind& kind, const catalog::EntityId& id,
                                      catalog::Intent intent);
  void close() const;

  const catalog::Table& facts() const { return table_; }
  bool is_partition() const { return table_.oid != kind_->table.oid; }
  Relation relation() const { return relation_; }
  pg::IndexScan find_row() const;
  // Waits for an open transaction that has written a row with this id. False if there is none.
  bool wait_for_inserter() const;

  // A partition may order its columns differently. These convert from its order, and to it.
  Row row_of(HeapTuple tuple) const;
  // Returns which of the slot's columns are assigned. The version always is.
  const bool* put(const Row& row, TupleTableSlot* slot) const;
  int column_here(int column) const;

 private:
  RowTable(const catalog::Kind& kind, const catalog::EntityId& id)
      : kind_(&kind), id_(id), table_(kind.table) {}
  template <class Visit>
  void each_column(Visit&& visit) const;

  const catalog::Kind* kind_;
  catalog::EntityId id_;
  Relation relation_ = nullptr;
  catalog::Table table_;
  Oid key_index_ = kind_->key.index();
};

}  // namespace journal::history
