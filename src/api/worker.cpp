#include "api/call.h"
#include "background/origin.h"
#include "background/progress.h"
#include "background/status.h"
#include "pg/error.h"
#include "worker/activate.h"
#include "worker/process.h"

namespace journal::api {

Datum activate(Call /*call*/) {
  worker::activate();
  return Call::done;
}

Datum worker_status(Call call) {
  const background::Status status = background::status();
  // An error's text may quote any kind's data.
  const bool shows_error = status.error != nullptr && superuser();
  return call.result_row({status.state, status.problem, status.pid, status.runners,
                          background::is_activated(), shows_error ? status.error : nullptr,
                          status.error ? pg::Value(pg::Instant{status.failed_at}) : pg::Value()});
}

Datum progress(Call call) {
  background::list_progress(call.result_set());
  return Call::done;
}

}  // namespace journal::api

extern "C" void journal_enter_launcher(Oid /*database*/) {
  journal::pg::boundary(journal::worker::launch_all);
}

extern "C" void journal_enter_supervisor(Oid database) {
  journal::pg::boundary([=] { journal::worker::supervise(database); });
}

extern "C" void journal_enter_runner(Oid database) {
  journal::pg::boundary([=] { journal::worker::run_tasks(database); });
}
