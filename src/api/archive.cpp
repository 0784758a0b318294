#include "api/call.h"
#include "archive/retention.h"
#include "archive/trim.h"
#include "history/access.h"
#include "pg/procedure.h"

namespace journal::api {
namespace {

// Runs `work.run_batch` until it is done, showing how `count` grows.
template <class Work>
void run_batches(const Call& call, const char* name, Work& work, const int64& count) {
  const std::string_view kind = call.required<const char*>(0);
  pg::as_procedure(call.info(), name, [&](pg::Batches& batches) {
    background::with_progress(name, kind, [&](background::Progress& progress) {
      progress.begin("working through events");
      for (bool goes_on = true; goes_on;) {
        const int64 before = count;
        batches.run([&] {
          catalog::with_kind(journal::archive::lock_for_archiving(kind),
                             [&](catalog::Kind& locked) { goes_on = work.run_batch(locked); });
        });
        progress.advance(count - before);
      }
    });
  });
}

}  // namespace

Datum archive(Call call) {
  journal::archive::Move move{.before = call.required<pg::Instant>(1).microseconds};
  run_batches(call, "archive", move, move.moved);
  return call.result_row({move.moved});
}

Datum trim(Call call) {
  journal::archive::Trim trim{.move = {.before = call.required<pg::Instant>(1).microseconds}};
  run_batches(call, "trim", trim, trim.removed);
  return call.result_row({trim.removed, trim.is_stopped ? trim.needed_by.data() : nullptr});
}

Datum define_retention(Call call) {
  journal::archive::define_retention(
      {call.required<Text>(0), call.optional<Interval*>(1), call.optional<Interval*>(2)},
      call.required<bool>(3));
  return Call::done;
}

Datum drop_retention(Call call) {
  journal::archive::drop_retention(call.required<Text>(0), call.required<bool>(1));
  return Call::done;
}

Datum live_events(Call call) {
  catalog::Kind* kind = catalog::find_kind(call.required<Text>(0), catalog::Intent::read);
  if (kind == nullptr) return call.result({});
  const history::Access access(*kind);
  if (!access.has_any(ACL_SELECT) || access.row_security_active()) return call.result({});
  return call.result(store::Events(*kind).count_live());
}

}  // namespace journal::api
