#include "store/trace.h"

#include "catalog/limits.h"
#include "pg/json.h"

namespace journal::store {
namespace {

using detail::innermost_trace;
using detail::TraceFrame;

constexpr Trace no_trace;

void pop_binding() {
  TraceFrame* frame = std::exchange(innermost_trace, innermost_trace->outer);
  if (frame->trace.meta != nullptr) pfree(frame->trace.meta);
  pfree(frame);
}

// Later subtransactions have higher ids, so this also takes what their children bound.
void pop_bindings_since(SubTransactionId subtransaction) {
  while (innermost_trace != nullptr && innermost_trace->bound_in >= subtransaction) pop_binding();
}

void on_transaction(XactEvent event, void* /*unused*/) {
  if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE) {
    pop_bindings_since(TopSubTransactionId);
  }
}

void on_subtransaction(SubXactEvent event, SubTransactionId ending, SubTransactionId parent,
                       void* /*unused*/) {
  if (event == SUBXACT_EVENT_ABORT_SUB) pop_bindings_since(ending);
  if (event != SUBXACT_EVENT_COMMIT_SUB || innermost_trace == nullptr ||
      innermost_trace->bound_in < ending) {
    return;
  }
  // The binding now belongs to the parent, and takes the place of the parent's own.
  TraceFrame* kept = std::exchange(innermost_trace, innermost_trace->outer);
  pop_bindings_since(parent);
  kept->outer = std::exchange(innermost_trace, kept);
  kept->bound_in = parent;
}

Jsonb* copy(const Jsonb* json) {
  if (json == nullptr) return nullptr;
  return static_cast<Jsonb*>(memcpy(palloc(VARSIZE(json)), json, VARSIZE(json)));
}

}  // namespace

void detail::leave_trace(TraceFrame* frame) {
  while (innermost_trace != frame) pop_binding();
  innermost_trace = frame->outer;
}

const Trace& current_trace() {
  return innermost_trace != nullptr ? innermost_trace->trace : no_trace;
}

const Trace& unbound_trace() {
  const TraceFrame* frame = innermost_trace;
  while (frame != nullptr && frame->bound_in != InvalidSubTransactionId) frame = frame->outer;
  return frame != nullptr ? frame->trace : no_trace;
}

void bind_trace(const Trace& trace) {
  const SubTransactionId now = GetCurrentSubTransactionId();
  auto* frame = pg::in_context(TopTransactionContext, [&] {
    auto* made = pg::make<TraceFrame>(trace, nullptr, now);
    made->trace.meta = copy(trace.meta);
    return made;
  });
  pop_bindings_since(now);
  frame->outer = std::exchange(innermost_trace, frame);
}

void check_meta(const Jsonb* meta) {
  if (!pg::is_object(meta)) pg::Error(pg::Code::invalid_data, "meta must be a JSON object").raise();
  catalog::limits::check_json("meta", meta, catalog::limits::meta_bytes);
}

Jsonb* meta_over_current(Jsonb* given) {
  Jsonb* bound = current_trace().meta;
  if (given == nullptr) return bound != nullptr ? copy(bound) : pg::empty_object();
  check_meta(given);
  if (bound == nullptr) return given;
  // Merging {} gives back the other side itself.
  if (JB_ROOT_COUNT(given) == 0) return copy(bound);
  Jsonb* merged = pg::merged(bound, given);
  check_meta(merged);
  return merged;
}

void watch_transactions_for_trace() {
  RegisterXactCallback(on_transaction, nullptr);
  RegisterSubXactCallback(on_subtransaction, nullptr);
}

}  // namespace journal::store
