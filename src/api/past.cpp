// Rows as they were.
#include "past/past.h"
#include "api/call.h"
#include "recovery/verify.h"

namespace journal::api {

Datum replay(Call call) {
  const fold::Until until{
      call.optional<int64>(2, AtLeast{0}).value_or(PG_INT64_MAX),
      call.optional<pg::Instant>(3).value_or(pg::Instant{DT_NOEND}).microseconds};
  return call.result(recovery::replay(call.required<Text>(0), call.any(1), until));
}

Datum history(Call call) {
  past::history(call.required<Text>(0), call.any(1), call.result_set());
  return Call::done;
}

Datum as_of(Call call) {
  past::as_of(get_fn_expr_argtype(call.info()->flinfo, 0),
              call.required<pg::Instant>(1).microseconds, call.result_set());
  return Call::done;
}

}  // namespace journal::api
