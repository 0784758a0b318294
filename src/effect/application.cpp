#include "effect/application.h"

#include "background/origin.h"
#include "catalog/definition.h"
#include "common/error.h"
#include "effect/queue.h"
#include "pg/transaction.h"
#include "sequence/waiters.h"

namespace journal::effect {
namespace {

void require_worker(const history::Access& access) {
  access.require_any(ACL_SELECT);
  access.require_any(history::any_write);
}

const Effect& claimable(std::string_view name) {
  AcceptInvalidationMessages();
  const Effect* effect = find_effect(name);
  if (effect == nullptr) refuse_unknown_effect(name);
  if (!effect->is_for_application()) {
    Error(Code::invalid_data, "the background worker runs the jobs of %s",
          catalog::label("effect", name))
        .about(effect->kind)
        .hint("Only an effect with neither handler nor service can be claimed.")
        .raise();
  }
  return *effect;
}

// With `run_at`, a job can fall due after a later job of its history has. A claim that takes the
// later job moves it to the front of the line, but other claims see that only once it has
// committed, and one of them could meanwhile start the earlier job beside it. So for such an effect
// one transaction claims at a time, and the others find nothing.
struct ClaimLock {
  LOCKTAG tag{};
  bool is_needed;

  explicit ClaimLock(const Effect& effect) : is_needed(effect.ordered && effect.run_at != nullptr) {
    SET_LOCKTAG_OBJECT(tag, MyDatabaseId, jobs_relation(), effect.number, 1);
  }
  bool try_take() const {
    return !is_needed || LockAcquire(&tag, ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL;
  }
  void release() const {
    if (is_needed) LockRelease(&tag, ExclusiveLock, false);
  }
};

void add_row(const pg::ResultSet& result, const Claimed& claimed) {
  std::array<Datum, 2 + store::field_count> values{PointerGetDatum(&claimed.attempt_id.job_id),
                                                   Int32GetDatum(claimed.attempt_id.attempt)};
  std::array<bool, values.size()> nulls{};
  std::ranges::copy(claimed.event.values, values.begin() + 2);
  std::ranges::copy(claimed.event.nulls, nulls.begin() + 2);
  result.add(values.data(), nulls.data());
}

int32 claim_due(Queue& queue, const ClaimRequest& request, const pg::ResultSet& result) {
  const ClaimLock lock(queue.effect());
  if (!lock.try_take()) return 0;
  const int64 lease_us = request.lease_us.value_or(queue.effect().timeout_us);
  int32 count = 0;
  for (; count < request.max_count; ++count) {
    const Claimed* claimed = queue.claim_next(lease_us);
    if (claimed == nullptr) break;
    add_row(result, *claimed);
  }
  if (count == 0) lock.release();
  return count;
}

// Returns when to look again, which is DT_NOBEGIN if it claimed something. May bring `deadline`
// forward.
TimestampTz look(const ClaimRequest& request, const pg::ResultSet& result, TimestampTz& deadline) {
  const Effect& effect = claimable(request.effect);
  TimestampTz next = DT_NOEND;
  with_queue(effect, [&](Queue& queue) {
    require_worker(queue.access());
    background::warn_unless_activated();
    if (effect.paused || !background::is_activated()) {
      // A commit calls its waiters before they can see its change of definitions.
      next = queue.now() + USECS_PER_SEC / 4;
      return;
    }
    if (request.max_count == 0 || claim_due(queue, request, result) > 0) {
      next = DT_NOBEGIN;
    } else if (deadline > queue.now()) {
      next = queue.next_due();
    }
    // Whoever cancels or retries those jobs would wait as long as this does.
    if (queue.has_locked_jobs()) deadline = std::min(deadline, queue.now() + USECS_PER_SEC);
  });
  return next;
}

bool takes_answer_for(const Queue& queue, const Job& job) {
  return queue.effect().is_for_application() && queue.shows(job);
}

// Finishes jobs from the front of `rest`, until it comes to one of another effect.
int32 finish_run(Queue& queue, std::span<AttemptId>& rest) {
  require_worker(queue.access());
  int32 taken = 0;
  for (; !rest.empty(); rest = rest.subspan(1)) {
    CHECK_FOR_INTERRUPTS();
    bool is_of_another = false;
    const auto allows = [&](const Job& job) {
      is_of_another = job.effect != queue.effect().number;
      return !is_of_another && takes_answer_for(queue, job);
    };
    if (queue.finish_if(rest[0], allows)) ++taken;
    if (is_of_another) break;
  }
  return taken;
}

template <class Answer>
bool answer_for(const char* verb, const AttemptId& attempt_id, Answer&& answer) {
  PreventCommandIfReadOnly(verb);
  bool is_taken = false;
  with_job(attempt_id.job_id, [&](Queue& queue, const Job& job) {
    require_worker(queue.access());
    is_taken = takes_answer_for(queue, job) && answer(queue);
  });
  return is_taken;
}

}  // namespace

void claim(const ClaimRequest& request, const pg::ResultSet& result) {
  PreventCommandIfReadOnly("journal.claim");
  TimestampTz deadline = request.wait_until;
  MemoryContext scratch = pg::make_context("journal claim");
  for (;;) {
    std::optional<sequence::WakeRequest> commits;
    if (deadline > GetCurrentTimestamp()) commits = sequence::WakeRequest::take();
    TimestampTz next = DT_NOEND;
    pg::in_context(scratch,
                   [&] { pg::as_new_statement([&] { next = look(request, result, deadline); }); });
    MemoryContextReset(scratch);
    if (next == DT_NOBEGIN || !commits) break;
    if (!commits->wait_until(std::min(next, deadline)) && next > deadline) break;
  }
  MemoryContextDelete(scratch);
}

bool ack(const AttemptId& attempt_id) {
  return answer_for("journal.ack", attempt_id,
                    [&](Queue& queue) { return queue.finish(attempt_id); });
}

// An answer waits for whoever holds the job's row. Two calls that name the same jobs, such as those
// of a holder and of the worker that took over from it, would deadlock if they went through them in
// different orders. So every call goes in the order of the ids.
int32 ack_all(std::span<AttemptId> attempt_ids) {
  PreventCommandIfReadOnly("journal.ack_all");
  std::ranges::sort(attempt_ids, [](const AttemptId& left, const AttemptId& right) {
    return memcmp(&left.job_id, &right.job_id, UUID_LEN) < 0;
  });
  int32 taken = 0;
  MemoryContext scratch = pg::make_context("journal ack");
  for (std::span<AttemptId> rest = attempt_ids; !rest.empty();) {
    CHECK_FOR_INTERRUPTS();
    const size_t before = rest.size();
    pg::in_context(scratch, [&] {
      with_job(rest[0].job_id, [&](Queue& queue, const Job&) { taken += finish_run(queue, rest); });
    });
    MemoryContextReset(scratch);
    if (rest.size() == before) rest = rest.subspan(1);
  }
  MemoryContextDelete(scratch);
  return taken;
}

bool nack(const AttemptId& attempt_id, std::string_view error, std::optional<int64> delay_us) {
  return answer_for("journal.nack", attempt_id, [&](Queue& queue) {
    queue.effect().wake_at_commit();
    return queue.fail(attempt_id, error, delay_us);
  });
}

bool extend(const AttemptId& attempt_id, std::optional<int64> lease_us) {
  return answer_for("journal.extend", attempt_id, [&](Queue& queue) {
    return queue.extend(attempt_id, lease_us.value_or(queue.effect().timeout_us));
  });
}

}  // namespace journal::effect
