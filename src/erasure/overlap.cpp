#include "erasure/overlap.h"

#include "catalog/private_table.h"
#include "pg/index_scan.h"

extern "C" {
#include <storage/procarray.h>
}

namespace journal::erasure {
namespace {

catalog::PrivateTable removed_values("removed_values");

// A row has values up to this size in all, each ending in NUL, and at most one more. That keeps it
// from being toasted. Whatever contains a longer value also contains its beginning.
constexpr size_t piece_bytes = 900;

int64 current_transaction() {
  return static_cast<int64>(U64FromFullTransactionId(GetTopFullTransactionId()));
}

}  // namespace

void announce(const RemovedValues& removed) {
  catalog::PrivateTable::Opened table(removed_values);
  TupleTableSlot* slot = table.writer().make_slot();
  pg::Vector<ItemPointerData> rows;
  StringInfo piece = makeStringInfo();
  const pg::Texts values = removed.values();
  for (const std::string_view& value : values) {
    CHECK_FOR_INTERRUPTS();
    appendBinaryStringInfo(piece, value.data(),
                           static_cast<int>(std::min(value.size(), piece_bytes)));
    appendStringInfoChar(piece, '\0');
    if (std::cmp_less(piece->len, piece_bytes) && &value != &values.back()) continue;
    ExecClearTuple(slot);
    slot->tts_values[0] = Int64GetDatum(current_transaction());
    slot->tts_values[1] = pg::text_datum({piece->data, static_cast<size_t>(piece->len)});
    slot->tts_isnull[0] = slot->tts_isnull[1] = false;
    ExecStoreVirtualTuple(slot);
    table.writer().insert({&slot, 1});
    rows.push_back(slot->tts_tid);
    resetStringInfo(piece);
  }
  CommandCounterIncrement();
  for (const ItemPointerData row : rows) {
    if (table.writer().remove(row) != TM_Ok) elog(ERROR, "could not delete an erasure's values");
  }
  ExecDropSingleTupleTableSlot(slot);
  table.close();
}

Overlap::Overlap() {
  CommandCounterIncrement();
  first_command_ = GetCurrentCommandId(false);
}

bool Overlap::may_have_missed(HeapTupleHeader announcement) const {
  const TransactionId eraser = HeapTupleHeaderGetRawXmin(announcement);
  // The command may itself have called `forget` after it read the value.
  if (TransactionIdIsCurrentTransactionId(eraser))
    return HeapTupleHeaderGetCmin(announcement) >= first_command_;
  return XidInMVCCSnapshot(eraser, snapshot_) &&
         (TransactionIdIsInProgress(eraser) || TransactionIdDidCommit(eraser));
}

bool Overlap::has_removed_value_in(Jsonb* answer) const {
  // Transactions below the snapshot's xmin had ended before it was taken.
  const int64 oldest =
      current_transaction() - static_cast<int32>(GetTopTransactionId() - snapshot_->xmin);
  ScanKeyData key;
  ScanKeyInit(&key, 1, BTGreaterEqualStrategyNumber, F_INT8GE, Int64GetDatum(oldest));

  RemovedValues removed;
  Relation table = table_open(removed_values.oid(), AccessShareLock);
  pg::IndexScan scan(table, catalog::private_relation("removed_values_transaction"));
  scan.start({&key, 1}, SnapshotAny);
  while (TupleTableSlot* slot = scan.next()) {
    if (!may_have_missed(ExecFetchSlotHeapTuple(slot, false, nullptr)->t_data)) continue;
    bool is_null = false;
    std::string_view piece = pg::view(slot_getattr(slot, 2, &is_null));
    for (size_t end = 0; (end = piece.find('\0')) != piece.npos; piece.remove_prefix(end + 1)) {
      removed.add(piece.substr(0, end));
    }
  }
  scan.close();
  table_close(table, NoLock);
  return !removed.empty() && removed.occur_in(answer);
}

}  // namespace journal::erasure
