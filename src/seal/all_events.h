// Reading the events of all kinds under one snapshot.
#pragma once

#include "store/merge.h"

namespace journal::seal {

using Kinds = std::span<catalog::Kind* const>;

// Calls `body(Kinds)` with every kind locked, under a snapshot of all that is committed now.
//
// A kind must be locked before the snapshot is taken, because a table that is rewritten or
// truncated in between looks empty. But the snapshot may see the events of a kind that was defined
// after the kinds were listed. So they are listed again, until that brings nothing new.
template <class Body>
void with_all_events(Body&& body) {
  const auto table = [](const catalog::Kind* kind) { return kind->events.oid; };
  CommandCounterIncrement();
  for (Kinds kinds = store::lock_every_kind();;) {
    PushActiveSnapshot(GetLatestSnapshot());
    const Kinds earlier = std::exchange(kinds, store::lock_every_kind());
    const bool is_complete = std::ranges::equal(earlier, kinds, {}, table, table);
    if (is_complete) body(kinds);
    PopActiveSnapshot();
    if (is_complete) return;
  }
}

}  // namespace journal::seal
