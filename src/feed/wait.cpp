#include "feed/wait.h"

#include "feed/pending.h"
#include "sequence/horizon.h"

namespace journal::feed {
namespace {

// Moves `after_seq` past what it has looked at.
bool has_event_after(int64& after_seq, const Filter& filter) {
  for (const std::string_view name : filter.kinds.value_or(pg::Texts{})) {
    const catalog::Kind* kind = catalog::find_kind(name, catalog::Intent::read);
    if (kind == nullptr) catalog::refuse_unknown_kind(name);
  }
  const std::span<catalog::Kind*> kinds = lock_kinds(filter);
  require_every_kind(filter, kinds);
  bool found = false;
  PushActiveSnapshot(GetLatestSnapshot());
  const int64 horizon = sequence::horizon();
  each_pending(
      filter, kinds, after_seq, horizon, [](int32, int64) { return true; },
      [&](catalog::Kind&, store::Event&) { return !(found = true); });
  PopActiveSnapshot();
  after_seq = std::max(after_seq, horizon);
  return found;
}

}  // namespace

bool wait_for_event(int64 after_seq, std::optional<pg::Texts> kinds, TimestampTz deadline) {
  if (kinds) kinds = pg::as_set(*kinds);
  const Filter filter{kinds, std::nullopt, 1};
  return look_until(deadline, [&](bool /*is_last*/) { return has_event_after(after_seq, filter); });
}

}  // namespace journal::feed
