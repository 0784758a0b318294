// Erasing events, and removing whole histories.
#include "api/call.h"
#include "erasure/forget.h"
#include "erasure/purge.h"

namespace journal::api {

Datum forget(Call call) {
  return call.result(erasure::forget(call.required<Text>(0), call.any(1), call.required<bool>(2)));
}

Datum forget_tag(Call call) {
  return call.result(erasure::forget_tag(call.required<Text>(0), call.required<bool>(1)));
}

Datum forget_meta(Call call) {
  return call.result(erasure::forget_meta(call.required<Jsonb*>(0), call.optional<pg::Texts>(1)));
}

Datum purge(Call call) { return call.result(erasure::purge(call.required<Text>(0), call.any(1))); }

Datum purge_all(Call call) { return call.result(erasure::purge_all(call.required<Text>(0))); }

}  // namespace journal::api
