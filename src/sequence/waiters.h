// Waiting until a transaction that wrote an event ends in this database.
//
//   for (;;) {
//     const WakeRequest request = WakeRequest::take();
//     if (look_under_a_new_snapshot() || !request.wait_until(deadline)) break;
//   }
//
// The request to be woken is taken before the look. A writer that ends after that
// finds the request, and one that ended before is seen by the look. Had the look come first, a
// commit between the two would be slept through. An abort wakes too, since it can move the horizon.
//
// This mirrors ConditionVariablePrepareToSleep and ConditionVariableBroadcast, but a process can
// prepare only one of those at a time, and the look may wait for other things. A request also needs
// no cleaning up after an error: one that is left behind costs a single needless wake-up. A writer
// pays only when someone has taken a request since the last wake-up, and then wakes each of them
// once.
#pragma once

#include "pg/postgres.h"

namespace journal::sequence {

class WakeRequest {
 public:
  static WakeRequest take();

  // Whether a writer has committed or aborted since `take`. That also sets this process's latch.
  bool was_woken() const;
  // False at the deadline; DT_NOEND is none. Replayed commits wake nobody, so on a standby it
  // returns true after a short while. A cancel raises.
  bool wait_until(TimestampTz deadline) const;

 private:
  explicit WakeRequest(uint64 wakeups) : wakeups_(wakeups) {}
  uint64 wakeups_;
};

// The time that lies `wait` ahead.
TimestampTz deadline_after(const Interval* wait);

// Makes this transaction's commit wake the waiters, as if it had written an event.
void wake_waiters_at_commit();

void watch_transactions_for_waiters();

// Attaches the shared memory, which may raise.
void prepare_to_wake();
// Never raises, so it can run at the end of a transaction. It needs prepare_to_wake first.
void wake_waiters_now();

}  // namespace journal::sequence
