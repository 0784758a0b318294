// Jobs run in stretches, each in one subtransaction, because one for each job would overflow every
// session's cache of them. When a job fails, the jobs before it in its stretch run again.
#include "background/work.h"
#include "effect/batch.h"
#include "pg/text.h"
#include "pg/transaction.h"
#include "stats/count.h"
#include "store/provenance.h"

extern "C" {
#include <storage/proc.h>
}

namespace journal::effect {
namespace {

using Outcome = Attempt::Outcome;

constexpr int max_stretches = PGPROC_MAX_CACHED_SUBXIDS / 2;

// A batch takes locks in no useful order. It gives way before a writer's deadlock check could make
// the writer the victim, and the job is tried again at the head of a batch.
void give_way_to_writers() {
  const int patience = std::max(1, DeadlockTimeout / 4);
  if (LockTimeout == 0 || LockTimeout > patience) {
    pg::set_local("lock_timeout", psprintf("%d", patience));
  }
}

bool is_contention(const ErrorData& error) {
  return error.sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
         error.sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED;
}

class Run {
 public:
  Run(const Effect& effect, std::span<Attempt> attempts)
      : effect_(effect), attempts_(attempts), end_(attempts.size()) {}

  ErrorData* all() {
    size_t begin = 0;
    for (int stretches = 0; begin < end_ && stretches < max_stretches; ++stretches) {
      begin = settle(begin);
    }
    with_queue(effect_, [&](Queue& queue) {
      const Attempt* before = nullptr;
      for (Attempt& attempt : attempts_) {
        // A failure would put it ahead of a job whose work it undid.
        if (attempt.outcome == Outcome::failed && attempt.follows && before != nullptr &&
            before->outcome != Outcome::done) {
          attempt.outcome = Outcome::put_back;
        }
        record(queue, attempt);
        before = &attempt;
      }
    });
    return cancel_;
  }

 private:
  // Runs from `begin` up to the first failure, and returns where to go on.
  size_t settle(size_t begin) {
    std::optional<size_t> resume;
    for (size_t end = end_; begin < end && cancel_ == nullptr; end = current_) {
      ErrorData* error = pg::attempt([&] { run_stretch(begin, end, resume.has_value()); });
      if (error == nullptr) {
        for (Attempt& attempt : attempts_.subspan(begin, stopped_at_ - begin)) {
          if (attempt.outcome != Outcome::pending) continue;
          attempt.outcome = attempt.is_gone ? Outcome::withdrawn : Outcome::done;
        }
        has_locks_ = true;
        if (stopped_at_ < end) end_ = 0;
        break;
      }
      blame(error);
      resume = current_ + 1;
    }
    return resume.value_or(end_);
  }

  void blame(ErrorData* error) {
    Attempt& attempt = attempts_[current_];
    const bool gives_way = is_contention(*error) && follows_other_jobs_;
    attempt.outcome = is_withdrawn_ ? Outcome::withdrawn
                      : gives_way   ? Outcome::put_back
                                    : Outcome::failed;
    attempt.error = pg::error_text(*error);
    if (error->sqlerrcode == ERRCODE_QUERY_CANCELED) cancel_ = error;
    if (gives_way || cancel_ != nullptr) end_ = 0;
    for (size_t i = current_ + 1; i < attempts_.size() && attempts_[i].follows; ++i) {
      attempts_[i].outcome = Outcome::put_back;
    }
  }

  // Leaves `current_` at the job that failed, or `stopped_at_` after the last one that ran.
  void run_stretch(size_t begin, size_t end, bool is_repeat) {
    current_ = stopped_at_ = begin;
    is_withdrawn_ = follows_other_jobs_ = false;
    with_queue(effect_, [&](Queue& queue) {
      // A deferred constraint would fail the commit, and so the whole batch.
      pg::stop_deferring_triggers();
      catalog::as_owner_for_operator(queue.kind().owner, effect_.search_path,
                                     [&] { run_jobs(queue, begin, end, is_repeat); });
    });
  }

  void run_jobs(Queue& queue, size_t begin, size_t end, bool is_repeat) {
    MemoryContext scratch = pg::make_context("journal handler");
    size_t next = begin;
    for (; next < end; ++next) {
      if (attempts_[next].outcome != Outcome::pending) continue;
      if (next > 0 && !is_repeat && GetCurrentTimestamp() > deadline_) break;
      if ((has_locks_ || next > begin) && !std::exchange(follows_other_jobs_, true)) {
        give_way_to_writers();
      }
      current_ = next;
      pg::in_context(scratch, [&] { run_job(queue, next); });
      MemoryContextReset(scratch);
    }
    MemoryContextDelete(scratch);
    stopped_at_ = next;
  }

  void run_job(Queue& queue, size_t index) {
    const AttemptId& attempt_id = attempts_[index].attempt_id;
    JobTable& table = queue.table();
    table.look_again();
    const std::optional<Job> job = table.find(attempt_id.job_id);
    attempts_[index].is_gone = !job || !job->is_held_by(attempt_id);
    if (!job || attempts_[index].is_gone) return;
    queue.trace(*job, "running");
    // The next in line is already claimed, or will be let go when it is put back.
    const bool is_followed = index + 1 < attempts_.size() && attempts_[index + 1].follows;
    background::with_timeout((effect_.timeout_us + 999) / 1000, [&] {
      call_handler(queue.event(*job), attempt_id);
      const auto remove = [&](const Job& found) {
        return is_followed ? table.remove(found) : queue.remove(found);
      };
      // Its handler may have cancelled it. If anyone else did, the work is undone.
      if (remove(*job) || queue.change(attempt_id, remove) || table.was_own_change()) return;
      is_withdrawn_ = true;
      elog(ERROR, "the job was withdrawn");
    });
  }

  void call_handler(const store::Event& event, const AttemptId& attempt_id) const {
    const Datum argument = event.composite().datum;
    store::with_provenance(store::caused_by(event), [&] {
      pg::with_local_settings([&] {
        pg::as_new_statement([&] {
          effect_.handler->call({argument, PointerGetDatum(&attempt_id.job_id)});
        });
      });
    });
  }

  static void record(Queue& queue, const Attempt& attempt) {
    if (attempt.outcome == Outcome::failed) {
      queue.fail(attempt.attempt_id, attempt.error);
    } else if (attempt.outcome == Outcome::done) {
      stats::count_job(queue.kind(), queue.effect().number, stats::Figure::done);
    } else {
      queue.change(attempt.attempt_id, [&](Job& job) {
        --job.attempt;
        job.hold = Hold::none;
        job.state = State::queued;
        return queue.table().update(job);
      });
    }
  }

  const Effect& effect_;
  std::span<Attempt> attempts_;
  // No job from here on starts in this batch.
  size_t end_;
  size_t current_ = 0;
  size_t stopped_at_ = 0;
  TimestampTz deadline_ = GetCurrentTimestamp() + batch_time_us;
  bool has_locks_ = false;
  // Of the current job: others have run before it in this transaction.
  bool follows_other_jobs_ = false;
  bool is_withdrawn_ = false;
  ErrorData* cancel_ = nullptr;
};

}  // namespace

ErrorData* run_attempts(const Effect& effect, std::span<Attempt> attempts) {
  return Run(effect, attempts).all();
}

}  // namespace journal::effect
