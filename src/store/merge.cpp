#include "store/merge.h"

namespace journal::store {
namespace {

constexpr auto is_later = [](const auto* left, const auto* right) {
  return left->sort_key > right->sort_key;
};

}  // namespace

std::span<catalog::Kind*> lock_every_kind() {
  AcceptInvalidationMessages();
  pg::Vector<catalog::Kind*> kinds;
  for (const catalog::StoredKind& stored : catalog::stored_kinds()) {
    if (catalog::Kind* kind = catalog::find_kind(stored.name, catalog::Intent::read)) {
      kinds.push_back(kind);
    }
  }
  return {kinds.data(), kinds.size()};
}

void require_untrimmed(std::span<catalog::Kind* const> kinds, int64 after) {
  for (catalog::Kind* kind : kinds) Events(*kind).require_untrimmed_after_seq(after);
}

template <class Scan>
void MergedScan::open(std::span<catalog::Kind* const> kinds, Scan&& scan_of) {
  sources_ = pg::make_array<Source>(kinds.size());
  queue_ = pg::make_array<Source*>(kinds.size());
  for (size_t i = 0; i < kinds.size(); ++i) {
    sources_[i] = {.scan = scan_of(Events(*kinds[i])), .index = i};
    if (advance(sources_[i])) queue(sources_[i]);
  }
}

MergedScan::MergedScan(std::span<catalog::Kind* const> kinds, int64 after, int64 through,
                       ScanDirection direction)
    : direction_(direction) {
  open(kinds, [&](const Events& events) { return events.range(after, through, direction); });
}

MergedScan::MergedScan(std::span<catalog::Kind* const> kinds, std::span<const Condition> conditions,
                       Field order, ScanDirection direction)
    : order_(order), direction_(direction) {
  open(kinds, [&](const Events& events) { return events.history(conditions, direction); });
}

bool MergedScan::advance(Source& source) const {
  source.event = source.scan.next();
  if (source.event == nullptr) return false;
  source.sort_key = direction_ * DatumGetInt64((*source.event)[order_]);
  return true;
}

void MergedScan::queue(Source& source) {
  queue_[queued_++] = &source;
  std::ranges::push_heap(queue_.first(queued_), is_later);
}

Event* MergedScan::next() {
  if (current_ != nullptr && advance(*current_)) {
    if (queued_ == 0 || !is_later(current_, queue_[0])) return current_->event;
    queue(*current_);
  }
  current_ = nullptr;
  if (queued_ == 0) return nullptr;
  std::ranges::pop_heap(queue_.first(queued_), is_later);
  current_ = queue_[--queued_];
  return current_->event;
}

void MergedScan::close() {
  for (Source& source : sources_) source.scan.close();
  pfree(sources_.data());
  pfree(queue_.data());
}

int64 first_merged_seq(std::span<catalog::Kind* const> kinds, int64 after, int64 through,
                       ScanDirection direction) {
  MergedScan scan(kinds, after, through, direction);
  const Event* event = scan.next();
  const int64 seq = event != nullptr ? event->seq() : 0;
  scan.close();
  return seq;
}

}  // namespace journal::store
