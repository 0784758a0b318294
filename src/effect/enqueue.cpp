#include "effect/enqueue.h"

#include "background/origin.h"
#include "catalog/definition.h"
#include "common/settings.h"
#include "effect/effect.h"
#include "effect/failure.h"
#include "effect/table.h"
#include "fold/fold.h"
#include "pg/text.h"
#include "pg/transaction.h"
#include "pg/uuid.h"

namespace journal::effect {
namespace {

using catalog::Kind;
using store::Event;
using store::Field;

struct Listener {
  const Effect* effect;
  // Compiled at first use, so that one which is broken fails only its own jobs.
  fold::Expression* run_at;
};

struct Listeners {
  pg::Vector<Listener> all;

  static Listeners load(const Kind& kind) {
    Listeners listeners;
    for (const Effect& effect : all_effects()) {
      if (effect.kind == kind.name) listeners.all.push_back({&effect, nullptr});
    }
    return listeners;
  }
};

fold::Expression& compiled_run_at(fold::Owner& owner, Kind& kind, Listener& listener) {
  if (listener.run_at == nullptr) {
    const Effect& effect = *listener.effect;
    listener.run_at = pg::build_under(kind.memory, "journal run_at", [&] {
      return fold::Expression::compile(owner, &kind, schedule, effect.run_at, effect.search_path,
                                       catalog::label("run_at of effect", effect.name));
    });
  }
  return *listener.run_at;
}

// A failure never reaches the writer: the job is born dead.
void set_run_at(Job& job, Kind& kind, Listener& listener, Event event) {
  NullableDatum time{0, true};
  ErrorData* error = pg::attempt_raising_transient([&] {
    fold::as_owner(kind, [&](fold::Owner& owner) {
      fold::upcast(owner, kind, event);
      time = compiled_run_at(owner, kind, listener).evaluate(owner, {event});
    });
  });
  if (error != nullptr) {
    note_error(job, psprintf("run_at: %s", pg::error_text(*error)));
    mark_as_dead(job, *listener.effect);
  } else if (!time.isnull) {
    job.run_at = DatumGetTimestampTz(time.value);
  }
}

// A leased job may still be answered for. A handler's work is rolled back when it finds its job
// gone.
void cancel_jobs(JobTable& table, const Effect& effect, const Event& cause) {
  table.look_again();
  table.seek_line(effect.number, cause[Field::entity_id], PG_INT64_MIN, ForwardScanDirection);
  while (const std::optional<Job> found = table.next_in_line()) {
    const auto cancel = [&](Job& job) {
      if (!job.is_leased()) return table.remove(job);
      job.hold = Hold::cancelled;
      return table.update(job);
    };
    const auto is_live = [](const Job& job) { return job.hold != Hold::cancelled; };
    if (table.change(found->id, is_live, cancel) && tracing) {
      trace("cancelled the job of %s for %s %s version %lld", effect.name.data(),
            effect.kind.data(), pg::clip(cause.entity_id()),
            static_cast<long long>(found->version));
    }
  }
}

// Nobody can finish such a job before this transaction ends, so the next may be born held.
bool follows_own_job(JobTable& table, const Effect& effect, const Event& event) {
  static TransactionId last_asked_in = InvalidTransactionId;
  if (std::exchange(last_asked_in, GetTopTransactionId()) != GetTopTransactionId()) return false;
  table.look_again();
  table.seek_line(effect.number, event[Field::entity_id], PG_INT64_MAX, BackwardScanDirection);
  const std::optional<Job> last = table.next_in_line();
  return last && table.is_written_by_this_transaction(*last);
}

void add_jobs(JobTable& table, Kind& kind, Listener& listener, std::span<const Event> events) {
  const Effect& effect = *listener.effect;
  const bool runs_in_line = effect.ordered && effect.run_at == nullptr;
  const TimestampTz now = GetCurrentTimestamp();
  int64 count = 0;
  for (const Event& event : events) {
    CHECK_FOR_INTERRUPTS();
    if (effect.types && !kind.passes_filter(event.type(), *effect.types)) continue;
    const bool is_behind = runs_in_line && (count > 0 || follows_own_job(table, effect, event));
    Job job{.id = pg::new_uuid(now),
            .seq = event.seq(),
            .version = event.version(),
            // A microsecond apart, which is less than adding one takes, to keep them in order.
            .run_at = now + count++,
            .effect = effect.number,
            .state = is_behind ? State::held : State::queued,
            .hold = Hold::none,
            .entity_id = event[Field::entity_id]};
    if (effect.follows_histories()) job.place = job.version;
    if (effect.run_at != nullptr) set_run_at(job, kind, listener, event);
    table.insert(job);
    if (tracing) {
      trace("queued a job of %s for %s %s version %lld", effect.name.data(), kind.name.data(),
            pg::clip(event.entity_id()), static_cast<long long>(job.version));
    }
  }
  if (count == 0) return;
  background::warn_unless_activated();
  effect.wake_at_commit();
}

bool concerns(const Effect& effect, const Kind& kind, std::span<const Event> events) {
  return !effect.types || std::ranges::any_of(events, [&](const Event& event) {
    return kind.passes_filter(event.type(), *effect.types) ||
           kind.passes_filter(event.type(), effect.cancel_on);
  });
}

void update_jobs(JobTable& table, Kind& kind, Listener& listener, std::span<const Event> events) {
  const Effect& effect = *listener.effect;
  // The events before the last one that cancels need no job.
  for (size_t i = effect.cancel_on.empty() ? 0 : events.size(); i-- > 0;) {
    if (!kind.passes_filter(events[i].type(), effect.cancel_on)) continue;
    cancel_jobs(table, effect, events[i]);
    events = events.subspan(i);
    break;
  }
  add_jobs(table, kind, listener, events);
}

}  // namespace

void queue_jobs(Kind& kind, std::span<const Event> events) {
  const pg::Vector<Listener>& listeners = kind.part<Listeners>().all;
  const auto is_concerned = [&](const Listener& listener) {
    return concerns(*listener.effect, kind, events);
  };
  if (std::ranges::none_of(listeners, is_concerned)) return;
  JobTable::use([&](JobTable& table) {
    for (Listener& listener : listeners) update_jobs(table, kind, listener, events);
  });
}

void check_schedules(fold::Owner& owner, Kind& kind) {
  for (Listener& listener : kind.part<Listeners>().all) {
    if (listener.effect->run_at != nullptr) compiled_run_at(owner, kind, listener);
  }
}

}  // namespace journal::effect
