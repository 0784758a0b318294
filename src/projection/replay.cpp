#include "projection/replay.h"

#include "pg/transaction.h"
#include "projection/event_array.h"
#include "store/merge.h"

namespace journal::projection {

using catalog::Kind;
using store::Event;

// An error does not say which event of an array it is about. So the array runs in a subtransaction,
// and if that fails, its events are handled one at a time, up to the one that fails by itself.
void Replay::handle_array(Projection& projection, std::span<const Datum> events) {
  failed_seq = fields_of(events[0]).seq();
  const bool is_replay = *failed_seq <= live_after;
  const auto handle_all = [&] { projection.handle_array(events, is_replay); };
  if (events.size() == 1) {
    handle_all();
  } else if (ErrorData* error = pg::attempt_raising_transient(handle_all)) {
    for (const Datum& event : events) handle_array(projection, {&event, 1});
    ereport(LOG, (errmsg("journal: %s failed on an array, but on none of its events alone: %s",
                         projection.label, error->message)));
  }
  failed_seq.reset();
  after = fields_of(events.back()).seq();
}

bool Replay::run(Projection& projection) {
  const std::span<Kind*> kinds = lock_kinds(projection.kinds);
  store::require_untrimmed(kinds, after);
  MemoryContext scratch = pg::make_context("journal projection");
  store::MergedScan scan(kinds, after, through);
  Event* event = scan.next();
  const auto kind = [&]() -> Kind& { return *kinds[scan.kind_index()]; };

  int64 count = 0;
  const auto goes_on = [&] {
    return event != nullptr && count < max_count &&
           (count == 0 || GetCurrentTimestamp() < deadline);
  };
  const auto handle = [&] {
    failed_seq = event->seq();
    pg::in_context(scratch, [&] {
      projection.handle(*event, as_read(kind(), *event), event->seq() <= live_after);
    });
    MemoryContextReset(scratch);
    failed_seq.reset();
    ++count;
    if (progress != nullptr) progress->advance();
  };

  // An array holds only old events or only new ones.
  const auto take_array = [&](Oid owner) {
    const bool is_replay = event->seq() <= live_after;
    EventArray array;
    const int64 before = after;
    for (; goes_on() && kind().owner == owner && !array.is_full() &&
           (event->seq() <= live_after) == is_replay;
         event = scan.next()) {
      if (projection.wants(kind(), event->type())) {
        // If its upcast fails, the caller runs the events before it by themselves.
        failed_seq = event->seq();
        pg::in_context(scratch, [&] { array.add(as_read(kind(), *event)); });
        failed_seq.reset();
        ++count;
      }
      after = event->seq();
    }
    const int64 last = std::exchange(after, before);
    if (!array.events().empty())
      pg::in_context(scratch, [&] { handle_array(projection, array.events()); });
    after = last;
    if (progress != nullptr) progress->advance(std::ssize(array.events()));
    MemoryContextReset(scratch);
  };

  while (goes_on()) {
    const Oid owner = kind().owner;
    catalog::as_owner_for_operator(owner, projection.search_path, [&] {
      while (projection.takes_array && goes_on() && kind().owner == owner) take_array(owner);
      for (; !projection.takes_array && goes_on() && kind().owner == owner; event = scan.next()) {
        if (projection.wants(kind(), event->type())) handle();
        after = event->seq();
      }
    });
  }
  scan.close();
  MemoryContextDelete(scratch);
  handled += count;
  return event == nullptr;
}

int64 count_events(const Projection& projection, int64 after, int64 through) {
  int64 count = 0;
  store::each_merged_event(lock_kinds(projection.kinds), after, through,
                           [&](const Kind& kind, const Event& event) {
                             count += projection.wants(kind, event.type()) ? 1 : 0;
                             return true;
                           });
  return count;
}

Newest newest_event(pg::Texts names, Among among) {
  const std::span<Kind*> kinds = lock_kinds(names);
  CommandCounterIncrement();
  PushCopiedSnapshot(GetLatestSnapshot());
  // A snapshot at the first command sees none of this transaction's own writes.
  if (among == Among::committed) GetActiveSnapshot()->curcid = FirstCommandId;
  store::MergedScan scan(kinds, 0, PG_INT64_MAX, BackwardScanDirection);
  const Event* event = scan.next();
  Newest newest = event != nullptr ? Newest{event->seq(), event->recorded_at()} : Newest{};
  scan.close();
  for (Kind* kind : kinds)
    newest.seq = std::max(newest.seq, store::Events(*kind).highest_trimmed_seq());
  PopActiveSnapshot();
  return newest;
}

}  // namespace journal::projection
