#include "pg/index_scan.h"

#include "pg/compat.h"
#include "pg/pruning.h"

extern "C" {
#include <storage/bufmgr.h>
}

namespace journal::pg {
namespace {

// A page's rows lie in it backwards, where the processor does not look ahead, so these ask it for
// the next ones. A wrong address is harmless. The first makes the replay of a long history 1.2
// times as fast and the second 1.05 times; the server has nothing like them.
//
// They must be inlined, because GCC drops the call of a function that only prefetches.
[[gnu::always_inline]] inline void prefetch_later_rows(const BufferHeapTupleTableSlot& slot) {
  const char* ahead = reinterpret_cast<const char*>(slot.base.tuple->t_data) - 896;
  for (ptrdiff_t line = 0; line < 7; ++line) __builtin_prefetch(ahead - 64 * line);
}

// Pages that were read or written one after another tend to be in neighbouring buffers.
[[gnu::always_inline]] inline void prefetch_next_page(const BufferHeapTupleTableSlot& slot) {
  const char* page = static_cast<const char*>(BufferGetBlock(slot.buffer)) + BLCKSZ;
  for (ptrdiff_t line = 0; line < 2; ++line) __builtin_prefetch(page + 64 * line);
  for (ptrdiff_t line = 1; line <= 16; ++line) __builtin_prefetch(page + BLCKSZ - 64 * line);
}

}  // namespace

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
  if (TTS_IS_BUFFERTUPLE(slot_)) {
    const auto& row = *reinterpret_cast<BufferHeapTupleTableSlot*>(slot_);
    const BlockNumber pages_on = ItemPointerGetBlockNumber(&slot_->tts_tid) - page;
    if (pages_on == 0) prefetch_later_rows(row);
    if (pages_on == 1) prefetch_next_page(row);
  }
  return slot_;
}

TupleTableSlot* IndexScan::next_without_pruning() {
  return fetch_without_pruning(scan_, slot_) ? slot_ : nullptr;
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
