// Who and why: what events written now will carry.
#pragma once

#include "pg/error.h"

namespace journal::store {

struct Trace {
  Jsonb* meta = nullptr;
  std::optional<int64> cause_seq{};
  // Unset outside a command: each write then draws its own.
  std::optional<pg_uuid_t> command_id{};
  // Unset at the start of a chain: it is then the command id.
  std::optional<pg_uuid_t> correlation_id{};
};

namespace detail {
struct TraceFrame {
  Trace trace;
  TraceFrame* outer;
  // Invalid for the frame of a with_trace, which ends with its call.
  SubTransactionId bound_in;
};
inline TraceFrame* innermost_trace = nullptr;
void leave_trace(TraceFrame* frame);
}  // namespace detail

// Its meta is good only until the next bind_trace.
const Trace& current_trace();

// The trace of the command or handler that is running, without what it has bound.
const Trace& unbound_trace();

// In force until the transaction ends, its subtransaction rolls back, or the with_trace around it
// returns.
void bind_trace(const Trace& trace);

template <class Body>
void with_trace(const Trace& trace, Body&& body) {
  detail::TraceFrame frame{trace, detail::innermost_trace, InvalidSubTransactionId};
  detail::innermost_trace = &frame;
  pg::ensure(body, [&] { detail::leave_trace(&frame); });
}

// Raises unless it is an object within the limits.
void check_meta(const Jsonb* meta);

// Checks `given`, which may be null, and returns it merged over the meta in force: a value that
// lasts as long as the current memory context.
Jsonb* meta_over_current(Jsonb* given);

void watch_transactions_for_trace();

}  // namespace journal::store
