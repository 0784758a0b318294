#include "effect/queue.h"

#include "common/error.h"
#include "common/settings.h"
#include "effect/failure.h"
#include "effect/order.h"
#include "fold/fold.h"
#include "pg/text.h"
#include "pg/transaction.h"
#include "stats/count.h"

namespace journal::effect {
namespace {

constexpr const char* event_is_gone = "the job's event is no longer stored";

}  // namespace

bool shows_job(catalog::Kind& kind, const history::Access& access, Datum entity_id, int64 seq) {
  if (!kind.has_table() || !access.row_security_active()) return access.shows_stream_event(seq);
  // A job can be newer than the active snapshot, whose row may then be that of an earlier life.
  bool is_shown = false;
  store::Events(kind).range(seq - 1, seq).each([&](const store::Event& event) {
    is_shown = event.entity_id() == pg::view(entity_id) && access.shows(event);
    return false;
  });
  return is_shown;
}

Queue::Queue(const Effect& effect, catalog::Kind& kind, JobTable& table)
    : effect_(effect),
      kind_(kind),
      table_(table),
      access_(kind),
      row_security_active_(access_.row_security_active()),
      now_(GetCurrentTimestamp()),
      scratch_(pg::make_context("journal job")),
      due_(table, effect.number) {
  table_.look_again();
}

void Queue::close() {
  due_.close();
  events_.close();
  MemoryContextDelete(scratch_);
  CommandCounterIncrement();
}

void Queue::trace(const Job& job, const char* what) const {
  if (!tracing) return;
  journal::trace("job of %s for %s %s version %lld, attempt %d: %s", effect_.name.data(),
                 effect_.kind.data(), pg::clip(pg::view(job.entity_id)),
                 static_cast<long long>(job.version), job.attempt, what);
}

bool Queue::shows(const Job& job) const {
  return !row_security_active_ || shows_job(kind_, access_, job.entity_id, job.seq);
}

// The job's lease has run out. False if that was the end of the job.
bool Queue::take_over(Job& job) {
  constexpr const char* error = "the lease ran out with no answer";
  if (job.hold == Hold::leased && job.attempts_used() < effect_.max_attempts) {
    note_error(job, error);
    job.hold = Hold::none;
    stats::count_job(kind_, effect_.number, stats::Figure::failed);
    return true;
  }
  fail_locked(job, error);
  return false;
}

Job* Queue::lock_next_due() {
  const auto consider = [&](Job& job) {
    if (!shows(job)) return false;
    if (effect_.ordered && !check_order(table_, effect_, job, now_)) return false;
    return table_.try_lock(job) && (!job.is_leased() || take_over(job));
  };
  if (!due_.has_begun()) {
    table_.look_again();
    now_ = clock_.value_or(GetCurrentTimestamp());
    due_.begin(now_);
  }
  return pg::in_context(scratch_, [&]() -> Job* {
    for (;;) {
      MemoryContextReset(scratch_);
      const std::optional<Job> job = due_.next();
      if (!job) return nullptr;
      current_ = *job;
      if (consider(current_)) return &current_;
    }
  });
}

std::optional<store::Event> Queue::stored_event(const Job& job) {
  const store::Event* event = events_.find(job.seq, table_.snapshot());
  return event != nullptr ? std::optional(*event) : std::nullopt;
}

store::Event Queue::event(const Job& job) {
  std::optional<store::Event> event = stored_event(job);
  if (!event) {
    Error(Code::history_gap, "%s", event_is_gone)
        .about(kind_.name, pg::view(job.entity_id))
        .with("version", job.version)
        .raise();
  }
  fold::upcast(kind_, *event);
  return *event;
}

// False if the job has failed instead.
bool Queue::lease(Job& job, int64 lease_us) {
  ++job.attempt;
  std::optional<store::Event> stored = stored_event(job);
  const catalog::EventType* type = stored ? kind_.find_type(stored->type()) : nullptr;
  const char* error = stored ? nullptr : event_is_gone;
  if (type != nullptr && (type->upcast_to != nullptr || fold::predates_migration(kind_, *stored))) {
    ErrorData* raised = pg::attempt_raising_transient([&] { fold::upcast(kind_, *stored); });
    if (raised != nullptr) error = pg::error_text(*raised);
  }
  if (error != nullptr) {
    fail_locked(job, error);
    return false;
  }
  job.hold = Hold::leased;
  job.run_at = now_ + lease_us;
  if (effect_.ordered) job.place = front_of_line;
  table_.update_locked(job);
  if (effect_.is_for_application() && job.attempts_used() >= effect_.max_attempts)
    effect_.wake_on_dead_at_commit();
  trace(job, "claimed");
  claimed_ = {job.attempt_id(), *stored};
  return true;
}

const Claimed* Queue::claim_next(int64 lease_us) {
  while (Job* job = lock_next_due()) {
    if (pg::in_context(scratch_, [&] { return lease(*job, lease_us); })) return &claimed_;
  }
  return nullptr;
}

bool Queue::remove(const Job& job) {
  if (!table_.remove(job)) return false;
  requeue_next(table_, effect_, job);
  return true;
}

bool Queue::record_failure(Job& job, std::string_view error, std::optional<int64> delay_us,
                           Hold hold) {
  if (job.hold == Hold::cancelled) return remove(job);
  const bool is_last = job.attempts_used() >= effect_.max_attempts;
  note_error(job, error);
  job.hold = hold;
  job.state = State::queued;
  job.run_at = GetCurrentTimestamp();
  if (is_last) {
    mark_as_dead(job, effect_);
  } else {
    job.run_at += delay_us.value_or(backoff_us(job.attempts_used()));
  }
  if (effect_.ordered) job.place = front_of_line;
  if (!table_.update(job)) return false;
  if (tracing) {
    trace(job,
          psprintf("%s: %s", is_last ? "dead" : "failed", pg::clip(pg::view(job.last_error), 200)));
  }
  return true;
}

void Queue::fail_locked(Job& job, std::string_view error, Hold hold) {
  if (!record_failure(job, error, {}, hold)) elog(ERROR, "a locked job was changed");
  stats::count_job(kind_, effect_.number, stats::Figure::failed);
}

bool Queue::finish(const AttemptId& attempt_id) {
  return finish_if(attempt_id, [](const Job&) { return true; });
}

bool Queue::finish_if(const AttemptId& attempt_id, pg::Callback<bool(const Job&)> allows) {
  const std::optional<Job> finished = table_.change(
      attempt_id.job_id, [&](const Job& job) { return allows(job) && job.is_held_by(attempt_id); },
      [&](const Job& job) { return remove(job); });
  if (!finished) return false;
  trace(*finished, "done");
  stats::count_job(kind_, effect_.number, stats::Figure::done);
  return true;
}

bool Queue::fail(const AttemptId& attempt_id, std::string_view error,
                 std::optional<int64> delay_us) {
  if (!change(attempt_id, [&](Job& job) { return record_failure(job, error, delay_us); }))
    return false;
  stats::count_job(kind_, effect_.number, stats::Figure::failed);
  return true;
}

bool Queue::extend(const AttemptId& attempt_id, int64 lease_us) {
  const auto prolong = [&](Job& job) {
    const TimestampTz old_end = std::exchange(job.run_at, GetCurrentTimestamp() + lease_us);
    if (job.run_at < old_end) {
      effect_.wake_at_commit();
      effect_.wake_on_dead_at_commit();
    }
    return table_.update(job);
  };
  return change(attempt_id, prolong).has_value();
}

void Queue::each_lease(TimestampTz from, TimestampTz through, pg::Callback<void(Job&)> visit) {
  pg::IndexScan leases = table_.by_time();
  table_.seek_queued(leases, effect_.number, from, through);
  pg::in_context(scratch_, [&] {
    while (std::optional<Job> job = JobTable::next(leases)) {
      if (job->is_leased()) visit(*job);
      MemoryContextReset(scratch_);
    }
  });
  leases.close();
  table_.look_again();
}

void Queue::end_leases(int64 lease_us) {
  each_lease(now_, now_ + lease_us, [&](Job& job) {
    if (!table_.try_lock(job)) return;
    job.run_at = now_;
    table_.update_locked(job);
  });
}

void Queue::end_last_leases(TimestampTz since) {
  each_lease(since, now_, [&](Job& job) {
    if (job.attempts_used() >= effect_.max_attempts && table_.try_lock(job)) take_over(job);
  });
}

TimestampTz Queue::next_due() {
  // A due job that was passed over is locked or behind another, which no commit need announce.
  constexpr int64 look_again_us = 100'000;
  table_.look_again();
  pg::IndexScan queued = table_.by_time();
  table_.seek_queued(queued, effect_.number, DT_NOBEGIN, DT_NOEND);
  const std::optional<Job> first = JobTable::next(queued);
  queued.close();
  if (!first) return DT_NOEND;
  return first->run_at > now_ ? first->run_at : now_ + look_again_us;
}

}  // namespace journal::effect
