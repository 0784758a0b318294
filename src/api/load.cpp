#include "feed/load.h"

#include "pg/function.h"

namespace journal::api {

using pg::Call;
using Text = std::string_view;

Datum load(Call call) {
  const feed::Slice slice{
      .versions = {call.required<int64>(2), call.optional<int64>(3).value_or(PG_INT64_MAX)},
      .recorded_by = call.optional<pg::Instant>(4).value_or(pg::Instant{DT_NOEND}).microseconds,
      .max_count = call.optional<int64>(5).value_or(PG_INT64_MAX)};
  call.require_at_least(2, slice.versions.after, 0);
  call.require_at_least(3, slice.versions.through, 0);
  call.require_at_least(5, slice.max_count, 0);
  feed::load(call.required<Text>(0), call.any(1), slice, call.result_set());
  return Call::done;
}

Datum version(Call call) { return call.result(feed::version(call.required<Text>(0), call.any(1))); }

}  // namespace journal::api
