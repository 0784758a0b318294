#include "effect/runner.h"

#include "background/origin.h"
#include "background/progress.h"
#include "background/work.h"
#include "effect/batch.h"
#include "effect/death.h"
#include "pg/transaction.h"

namespace journal::effect {
namespace {

using background::Due;

// It lasts across a commit. The abort that follows an error releases it.
class RunnerLock {
 public:
  bool take(std::string_view name, bool wait) {
    const auto key = static_cast<Oid>(static_cast<uint64>(background::task_id(topic, name)) >> 32);
    SET_LOCKTAG_OBJECT(tag_, MyDatabaseId, jobs_relation(), key, 0);
    is_held_ = LockAcquire(&tag_, ExclusiveLock, true, !wait) != LOCKACQUIRE_NOT_AVAIL;
    AcceptInvalidationMessages();
    return is_held_;
  }
  void release() {
    if (std::exchange(is_held_, false)) LockRelease(&tag_, ExclusiveLock, true);
  }

 private:
  LOCKTAG tag_{};
  bool is_held_ = false;
};

// How many jobs to claim: about as many as the last batch got through in its time.
size_t& pace_of(std::string_view name) {
  static std::array<size_t, 251> paces;
  size_t& pace = paces[static_cast<uint64>(background::task_id(topic, name)) % paces.size()];
  if (pace == 0) pace = 8;
  return pace;
}

const Effect* with_handler(std::string_view name) {
  const Effect* effect = find_effect(name);
  return effect != nullptr && effect->handler != nullptr ? effect : nullptr;
}

// `transact(body)` runs the body in a transaction of its own, and commits.
template <class Transact>
Due run_batch(std::string_view name, size_t max_jobs, bool wait, Tally& tally, Transact&& transact,
              std::optional<TimestampTz> clock = {}) {
  constexpr int64 busy_ms = 100;
  size_t& pace = pace_of(name);
  const auto room = pg::make_array<Attempt>(std::min(pace, max_jobs));
  std::span<Attempt> attempts;
  Due due = background::when_woken;
  RunnerLock lock;

  transact([&] {
    if (!lock.take(name, wait)) {
      due = background::due_in(busy_ms);
    } else if (const Effect* effect = with_handler(name); effect != nullptr && !effect->paused) {
      with_queue(*effect, [&](Queue& queue) {
        if (clock) queue.set_clock(*clock);
        attempts = claim_attempts(queue, room);
        due = attempts.empty() ? queue.next_due() : background::at_once;
      });
    }
  });

  const char* cancel = nullptr;
  MemoryContext outer = CurrentMemoryContext;
  if (!attempts.empty()) {
    transact([&] {
      const Effect* effect = with_handler(name);
      if (effect == nullptr) return;
      if (const ErrorData* error = run_attempts(*effect, attempts)) {
        cancel = MemoryContextStrdup(outer, error->message);
      }
    });
    const auto count = [&](Attempt::Outcome outcome) {
      return std::ranges::count(attempts, outcome, &Attempt::outcome);
    };
    tally.done += count(Attempt::Outcome::done);
    tally.failed += count(Attempt::Outcome::failed);
    const size_t reached = attempts.size() - count(Attempt::Outcome::pending);
    if (reached < attempts.size()) pace = std::max<size_t>(1, reached);
    if (reached == room.size()) pace = std::min(2 * pace, max_batch);
  }
  lock.release();
  pfree(room.data());
  if (cancel != nullptr) {
    ereport(ERROR, (errcode(ERRCODE_QUERY_CANCELED), errmsg_internal("%s", cancel)));
  }
  return due;
}

const Effect* with_on_dead(std::string_view name) {
  AcceptInvalidationMessages();
  const Effect* effect = find_effect(name);
  return effect != nullptr && effect->on_dead != nullptr && !effect->paused ? effect : nullptr;
}

// Runs on_dead for one job.
template <class Transact>
Due run_death(std::string_view name, Tally& tally, Transact&& transact) {
  std::optional<AttemptId> death;
  Due due = background::when_woken;
  transact([&] {
    const Effect* effect = with_on_dead(name);
    if (effect == nullptr) return;
    with_queue(*effect, [&](Queue& queue) {
      death = claim_death(queue);
      due = death ? background::at_once : next_death_due(queue);
    });
  });
  if (!death) return due;
  transact([&] {
    const Effect* effect = with_on_dead(name);
    if (effect != nullptr && run_on_dead(*effect, *death) != nullptr) ++tally.failed;
  });
  return due;
}

// Does for an effect what the worker's two tasks would. False if nothing was due.
template <class Transact>
bool run_by_hand(std::string_view name, size_t max_jobs, Tally& tally, Transact&& transact,
                 std::optional<TimestampTz> clock = {}) {
  const Due jobs = run_batch(name, max_jobs, true, tally, transact, clock);
  return run_death(name, tally, transact) == background::at_once || jobs == background::at_once;
}

template <class Wanted>
pg::Texts effect_names(Wanted&& is_wanted) {
  pg::Vector<std::string_view> names;
  for (const Effect& effect : all_effects()) {
    if (is_wanted(effect)) names.push_back(pg::c_string(effect.name));
  }
  return names;
}

pg::Texts handler_tasks() {
  return effect_names([](const Effect& effect) { return effect.handler != nullptr; });
}

pg::Texts on_dead_tasks() {
  return effect_names([](const Effect& effect) { return effect.on_dead != nullptr; });
}

Due run_on_dead_task(std::string_view name) {
  Tally tally;
  return run_death(name, tally, [](const auto& body) { background::transact(body); });
}

Due run_handler_task(std::string_view name) {
  Tally tally;
  return run_batch(name, max_batch, false, tally,
                   [](const auto& body) { background::transact(body); });
}

}  // namespace

background::Duty handler_duty() {
  return {.topic = topic,
          .process = background::Process::runner,
          .tasks = handler_tasks,
          .run = run_handler_task,
          .needs_activation = true};
}

background::Duty on_dead_duty() {
  return {.topic = on_dead_topic,
          .process = background::Process::runner,
          .tasks = on_dead_tasks,
          .run = run_on_dead_task,
          .needs_activation = true};
}

bool is_owned_by_caller(std::string_view name) {
  return std::ranges::any_of(catalog::stored_kinds(), [&](const catalog::StoredKind& kind) {
    return kind.name == name && has_privs_of_role(GetUserId(), pg::owner_of(kind.events));
  });
}

pg::Texts owned_effects() {
  return effect_names([](const Effect& effect) {
    return (effect.handler != nullptr || effect.on_dead != nullptr) &&
           is_owned_by_caller(effect.kind);
  });
}

bool run_in_transaction(pg::Texts effects, TimestampTz clock, Tally& tally) {
  bool has_run = false;
  for (const std::string_view name : effects) {
    has_run |= run_by_hand(
        name, max_batch, tally, [](const auto& body) { pg::as_new_statement(body); }, clock);
  }
  return has_run;
}

std::optional<Job> first_job_after(pg::Texts effects, TimestampTz clock) {
  std::optional<Job> first;
  JobTable::use([&](JobTable& table) {
    table.look_again();
    pg::IndexScan scan = table.by_time();
    for (const std::string_view name : effects) {
      const Effect* effect = with_handler(name);
      if (effect == nullptr || effect->paused) continue;
      // A job for infinity never falls due.
      table.seek_queued(scan, effect->number, clock + 1, first ? first->run_at : DT_NOEND - 1);
      if (const std::optional<Job> job = JobTable::next(scan)) first = job;
    }
    scan.close();
  });
  return first;
}

Tally drain(pg::Batches& batches, size_t batch_size) {
  MemoryContext lasting = CurrentMemoryContext;
  pg::Texts names;
  batches.run([&] {
    PreventCommandIfReadOnly("journal.drain");
    names = pg::in_context(lasting, owned_effects);
    if (names.empty()) return;
    background::warn_unless_activated();
    if (!background::is_activated()) names = {};
  });

  Tally tally;
  background::with_progress("drain", "", [&](background::Progress& progress) {
    progress.begin("running jobs");
    // Round after round, because a handler's events may bring jobs for any effect.
    for (bool has_run = true; std::exchange(has_run, false);) {
      for (const std::string_view name : names) {
        const int64 before = tally.done + tally.failed;
        has_run |=
            run_by_hand(name, batch_size, tally, [&](const auto& body) { batches.run(body); });
        progress.advance(tally.done + tally.failed - before);
      }
    }
  });
  return tally;
}

}  // namespace journal::effect
