#include "projection/inline.h"

#include "common/error.h"
#include "pg/query.h"
#include "pg/transaction.h"
#include "projection/cursor.h"
#include "projection/event_array.h"
#include "store/merge.h"

namespace journal::projection {

using catalog::Kind;
using store::Event;

namespace {

// With max_chain, the bounds on runaway loops for one outermost write.
constexpr size_t max_appended = 100'000;
constexpr size_t max_appended_per_event = 100;

struct Waiting {
  Event event;  // a copy
  SubTransactionId written_in;
  int chain;
  bool ends_write = false;
};

}  // namespace

struct detail::Queue {
  MemoryContext memory;
  size_t limit;
  pg::Vector<Waiting> waiting;
  // How many events led to the one that is being projected.
  int chain;
};

namespace {

using detail::KindProjections;
using detail::Queue;
using detail::queues;

void on_subtransaction(SubXactEvent event, SubTransactionId ending, SubTransactionId /*parent*/,
                       void* /*unused*/) {
  Queue* queue = queues.innermost();
  if (event != SUBXACT_EVENT_ABORT_SUB || queue == nullptr) return;
  // Later subtransactions have higher ids.
  while (!queue->waiting.empty() && queue->waiting.back().written_in >= ending) {
    queue->waiting.pop_back();
  }
}

template <class Visit>
void each_pointer(Event& event, Visit&& visit) {
  for (size_t i = 0; i < event.values.size(); ++i) {
    const Oid type = store::field_types[i];
    if (event.nulls[i] || type == INT8OID || type == TIMESTAMPTZOID) continue;
    visit(event.values[i], type == UUIDOID ? UUID_LEN : -1);
  }
}

// An older snapshot would not see the rows that filling or rebuilding the projection wrote.
void require_snapshot_sees(const Projection& projection) {
  if (TransactionIdPrecedes(projection.changed_by, GetTransactionSnapshot()->xmin)) return;
  static pg::Query query("SELECT FROM journal_private.projections WHERE name = $1 AND xmin = $2");
  if (query.run({projection.name, {XIDOID, TransactionIdGetDatum(projection.changed_by)}})
          .processed == 0) {
    ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                    errmsg("could not serialize access: %s changed after this transaction began",
                           projection.label),
                    errhint("Run the transaction again.")));
  }
}

void project(Kind& kind, std::span<const Event> events, MemoryContext scratch,
             bool is_replay = false) {
  const pg::Vector<Projection*>& projections = kind.part<KindProjections>().inline_ones;
  if (projections.empty()) return;
  if (IsolationUsesXactSnapshot()) {
    for (const Projection* projection : projections) require_snapshot_sees(*projection);
  }
  const auto by_event = [&](std::span<Projection* const> some, const Event& event) {
    std::optional<Datum> argument;
    for (Projection* projection : some) {
      if (!projection->wants(kind, event.type())) continue;
      if (!argument) argument = as_read(kind, event);
      projection->handle(event, *argument, is_replay);
    }
  };
  const auto as_array = [&](Projection& projection) {
    EventArray array;
    for (const Event& event : events) {
      if (projection.wants(kind, event.type())) array.add(as_read(kind, event));
    }
    if (!array.events().empty()) projection.handle_array(array.events(), is_replay);
  };
  const auto step = [&](auto&& body) {
    CHECK_FOR_INTERRUPTS();
    pg::in_context(scratch, body);
    MemoryContextReset(scratch);
  };
  // Each event meets the projections in the order of their names.
  pg::as_role(kind.owner, pg::Sandbox::definer, [&] {
    for (std::span<Projection* const> rest = projections; !rest.empty();) {
      const auto some =
          rest.first(std::ranges::find_if(rest, &Projection::takes_array) - rest.begin());
      if (some.empty()) {
        step([&] { as_array(*rest[0]); });
      } else {
        for (const Event& event : events) step([&] { by_event(some, event); });
      }
      rest = rest.subspan(std::max<size_t>(some.size(), 1));
    }
  });
}

void project_waiting(MemoryContext scratch) {
  Queue* queue = queues.innermost();
  pg::Vector<Event> write;
  for (size_t i = 0; i < queue->waiting.size(); ++i) {
    write.push_back(queue->waiting[i].event);
    if (!queue->waiting[i].ends_write) continue;
    queue->chain = queue->waiting[i].chain;
    catalog::with_kind(write[0].kind(), catalog::Intent::write,
                       [&](Kind& its_kind) { project(its_kind, write, scratch); });
    for (Event& event : write) {
      each_pointer(event, [](Datum value, int /*length*/) { pfree(DatumGetPointer(value)); });
    }
    write.clear();
  }
}

// Handlers of arrays get the stored events in runs of one kind.
void project_stored(std::span<Kind*> kinds, SeqRange range, MemoryContext scratch, bool is_replay) {
  MemoryContext run_memory = pg::make_context("journal projection run");
  store::MergedScan scan(kinds, range.after, range.through);
  for (const Event* event = scan.next(); event != nullptr;) {
    Kind& kind = *kinds[scan.kind_index()];
    if (std::ranges::none_of(kind.part<KindProjections>().inline_ones, &Projection::takes_array)) {
      project(kind, {event, 1}, scratch, is_replay);
      event = scan.next();
      continue;
    }
    EventArray run;
    for (; event != nullptr && kinds[scan.kind_index()] == &kind && !run.is_full();
         event = scan.next()) {
      pg::in_context(run_memory, [&] { run.add(event->composite().datum); });
    }
    const auto events =
        pg::in_context(run_memory, [&] { return pg::make_array<Event>(run.events().size()); });
    std::ranges::transform(run.events(), events.begin(), fields_of);
    project(kind, events, scratch, is_replay);
    MemoryContextReset(run_memory);
  }
  scan.close();
  MemoryContextDelete(run_memory);
}

}  // namespace

KindProjections KindProjections::load(const Kind& kind) {
  KindProjections of_kind;
  for (Projection& projection : all()) {
    if (!std::ranges::binary_search(projection.kinds, kind.name)) continue;
    if (projection.follows) {
      of_kind.tasks.push_back(task_id(projection.name));
    } else {
      of_kind.inline_ones.push_back(&projection);
    }
  }
  return of_kind;
}

void detail::refuse_append(const Kind& kind) {
  Error(Code::bad_definition, "%s may not append while it runs over old events", replaying()->label)
      .about(kind.name)
      .hint("Have its handler append only IF NOT journal.replaying(), or pass backfill => false.")
      .raise();
}

detail::Queue* detail::make_queue(size_t first_events) {
  return pg::make<Queue>(CurrentMemoryContext,
                         max_appended + first_events * max_appended_per_event);
}

void detail::join_queue(std::span<const Event> events) {
  Queue* queue = queues.innermost();
  if (queue->chain >= max_chain) refuse_runaway("a longer chain", max_chain);
  if (queue->waiting.size() + events.size() > queue->limit) {
    refuse_runaway("more", queue->limit);
  }
  pg::in_context(queue->memory, [&] {
    for (Event event : events) {
      each_pointer(event,
                   [](Datum& value, int length) { value = datumCopy(value, false, length); });
      queue->waiting.push_back({event, GetCurrentSubTransactionId(), queue->chain + 1});
    }
    if (!events.empty()) queue->waiting.back().ends_write = true;
  });
}

void detail::project_write(Kind& kind, std::span<const Event> first) {
  MemoryContext scratch = pg::make_context("journal projection");
  project(kind, first, scratch);
  project_waiting(scratch);
  MemoryContextDelete(scratch);
}

void detail::project_ranges(pg::Texts kinds, std::span<const SeqRange> first, bool is_replay) {
  MemoryContext scratch = pg::make_context("journal projection");
  pg::as_new_statement([&] {
    for (const SeqRange range : first) project_stored(lock_kinds(kinds), range, scratch, is_replay);
  });
  project_waiting(scratch);
  MemoryContextDelete(scratch);
}

void watch_subtransactions() { RegisterSubXactCallback(on_subtransaction, nullptr); }

}  // namespace journal::projection
