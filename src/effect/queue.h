// One effect's jobs: claiming them and answering for them.
//
// The queue is an index on (effect, state, run_at). A claim walks the due jobs and locks each
// without waiting, like FOR UPDATE SKIP LOCKED, so two claims never take the same job and neither
// holds up the other. It counts the attempt and moves `run_at` to the end of the lease. A lease
// thus needs no timer: when it runs out, the job is simply due again.
//
// The first holder may still be alive then, and answer after the job has been taken over. That is
// why an answer names the attempt as well as the job, and is ignored unless that attempt is the
// running one. The count never goes back past an attempt that was handed out, not even on a retry.
//
// Commit a claim before acting on it, or a crash would undo the count. Nothing here checks a
// privilege, a pause or the database's activation, but a claim skips what policies hide.
#pragma once

#include "effect/due.h"
#include "effect/effect.h"
#include "history/access.h"
#include "pg/callback.h"
#include "store/events.h"

namespace journal::effect {

struct Claimed {
  AttemptId attempt_id;
  // As its type reads today.
  store::Event event;
};

class Queue {
 public:
  // Leases the job that has been due longest. Null if there is none. The result is good until the
  // next claim. A job whose event cannot be read fails instead.
  const Claimed* claim_next(int64 lease_us);

  // These return false if the attempt is not the job's running one.
  bool finish(const AttemptId& attempt_id);
  // Also false unless `allows` accepts the job, which is asked first.
  bool finish_if(const AttemptId& attempt_id, pg::Callback<bool(const Job&)> allows);
  // The job is due again after `delay_us` or the usual backoff, or dead after its last attempt.
  // The text may be any bytes.
  bool fail(const AttemptId& attempt_id, std::string_view error,
            std::optional<int64> delay_us = {});
  bool extend(const AttemptId& attempt_id, int64 lease_us);

  // For the one process that leases this effect's jobs, when it starts: ends the leases that its
  // predecessor left, none of which was longer than `lease_us`.
  void end_leases(int64 lease_us);

  // Fails the jobs whose last attempt has a lease that ran out between `since` and now.
  void end_last_leases(TimestampTz since);

  // When to claim again, once claim_next has returned null. DT_NOEND if there is no job.
  TimestampTz next_due();

  // The steps that those are made of.

  // The next due job that no earlier job holds back, locked. It is good until the next call.
  Job* lock_next_due();
  void fail_locked(Job& job, std::string_view error, Hold hold = Hold::none);
  // False if the job has changed since it was read.
  [[nodiscard]] bool remove(const Job& job);
  // JobTable::change, for a job whose running attempt this is.
  template <class Change>
  std::optional<Job> change(const AttemptId& attempt_id, Change&& change) {
    return table_.change(
        attempt_id.job_id, [&](const Job& job) { return job.is_held_by(attempt_id); }, change);
  }
  // As its type reads today, and good until the next call. Raises if it cannot be read.
  store::Event event(const Job& job);
  bool shows(const Job& job) const;
  // For the table's owner.
  void ignore_policies() { row_security_active_ = false; }
  // For tests: jobs are due by this time, and not by the clock.
  void set_clock(TimestampTz time) { clock_ = time; }
  void trace(const Job& job, const char* what) const;

  const Effect& effect() const { return effect_; }
  catalog::Kind& kind() const { return kind_; }
  const history::Access& access() const { return access_; }
  JobTable& table() const { return table_; }
  TimestampTz now() const { return now_; }
  // Until the transaction ends. Even a claim that finds nothing may have put jobs aside.
  bool has_locked_jobs() const { return table_.has_locks(); }

 private:
  template <class Body>
  friend void with_queue(const Effect& effect, Body&& body);
  Queue(const Effect& effect, catalog::Kind& kind, JobTable& table);
  void close();
  std::optional<store::Event> stored_event(const Job& job);
  bool record_failure(Job& job, std::string_view error, std::optional<int64> delay_us,
                      Hold hold = Hold::none);
  void each_lease(TimestampTz from, TimestampTz through, pg::Callback<void(Job&)> visit);
  bool take_over(Job& job);
  bool lease(Job& job, int64 lease_us);

  const Effect& effect_;
  catalog::Kind& kind_;
  JobTable& table_;
  history::Access access_;
  bool row_security_active_;
  TimestampTz now_;
  std::optional<TimestampTz> clock_;
  MemoryContext scratch_;
  DueJobs due_;
  store::EventScan events_ = store::Events(kind_).by_seq();
  Job current_{};
  Claimed claimed_{};
};

// Needs an active snapshot. Does nothing if the effect's kind has just been dropped.
template <class Body>
void with_queue(const Effect& effect, Body&& body) {
  catalog::Kind* found = catalog::find_kind(effect.kind, catalog::Intent::read);
  if (found == nullptr) return;
  catalog::with_kind(*found, [&](catalog::Kind& kind) {
    JobTable::use([&](JobTable& table) {
      Queue queue(effect, kind, table);
      body(queue);
      queue.close();
    });
  });
}

// Calls `body(queue, job)` if there is such a job.
template <class Body>
void with_job(const pg_uuid_t& job_id, Body&& body) {
  std::optional<Job> job;
  JobTable::use([&](JobTable& table) {
    table.look_again();
    job = table.find(job_id);
  });
  AcceptInvalidationMessages();
  const Effect* effect = job ? find_effect(job->effect) : nullptr;
  if (effect != nullptr) with_queue(*effect, [&](Queue& queue) { body(queue, *job); });
}

// Whether the policies show the job's event.
bool shows_job(catalog::Kind& kind, const history::Access& access, Datum entity_id, int64 seq);

}  // namespace journal::effect
