// Projections inside the writing transaction.
//
// A write that a handler or a trigger makes in the middle of another only joins a queue, whose
// events the outermost write projects first in, first out. Otherwise a history's later event could
// be projected before its earlier one.
#pragma once

#include "background/wake.h"
#include "common/error.h"
#include "projection/projection.h"

namespace journal::projection {

// The events with after < seq <= through.
struct SeqRange {
  int64 after;
  int64 through;
};

namespace detail {

// The projections of one kind: those that its writers run, and the tasks that they wake.
struct KindProjections {
  pg::Vector<Projection*> inline_ones;  // in name order
  pg::Vector<background::TaskId> tasks;
  static KindProjections load(const catalog::Kind& kind);
};

struct Queue;
// It has one frame at most, for the outermost write.
inline pg::CallStack<Queue> queues;

[[noreturn]] void refuse_append(const catalog::Kind& kind);
void join_queue(std::span<const store::Event> events);
Queue* make_queue(size_t first_events);
void project_write(catalog::Kind& kind, std::span<const store::Event> first);
void project_ranges(pg::Texts kinds, std::span<const SeqRange> first, bool is_replay);

// Returns whether the kind has inline projections.
inline bool announce_write(catalog::Kind& kind) {
  if (replaying() != nullptr) refuse_append(kind);
  const KindProjections& of_kind = kind.part<KindProjections>();
  for (const background::TaskId task : of_kind.tasks) background::wake_at_commit(task);
  return !of_kind.inline_ones.empty();
}

}  // namespace detail

// Runs `store`, which stores the events and all that goes with them, and then their projections.
// The kind is locked for writing and open. The events are in seq order, of any number of histories.
template <class Store>
void store_and_project(catalog::Kind& kind, std::span<const store::Event> events, Store&& store) {
  if (!detail::announce_write(kind)) return store();
  if (detail::queues.depth() > 0) {
    detail::join_queue(events);
    return store();
  }
  detail::queues.run(*detail::make_queue(events.size()), [&] {
    store();
    detail::project_write(kind, events);
  });
}

// The same for up to `count` events, more than memory holds, outside any other write. `store`
// returns the ranges of their numbers, and they are read back. The kinds are locked for writing.
// With `is_replay` the handlers take them as old events, and may not append.
template <class Store>
void store_many_and_project(pg::Texts kinds, size_t count, Store&& store, bool is_replay = false) {
  pg::Vector<std::string_view> projected;
  for (const std::string_view name : kinds) {
    catalog::Kind& kind = catalog::lock_kind(name, catalog::Intent::write);
    if (detail::announce_write(kind)) projected.push_back(name);
  }
  if (projected.empty()) {
    store();
    return;
  }
  detail::queues.run(*detail::make_queue(count),
                     [&] { detail::project_ranges(projected, store(), is_replay); });
}

// Whether events are stored that are not projected yet.
inline bool is_projecting() { return detail::queues.depth() > 0; }

void watch_subtransactions();

}  // namespace journal::projection
