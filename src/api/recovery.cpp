// Checking rows against their histories, and bringing the two together again.
#include "api/call.h"
#include "define/adopted_columns.h"
#include "recovery/adopt_all.h"
#include "recovery/repair.h"
#include "recovery/repair_all.h"
#include "recovery/verify.h"
#include "recovery/verify_all.h"
#include "write/adoption.h"

namespace journal::api {

Datum verify(Call call) {
  const recovery::Verdict verdict = recovery::verify(call.required<Text>(0), call.any(1));
  return call.result_row({verdict.ok, verdict.expected, verdict.actual});
}

Datum verify_all(Call call) {
  recovery::verify_all(call.required<Text>(0), call.result_set());
  return Call::done;
}

Datum repair(Call call) {
  return call.result(recovery::repair(call.required<Text>(0), call.any(1)));
}

Datum repair_all(Call call) {
  const auto kind = call.required<Text>(0);
  const auto batch_size = call.required<int32>(1, AtLeast{1});
  MemoryContext caller = CurrentMemoryContext;
  recovery::RepairReport report{};
  pg::as_procedure(call.info(), "repair_all", [&](pg::Batches& batches) {
    report = recovery::repair_all(kind, batch_size, batches);
    report.details =
        pg::in_context(caller, [&] { return DatumGetJsonbPCopy(JsonbPGetDatum(report.details)); });
  });
  return call.result_row({report.repaired, report.unrepaired, report.details});
}

Datum adopt(Call call) {
  return call.result(
      write::adopt(call.required<Text>(0), call.any(1),
                   {call.required<Text>(2), call.required<Jsonb*>(3), call.optional<Jsonb*>(4)}));
}

Datum adopt_all(Call call) {
  const auto kind = call.required<Text>(0);
  const pg::Texts columns = call.names(1).value_or(pg::Texts{});
  const auto batch_size = call.required<int32>(2, AtLeast{1});
  PreventCommandIfReadOnly("journal.adopt_all");
  int64 events = 0;
  if (pg::may_commit(call.info())) {
    pg::as_procedure(call.info(), "adopt_all", [&](pg::Batches& batches) {
      batches.run([&] { define::manage_columns(kind, columns); });
      events = recovery::adopt_in_batches(kind, batch_size, batches);
    });
  } else {
    define::manage_columns(kind, columns);
    events = recovery::adopt_table(kind);
    if (events == 0) recovery::record_adoption(kind, 0);
  }
  return call.result_row({events});
}

}  // namespace journal::api
