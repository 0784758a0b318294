// Several kinds' events in order, straight from their indexes and under the active snapshot. It
// mirrors the executor's ExecMergeAppend over one index scan for each kind.
// Nothing here checks a privilege or a policy, or upcasts.
#pragma once

#include "store/events.h"

namespace journal::store {

// Every kind that has an events table, dropped ones too, locked for reading.
std::span<catalog::Kind*> lock_every_kind();

// Raises TRIMMED if one of the kinds has lost an event past that seq.
void require_untrimmed(std::span<catalog::Kind* const> kinds, int64 after);

// The kinds must be locked and distinct.
class MergedScan {
 public:
  // Covers after < seq <= through. To miss nothing, `through` is at most the horizon.
  MergedScan(std::span<catalog::Kind* const> kinds, int64 after, int64 through,
             ScanDirection direction = ForwardScanDirection);
  // Covers the histories of the one entity_id that the conditions must name. `order` is version or
  // seq, which agree within a history. Not every condition is applied.
  MergedScan(std::span<catalog::Kind* const> kinds, std::span<const Condition> conditions,
             Field order, ScanDirection direction);

  // Null at the end. The event is the caller's to change, and lasts until the next call.
  Event* next();
  // Where the last event's kind stands in `kinds`.
  size_t kind_index() const { return current_->index; }
  void close();

 private:
  struct Source {
    EventScan scan;
    size_t index;
    Event* event;
    // The lowest goes first.
    int64 sort_key;
  };
  template <class Scan>
  void open(std::span<catalog::Kind* const> kinds, Scan&& scan_of);
  bool advance(Source& source) const;
  void queue(Source& source);

  Field order_ = Field::seq;
  ScanDirection direction_;
  std::span<Source> sources_;
  // A heap of the sources that have an event, but for the current one.
  std::span<Source*> queue_;
  size_t queued_ = 0;
  Source* current_ = nullptr;
};

// The seq of the first event that such a scan gives, or 0 if there is none.
int64 first_merged_seq(std::span<catalog::Kind* const> kinds, int64 after, int64 through,
                       ScanDirection direction);

// Calls `visit(Kind&, Event&)` for each event until it returns false.
template <class Visit>
void each_merged_event(std::span<catalog::Kind* const> kinds, int64 after, int64 through,
                       Visit&& visit) {
  MergedScan scan(kinds, after, through);
  while (Event* event = scan.next()) {
    if (!visit(*kinds[scan.kind_index()], *event)) break;
  }
  scan.close();
}

}  // namespace journal::store
