#include "pg/index_scan.h"

#include "pg/compat.h"
#include "pg/page_prefetch.h"
#include "pg/prefetch.h"
#include "pg/pruning.h"

namespace journal::pg {

IndexScan& IndexScan::start(std::span<ScanKeyData> keys, Snapshot snapshot) {
  const auto count = static_cast<int>(keys.size());
  Snapshot before = std::exchange(registered_, nullptr);
  if (IsMVCCSnapshot(snapshot)) snapshot = registered_ = RegisterSnapshot(snapshot);
  UnregisterSnapshot(before);
  in_context(memory_, [&] {
    if (scan_ == nullptr) {
      scan_ = begin_index_scan(table_, index_open(index_, AccessShareLock), snapshot, count);
      slot_ = MakeSingleTupleTableSlot(columns_ != nullptr ? columns_ : RelationGetDescr(table_),
                                       table_slot_callbacks(table_));
      // Only at the first start, because a scan that starts again and again mostly moves in order.
      is_cold_ = prefetch_leaf(table_, scan_->indexRelation, keys);
    }
    scan_->xs_snapshot = snapshot;
    index_rescan(scan_, keys.data(), count, nullptr, 0);
  });
  return *this;
}

TupleTableSlot* IndexScan::next(ScanDirection direction) {
  CHECK_FOR_INTERRUPTS();
  const BlockNumber page = ItemPointerGetBlockNumberNoCheck(&slot_->tts_tid);
  // The index allocates as it goes, and keeps that for the next call.
  if (!in_context(memory_, [&] { return index_getnext_slot(scan_, direction, slot_); })) {
    return nullptr;
  }
  prefetch_next_rows(slot_, page);
  return slot_;
}

TupleTableSlot* IndexScan::next_without_pruning() {
  return fetch_without_pruning(scan_, slot_, is_cold_) ? slot_ : nullptr;
}

void IndexScan::close() {
  if (scan_ == nullptr) return;
  Relation index = scan_->indexRelation;
  ExecDropSingleTupleTableSlot(slot_);
  index_endscan(std::exchange(scan_, nullptr));
  index_close(index, NoLock);
  UnregisterSnapshot(std::exchange(registered_, nullptr));
}

Tuple::Locked Tuple::lock() const {
  ItemPointerData location = slot->tts_tid;
  TM_FailureData failure;
  if (table_tuple_lock(table, &location, GetActiveSnapshot(), slot, GetCurrentCommandId(true),
                       LockTupleNoKeyExclusive, LockWaitBlock, TUPLE_LOCK_FLAG_FIND_LAST_VERSION,
                       &failure) != TM_Ok) {
    return Locked::gone;
  }
  return failure.traversed ? Locked::newer_version : Locked::as_found;
}

}  // namespace journal::pg
