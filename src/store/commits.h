// Waiting until a transaction that wrote an event ends in this database.
//
//   for (;;) {
//     const Ticket ticket = Ticket::take();
//     if (look_under_a_new_snapshot() || !ticket.wait_until(deadline)) break;
//   }
//
// Nothing needs cleaning up. A writer pays only when someone has taken a ticket since the last
// wake-up, and then wakes each of them once.
#pragma once

#include "pg/postgres.h"

namespace journal::store {

class Ticket {
 public:
  static Ticket take();

  // Whether a writer has committed or aborted since `take`. That also sets this process's latch.
  bool is_called() const;
  // False at the deadline; DT_NOEND is none. Replayed commits wake nobody, so on a standby it
  // returns true after a short while. A cancel raises.
  bool wait_until(TimestampTz deadline) const;

 private:
  explicit Ticket(uint64 calls) : calls_(calls) {}
  uint64 calls_;
};

// The time that lies `wait` ahead.
TimestampTz deadline_after(const Interval* wait);

// Makes this transaction's commit call the tickets, as if it had written an event.
void wake_waiters_at_commit();

void watch_transactions_for_waiters();

// For the end of a transaction, where nothing may raise: only the first of these can.
void prepare_to_wake();
void wake_waiters_now();

}  // namespace journal::store
