// Reading a table through one of its indexes, with no privilege or policy checked.
#pragma once

#include "pg/memory.h"

namespace journal::pg {

// It stays in the memory context that is current when it is made, and can be started again and
// again.
class IndexScan {
 public:
  // The table is open until `close`. `columns` is a copy of its descriptor, which spares pinning
  // one.
  IndexScan(Relation table, Oid index, TupleDesc columns = nullptr)
      : table_(table), index_(index), columns_(columns) {}

  // Always with as many keys. The scan keeps the snapshot for as long as it needs it.
  IndexScan& start(std::span<ScanKeyData> keys, Snapshot snapshot = GetActiveSnapshot());

  // Null at the end. The slot's contents last until the next call.
  TupleTableSlot* next(ScanDirection direction = ForwardScanDirection);
  // For a row that is about to be updated: see pruning.h.
  TupleTableSlot* next_without_pruning();
  void close();

 private:
  MemoryContext memory_ = CurrentMemoryContext;
  Relation table_;
  Oid index_;
  TupleDesc columns_;
  IndexScanDesc scan_ = nullptr;
  TupleTableSlot* slot_ = nullptr;
  Snapshot registered_ = nullptr;
  bool is_cold_ = false;
};

// One version of a row, as a scan has found it.
struct Tuple {
  Relation table;
  TupleTableSlot* slot;

  // This transaction wrote it, and has not rolled it back.
  bool is_own() const {
    bool is_null = false;
    return TransactionIdIsCurrentTransactionId(
        DatumGetTransactionId(slot_getsysattr(slot, MinTransactionIdAttributeNumber, &is_null)));
  }
  // Above READ COMMITTED, acting on such a tuple must fail with 40001.
  bool is_newer_than_transaction() const {
    return IsolationUsesXactSnapshot() &&
           !table_tuple_satisfies_snapshot(table, slot, GetTransactionSnapshot());
  }

  enum class Locked : uint8_t { as_found, newer_version, gone };
  // As FOR NO KEY UPDATE does. The slot then holds the version that was locked.
  Locked lock() const;
};

}  // namespace journal::pg
