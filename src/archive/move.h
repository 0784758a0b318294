// Moving a kind's old events from its events table into its archive, a batch at a time.
#pragma once

#include "background/progress.h"
#include "catalog/kind.h"

namespace journal::archive {

// Raises if a publication has the kind's events table without the archive's tables.
void refuse_partial_publications(const catalog::Kind& kind);

// Marks the events table, so that a dump which has it without the archive is known to be partial.
// The caller holds the archive's lock.
void mark_as_archived(const catalog::Kind& kind);

// Locks the kind, and raises unless the caller may archive it and nothing stands in the way.
catalog::Kind& lock_for_archiving(std::string_view name);

// One pass over the events table, in seq order.
struct Move {
  TimestampTz before;
  int64 through = PG_INT64_MAX;
  // For the worker, whose pass must stay cheap and never wait. It ends at an event that somebody
  // has locked, and at a batch that has only young events.
  bool gives_up = false;

  int64 moved = 0;

  // Each call needs a READ COMMITTED transaction of its own. False once the pass is over.
  bool run_batch(catalog::Kind& kind);

  // False until the kind has an archive.
  bool has_begun = false;
  int64 after = PG_INT64_MIN;
  // The event at which the last batch stopped, because it was locked.
  std::optional<int64> locked_seq{};
  bool may_have_left_any = false;
};

}  // namespace journal::archive
