// Binds each C function of the install script, `journal_<name>`, to `api::<name>` behind the
// error boundary, and keeps every way in shut while the library and the database differ.
#include <csignal>

#include "api/call.h"
#include "background/wake.h"
#include "catalog/version.h"
#include "ddl/old_signatures.h"
#include "ddl/outdated.h"
#include "pg/retired.h"
#include "pg/shared.h"
#include "write/plain_writes.h"

extern "C" {
#include <commands/extension.h>
#include <foreign/fdwapi.h>
#include <postmaster/bgworker.h>
#include <storage/ipc.h>
}

namespace journal::api {

Datum events_handler(Call call);
Datum note_write(Call call);
Datum numeric_member(Call call);
Datum integer_member(Call call);
Datum bigint_member(Call call);

// The update script calls it to learn that its session has this library, and to pass `enter`.
Datum check_library(Call /*call*/) { return Call::done; }

namespace {

using Function = Datum (*)(Call);

bool updates_journal(Node* statement) {
  return IsA(statement, AlterExtensionStmt) &&
         strcmp(castNode(AlterExtensionStmt, statement)->extname, "journal") == 0;
}

Datum enter_event_trigger(Function function, FunctionCallInfo info) {
  const auto& command = *reinterpret_cast<EventTriggerData*>(info->context);
  // Between the statements of the journal's own script, its tables belong to no release.
  if (creating_extension && CurrentExtensionObject == get_extension_oid("journal", true))
    return Call::done;
  if (updates_journal(command.parsetree)) {
    if (strcmp(command.event, "ddl_command_end") == 0 && !catalog::needs_update()) {
      // The worker left when it found the database outdated. This starts it again.
      background::note_call();
      background::review_at_commit();
    }
    return Call::done;
  }
  if (strcmp(command.event, "ddl_command_start") == 0)
    ddl::accept_old_signatures(command.parsetree);
  if (!catalog::needs_update()) return function(Call(info));
  ddl::check_ddl_while_outdated(command);
  return Call::done;
}

// ANALYZE and information_schema ask for the wrapper's routines too, and must go on working. So
// the version is checked when a scan is planned.
Datum enter_events_handler(FunctionCallInfo info) {
  static GetForeignRelSize_function estimate_size = nullptr;
  auto* routine = reinterpret_cast<FdwRoutine*>(DatumGetPointer(events_handler(Call(info))));
  estimate_size = routine->GetForeignRelSize;
  routine->GetForeignRelSize = [](PlannerInfo* planner, RelOptInfo* view, Oid table) {
    catalog::require_current_version();
    background::note_call();
    estimate_size(planner, view, table);
  };
  return PointerGetDatum(routine);
}

Datum enter(Function function, FunctionCallInfo info) {
  // A replay calls these for every event, where the steps below would be 7% of its time. They need
  // none of them: they read nothing but their arguments, and throw no exception.
  if (function == numeric_member || function == integer_member || function == bigint_member)
    return function(Call(info));
  const auto call = [=] {
    if (CALLED_AS_EVENT_TRIGGER(info)) return enter_event_trigger(function, info);
    if (function == events_handler) return enter_events_handler(info);
    catalog::require_current_version();
    if (!CALLED_AS_TRIGGER(info)) {
      background::note_call();
      if (function != note_write && write::has_plain_writes() &&
          func_volatile(info->flinfo->fn_oid) == PROVOLATILE_VOLATILE) {
        write::record_plain_writes();
      }
    }
    return function(Call(info));
  };
  return pg::reading_caches([&] { return pg::boundary(call); });
}

}  // namespace
}  // namespace journal::api

// A process that an older release's library asked for loads the files that are installed now, and
// leaves here. An older supervisor would ask for runner after runner, so it is told to end. The
// postmaster starts it once more, with this library, and then it leaves here too.
extern "C" void journal_admit_process() {
  ErrorData* error = journal::pg::intercept(journal::pg::claim_cluster);
  if (error == nullptr) return;
  LWLockReleaseAll();
  error->elevel = LOG;
  ThrowErrorData(error);
  const pid_t supervisor = MyBgworkerEntry->bgw_notify_pid;
  if (strcmp(MyBgworkerEntry->bgw_type, "journal runner") == 0 && supervisor != 0)
    kill(supervisor, SIGTERM);
  proc_exit(0);
}

#define JOURNAL_ENTRY(name)                                      \
  namespace journal::api {                                       \
  Datum name(Call call);                                         \
  }                                                              \
  extern "C" Datum journal_enter_##name(FunctionCallInfo info) { \
    return journal::api::enter(journal::api::name, info);        \
  }
#include "entries.inc"
#include "pg/error.h"
