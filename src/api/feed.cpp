#include "feed/view.h"
#include "pg/function.h"
#include "store/horizon.h"
#include "store/writers.h"

namespace journal::api {

using pg::Call;

namespace {

// A client may keep it as a cursor, and it may end on draws that no commit has flushed.
int64 lasting_horizon() {
  const int64 horizon = store::horizon();
  store::flush_draws();
  return horizon;
}

}  // namespace

Datum horizon(Call call) { return call.result(lasting_horizon()); }

Datum feed_status(Call call) {
  const int64 horizon = lasting_horizon();
  const std::optional<store::OpenWriter> writer = store::oldest_open_writer();
  return call.result_row({horizon, store::last_drawn_seq(), writer ? writer->pid : pg::Value(),
                          writer ? pg::Instant{writer->since} : pg::Value()});
}

Datum events_handler(Call /*call*/) {
  FdwRoutine* routine = makeNode(FdwRoutine);
  feed::set_view_planning(*routine);
  feed::set_view_scanning(*routine);
  return PointerGetDatum(routine);
}

}  // namespace journal::api
