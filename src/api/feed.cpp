#include "api/call.h"
#include "feed/view.h"
#include "feed/wait.h"
#include "pg/error.h"
#include "sequence/horizon.h"
#include "sequence/waiters.h"
#include "sequence/writers.h"

extern "C" {
#include <commands/extension.h>
}

namespace journal::api {

namespace {

// A client may keep the horizon as a cursor, but it may end on draws that no commit has flushed.
// After a crash those numbers would be drawn again, behind that cursor.
int64 lasting_horizon() {
  const int64 horizon = sequence::horizon();
  sequence::flush_draws();
  return horizon;
}

}  // namespace

Datum horizon(Call call) { return call.result(lasting_horizon()); }

Datum feed_status(Call call) {
  const int64 horizon = lasting_horizon();
  const std::optional<sequence::OpenWriter> writer = sequence::oldest_open_writer();
  return call.result_row({horizon, sequence::last_drawn_seq(), writer ? writer->pid : pg::Value(),
                          writer ? pg::Instant{writer->since} : pg::Value()});
}

Datum wait(Call call) {
  const auto after_seq = call.required<int64>(0, AtLeast{0});
  const TimestampTz now = GetCurrentTimestamp();
  const TimestampTz deadline = sequence::deadline_after(call.required<Interval*>(1));
  if (deadline < now) call.refuse(1, "may not be negative");
  return call.result(feed::wait_for_event(after_seq, call.optional<pg::Texts>(2), deadline));
}

Datum stamp_sequence(Call /*call*/) {
  if (!creating_extension) pg::deny("only the extension's script may stamp the sequence");
  sequence::stamp_sequence();
  return Call::done;
}

Datum events_handler(Call /*call*/) {
  FdwRoutine* routine = makeNode(FdwRoutine);
  feed::set_view_planning(*routine);
  feed::set_view_scanning(*routine);
  return PointerGetDatum(routine);
}

}  // namespace journal::api
