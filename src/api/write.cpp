#include "api/call.h"
#include "import/import.h"
#include "store/provenance.h"
#include "write/append.h"
#include "write/bind.h"
#include "write/create.h"
#include "write/drafts.h"
#include "write/lock.h"

namespace journal::api {

namespace {

// The three writing functions end in the same arguments, from position `options` on.
write::Written append_drafts(Call call, std::span<const write::Draft> drafts, int options,
                             bool wants_answer) {
  return write::append({.kind = call.required<Text>(0),
                        .entity_id = call.any(1),
                        .drafts = drafts,
                        .expected_version = call.optional<int64>(options),
                        .meta = call.optional<Jsonb*>(options + 1),
                        .idempotency_key = call.optional<Text>(options + 2),
                        .wants_answer = wants_answer});
}

}  // namespace

Datum append(Call call) {
  const write::Draft draft{call.required<Text>(2), call.required<Jsonb*>(3)};
  return call.result(append_drafts(call, {&draft, 1}, 4, false).version);
}

Datum append_batch(Call call) {
  return call.result(
      append_drafts(call, write::drafts_of(call.required<Jsonb*>(2)), 3, false).version);
}

Datum write_events(Call call) {
  return call.result(
      append_drafts(call, write::drafts_of(call.required<Jsonb*>(2)), 3, true).answer);
}

Datum create_history(Call call) {
  const write::Draft draft{call.required<Text>(1), call.required<Jsonb*>(2),
                           call.optional<Jsonb*>(3)};
  return call.result(write::create(call.required<Text>(0), draft, call.optional<Text>(4)));
}

Datum lock(Call call) { return call.result(write::lock(call.required<Text>(0), call.any(1))); }

Datum lock_all(Call call) {
  write::lock_all(call.required<Text>(0), call.elements(1));
  return Call::done;
}

Datum bind(Call call) {
  write::bind(call.required<Jsonb*>(0), call.optional<int64>(1));
  return Call::done;
}

Datum meta(Call call) { return call.result(store::meta_over_current(nullptr)); }

Datum import_events(Call call) {
  return call.result(importing::import_from(call.required<pg::Regclass>(0).oid));
}

}  // namespace journal::api
