#include "feed/load.h"

#include "api/call.h"
#include "feed/snapshot.h"

namespace journal::api {

Datum load(Call call) {
  const feed::Slice slice{
      .versions = {call.required<int64>(2, AtLeast{0}),
                   call.optional<int64>(3, AtLeast{0}).value_or(PG_INT64_MAX)},
      .recorded_by = call.optional<pg::Instant>(4).value_or(pg::Instant{DT_NOEND}).microseconds,
      .max_count = call.optional<int64>(5, AtLeast{0}).value_or(PG_INT64_MAX)};
  feed::load(call.required<Text>(0), call.any(1), slice, call.result_set());
  return Call::done;
}

Datum version(Call call) { return call.result(feed::version(call.required<Text>(0), call.any(1))); }

Datum save_snapshot(Call call) {
  const feed::SavedState saved{call.required<int64>(2, AtLeast{1}), call.required<Jsonb*>(3)};
  feed::save_snapshot(call.required<Text>(0), call.any(1), call.required<int32>(4), saved);
  return Call::done;
}

Datum load_snapshot(Call call) {
  const pg::ResultSet result = call.result_set();
  if (const auto saved =
          feed::load_snapshot(call.required<Text>(0), call.any(1), call.required<int32>(2))) {
    result.add({saved->version, saved->state});
  }
  return Call::done;
}

}  // namespace journal::api
