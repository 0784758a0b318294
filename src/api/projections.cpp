#include "define/projections.h"

#include "api/call.h"
#include "projection/follow.h"
#include "projection/projection.h"
#include "projection/rebuild.h"
#include "sequence/waiters.h"

namespace journal::api {

Datum define_projection(Call call) {
  define::define_projection({.name = call.required<Text>(0),
                             .kinds = call.required<pg::Texts>(1),
                             .handler = call.required<Text>(2),
                             .types = call.optional<pg::Texts>(3),
                             .mode = call.required<Text>(4),
                             .reset = call.optional<Text>(5),
                             .backfill = call.required<bool>(6),
                             .on_forget = call.optional<Text>(8)},
                            call.required<bool>(7));
  return Call::done;
}

Datum drop_projection(Call call) {
  define::drop_projection(call.required<Text>(0), call.required<bool>(1));
  return Call::done;
}

Datum rerun(Call call) {
  const char* name = call.required<const char*>(0);
  const auto after_seq = call.required<int64>(1, AtLeast{0});
  const auto batch_size = call.required<int32>(2, AtLeast{1});
  int64 count = 0;
  pg::as_procedure(call.info(), "rerun", [&](pg::Batches& batches) {
    count = projection::rerun(batches, name, after_seq, batch_size);
  });
  return call.result_row({count});
}

Datum rebuild(Call call) {
  const char* name = call.required<const char*>(0);
  PreventCommandIfReadOnly("journal.rebuild");
  pg::as_procedure(call.info(), "rebuild",
                   [&](pg::Batches& batches) { projection::rebuild(batches, name); });
  return Call::done;
}

Datum wait_for(Call call) {
  return call.result(projection::wait_for(call.required<Text>(0),
                                          sequence::deadline_after(call.required<Interval*>(1))));
}

Datum replaying(Call call) { return call.result(projection::replaying() != nullptr); }

Datum projection_lag(Call call) { return call.result(projection::lag(call.required<Text>(0))); }

Datum projection_oldest_due(Call call) {
  return call.result(projection::oldest_due(call.required<Text>(0)));
}

}  // namespace journal::api
