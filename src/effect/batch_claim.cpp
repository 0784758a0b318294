#include "effect/batch.h"
#include "effect/failure.h"
#include "effect/order.h"
#include "stats/count.h"

namespace journal::effect {
namespace {

constexpr const char* process_ended = "the process that ran the job ended";

class Claim {
 public:
  Claim(Queue& queue, std::span<Attempt> room)
      : queue_(queue), table_(queue.table()), room_(room) {}

  std::span<Attempt> fill() {
    while (count_ < room_.size()) {
      Job* job = queue_.lock_next_due();
      if (job == nullptr) break;
      if (job->hold == Hold::alone) {
        queue_.fail_locked(*job, process_ended, Hold::suspect);
      } else if (job->hold == Hold::none) {
        add(*job, Hold::together, false);
        if (queue_.effect().ordered) add_line_behind(*job);
      } else {
        if (count_ > 0) break;
        add_suspect(*job);
        return room_.first(1);
      }
    }
    if (count_ == 1) mark_as_alone(room_[0].attempt_id);
    return room_.first(count_);
  }

 private:
  void add(Job& job, Hold hold, bool follows) {
    ++job.attempt;
    job.hold = hold;
    table_.update_locked(job);
    room_[count_++] = {job.attempt_id(), follows, Attempt::Outcome::pending, nullptr};
  }

  // No job dies of an attempt that another may have spoilt.
  void add_suspect(Job& job) {
    if (job.hold == Hold::together) {
      note_error(job, process_ended);
      stats::count_job(queue_.kind(), queue_.effect().number, stats::Figure::failed);
      if (job.attempts_used() >= queue_.effect().max_attempts) --job.attempt;
    }
    add(job, Hold::alone, false);
  }

  // A batch runs in order, so it can take a history's whole line.
  void add_line_behind(const Job& first) {
    table_.seek_line(first.effect, first.entity_id, first.place.value_or(first.version),
                     ForwardScanDirection);
    while (count_ < room_.size()) {
      std::optional<Job> job = table_.next_in_line();
      if (!job) return;
      if (is_scheduled(queue_.effect(), *job, queue_.now())) continue;
      if (job->attempt > 0 || job->is_dead() || !table_.try_lock(*job)) return;
      add(*job, Hold::together, true);
    }
  }

  void mark_as_alone(const AttemptId& attempt_id) {
    table_.look_again();
    queue_.change(attempt_id, [&](Job& job) {
      job.hold = Hold::alone;
      return table_.update(job);
    });
  }

  Queue& queue_;
  JobTable& table_;
  std::span<Attempt> room_;
  size_t count_ = 0;
};

}  // namespace

std::span<Attempt> claim_attempts(Queue& queue, std::span<Attempt> attempts) {
  queue.ignore_policies();
  return Claim(queue, attempts).fill();
}

}  // namespace journal::effect
