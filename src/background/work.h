// Transactions and timeouts for duties.
#pragma once

#include "common/error.h"

namespace journal::background {

// The parts of the templates below.
namespace detail {
void begin_transaction();
void commit_transaction();
void start_timer(int64 milliseconds);
bool stop_timer();
[[noreturn]] void raise_timeout(int64 milliseconds);
}  // namespace detail

// Only in a worker. Runs `body` in a READ COMMITTED transaction of its own, under an active
// snapshot, and commits. If that fails it is rolled back before the error is raised. `body`
// runs in the caller's memory context, so what it allocates outlives the transaction.
// DROP EXTENSION waits for the transaction; once the extension is gone, or while it needs an
// update, the process leaves here.
template <class Body>
void transact(Body&& body) {
  MemoryContext context = CurrentMemoryContext;
  ErrorData* error = pg::intercept([&] {
    detail::begin_transaction();
    MemoryContextSwitchTo(context);
    pg::boundary(body);
    detail::commit_transaction();
  });
  if (error != nullptr) AbortOutOfAnyTransaction();
  MemoryContextSwitchTo(context);
  if (error != nullptr) pg::raise_again(error);
}

// Cancels `body` when the time is up and raises LIMIT_EXCEEDED, even if `body` caught the cancel.
// Unlike a cancel, that error is not transient, so it counts as a failure of `body`. Works in any
// session, costs well under a microsecond, and does not nest.
template <class Body>
void with_timeout(int64 milliseconds, Body&& body) {
  detail::start_timer(milliseconds);
  ErrorData* error = pg::intercept([&] { pg::boundary(body); });
  if (detail::stop_timer()) detail::raise_timeout(milliseconds);
  if (error != nullptr) pg::raise_again(error);
}

}  // namespace journal::background
