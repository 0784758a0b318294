#include "store/scan.h"

#include <bit>

#include "pg/prefetch.h"
#include "store/archive_scan.h"

namespace journal::store {

EventScan::EventScan(const catalog::Kind& kind, Oid index, ScanDirection direction)
    : kind_(&kind), table_(table_open(kind.events.oid, NoLock)), direction_(direction) {
  if (OidIsValid(index)) {
    by_index_.emplace(table_, index, kind.events.columns);
    return;
  }
  // From the first page, where a synchronized scan would start in the middle of histories.
  by_table_ = table_beginscan_strat(table_, GetActiveSnapshot(), 0, nullptr, true, false);
  slot_ = MakeSingleTupleTableSlot(kind.events.columns, table_slot_callbacks(table_));
}

EventScan& EventScan::start(std::span<ScanKeyData> keys, Snapshot snapshot) {
  if (by_index_) by_index_->start(keys, snapshot);
  return *this;
}

TupleTableSlot* EventScan::next_slot() {
  if (by_index_) return slot_ = by_index_->next(direction_);
  CHECK_FOR_INTERRUPTS();
  const BlockNumber page = ItemPointerGetBlockNumberNoCheck(&slot_->tts_tid);
  if (!pg::in_context(memory_,
                      [&] { return table_scan_getnextslot(by_table_, direction_, slot_); }))
    return nullptr;
  pg::prefetch_next_rows(slot_, page);
  return slot_;
}

bool EventScan::open_archive(Snapshot snapshot) {
  archived_ = pg::in_context(memory_, [&] { return ArchiveScan::open(*kind_, snapshot); });
  return archived_ != nullptr;
}

void EventScan::close_archive() {
  if (archived_ != nullptr) std::exchange(archived_, nullptr)->close();
}

Event* EventScan::next() {
  if (archived_ != nullptr) return next_merged();
  return next_slot() != nullptr ? live_event() : nullptr;
}

// An import can bring old events after young ones, so the archive need not end where the table
// begins.
Event* EventScan::next_merged() {
  if (live_ == Live::unread) live_ = next_slot() != nullptr ? Live::waiting : Live::ended;
  if (next_archived_ == nullptr) next_archived_ = archived_->next();
  bool is_live = live_ == Live::waiting;
  if (is_live && next_archived_ != nullptr) {
    bool is_null = false;
    const int64 live = DatumGetInt64(slot_getattr(slot_, static_cast<int>(order_) + 1, &is_null));
    const int64 archived = order_ == Field::seq ? next_archived_->seq : next_archived_->version;
    is_live = (live < archived) == ScanDirectionIsForward(direction_);
  }
  if (is_live) {
    live_ = Live::unread;
    return live_event();
  }
  if (std::exchange(next_archived_, nullptr) == nullptr) return nullptr;
  archived_->fill(event_, fields_);
  return &event_;
}

Event* EventScan::live_event() {
  slot_getsomeattrs(slot_, field_count_);
  if (fields_ == all_fields) {
    std::copy_n(slot_->tts_values, store::field_count, event_.values.begin());
    std::copy_n(slot_->tts_isnull, store::field_count, event_.nulls.begin());
    return &event_;
  }
  event_.nulls.fill(true);
  for (int i = 0; i < field_count_; ++i) {
    event_.values[i] = slot_->tts_values[i];
    event_.nulls[i] = (fields_ >> i & 1) == 0 || slot_->tts_isnull[i];
  }
  return &event_;
}

EventScan& EventScan::only(Fields fields) {
  fields_ = fields;
  field_count_ = std::min<int>(std::bit_width(fields), store::field_count);
  return *this;
}

EventScan& EventScan::past_damage(const ReportDamage& report) {
  if (archived_ != nullptr) archived_->skip_damage(report);
  return *this;
}

void EventScan::copy_to(const pg::ResultSet& result, int64 max_count) {
  if (archived_ == nullptr) {
    for (; max_count > 0 && next_slot() != nullptr; --max_count) result.add(slot_);
  } else {
    for (; max_count > 0 && next() != nullptr; --max_count) {
      result.add(event_.values.data(), event_.nulls.data());
    }
  }
  close();
}

Event* EventScan::find(int64 seq, Snapshot snapshot) {
  ScanKeyData key;
  ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(seq));
  close_archive();
  if (Event* live = start({&key, 1}, snapshot).next()) return live;
  if (!open_archive(snapshot) || archived_->find(seq) == nullptr) return nullptr;
  archived_->fill(event_, fields_);
  return &event_;
}

void EventScan::close() {
  close_archive();
  if (by_index_) {
    by_index_->close();
  } else {
    ExecDropSingleTupleTableSlot(slot_);
    table_endscan(by_table_);
  }
  table_close(table_, NoLock);
}

}  // namespace journal::store
