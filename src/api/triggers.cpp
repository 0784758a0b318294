// The trigger functions: the guard, those of the journal's own tables, and the event trigger.
#include "api/call.h"
#include "background/wake.h"
#include "catalog/cache.h"
#include "ddl/migration.h"
#include "erasure/surgery.h"
#include "write/guard.h"

extern "C" {
#include <tcop/pquery.h>
}

namespace journal::api {
namespace {

// Anyone may attach a trigger function to a table of their own, so the table is checked.
const TriggerData& trigger_of(Call call, const char* private_table = nullptr) {
  if (!CALLED_AS_TRIGGER(call.info())) elog(ERROR, "not called as a trigger");
  const auto& trigger = *reinterpret_cast<TriggerData*>(call.info()->context);
  if (private_table != nullptr &&
      RelationGetRelid(trigger.tg_relation) != catalog::private_relation(private_table)) {
    elog(ERROR, "not called as the trigger of journal_private.%s", private_table);
  }
  return trigger;
}

}  // namespace

Datum guard(Call call) {
  write::guard(trigger_of(call));
  erasure::before_direct_write(trigger_of(call));
  return PointerGetDatum(nullptr);
}

Datum after_delete(Call call) {
  erasure::after_delete(trigger_of(call, "pending_deletes"));
  return PointerGetDatum(nullptr);
}

Datum after_drop(Call call) {
  erasure::after_drop(trigger_of(call, "kinds"));
  return PointerGetDatum(nullptr);
}

Datum announce_change(Call /*call*/) {
  // A definition is code that runs as others, so no grant on its table or view may change one.
  if (!superuser()) pg::deny("definitions change only through the journal's functions");
  catalog::announce_change();
  background::review_at_commit();
  return PointerGetDatum(nullptr);
}

Datum check_migration(Call call) {
  if (!CALLED_AS_EVENT_TRIGGER(call.info())) elog(ERROR, "not called as an event trigger");
  const auto& command = *reinterpret_cast<EventTriggerData*>(call.info()->context);
  // A command with CONCURRENTLY ends in a new transaction, which has no snapshot yet.
  EnsurePortalSnapshotExists();
  if (strcmp(command.event, "ddl_command_start") == 0) {
    ddl::before_ddl(command);
  } else if (strcmp(command.event, "table_rewrite") == 0) {
    ddl::before_rewrite(command);
  } else if (strcmp(command.event, "sql_drop") == 0) {
    ddl::after_drop(command);
  } else {
    ddl::after_ddl(command);
  }
  return Call::done;
}

}  // namespace journal::api
