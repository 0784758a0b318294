#include "feed/view.h"
#include "pg/function.h"
#include "store/horizon.h"
#include "store/writers.h"

namespace journal::api {

using pg::Call;

Datum horizon(Call call) { return call.result(store::horizon()); }

Datum feed_status(Call call) {
  const int64 horizon = store::horizon();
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
