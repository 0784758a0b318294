#include "ddl/restore.h"

#include "background/origin.h"
#include "background/unfinished.h"
#include "ddl/statement.h"
#include "pg/query.h"

extern "C" {
#include <commands/policy.h>
}

namespace journal::ddl {
namespace {

// The events tables of the kinds that lack a guard on either table.
pg::Rows unguarded_kinds() {
  static pg::Query query(R"(
    SELECT events_table FROM journal_private.kinds
    CROSS JOIN LATERAL (VALUES (events_table, 1), (relation, CASE WHEN records_direct_writes THEN 5 ELSE 2 END))
      AS wanted (guarded, guards)
    WHERE guarded IS NOT NULL AND guards > (
      SELECT count(*) FROM pg_trigger
      WHERE tgrelid = guarded AND tgfoid = 'journal_private.guard'::regproc))");
  return query.run({}, pg::Sees::latest);
}

// Statements that can break a definition, and that no restore sends once it has loaded the data.
bool is_reshaping(Node* statement) {
  switch (nodeTag(statement)) {
    case T_AlterEnumStmt:
    case T_AlterFunctionStmt:
    case T_AlterObjectSchemaStmt:
    case T_CreateStmt:
    case T_DropOwnedStmt:
    case T_DropStmt:
    case T_RenameStmt: return true;
    default:
      return replaces_function(statement) ||
             alters_table(statement,
                          {AT_AddColumn, AT_AlterColumnType, AT_ColumnDefault, AT_DetachPartition,
                           AT_DropColumn, AT_DropConstraint, AT_DropNotNull});
  }
}

// With IF EXISTS, there may be no such constraint.
bool drops_only_foreign_key(Node* statement) {
  if (!alters_table(statement, {AT_DropConstraint})) return false;
  const auto* alter = castNode(AlterTableStmt, statement);
  const Oid table = own_relation(alter->relation);
  if (!OidIsValid(table) || list_length(alter->cmds) > 1) return false;
  static pg::Query others(
      "SELECT FROM pg_constraint WHERE conrelid = $1 AND conname = $2 AND contype <> 'f'");
  return others
      .run({pg::Regclass{table}, castNode(AlterTableCmd, linitial(alter->cmds))->name},
           pg::Sees::latest)
      .empty();
}

void warn_if_first_guard(const RunningCommand& command) {
  const DropStmt* drop = as_drop(command.statement, OBJECT_TRIGGER);
  if (drop == nullptr) return;
  const std::string_view trigger = strVal(llast(castNode(List, linitial(drop->objects))));
  if (!trigger.starts_with("journal_guard")) return;
  if (std::ranges::any_of(command.kinds, &WatchedKind::is_being_restored)) return;
  ereport(
      WARNING,
      (errmsg("dropping \"%s\" under pg_dump's settings is taken for a restore", trigger.data()),
       errdetail("Until the trigger is back, the migrations of its kind are not checked.")));
}

bool is_journal_policy(Node* statement) {
  if (!IsA(statement, CreatePolicyStmt)) return false;
  const std::string_view name = castNode(CreatePolicyStmt, statement)->policy_name;
  return name == "journal_guard" || name == "journal_rows";
}

bool names_private_object(Node* statement) {
  if (IsA(statement, CreateTrigStmt)) {
    return strcmp(NameListToString(castNode(CreateTrigStmt, statement)->funcname),
                  "journal_private.guard") == 0;
  }
  return creates_events_table(statement) || is_journal_policy(statement);
}

}  // namespace

bool find_restored_kinds(RunningCommand& command, CommandTag tag) {
  command.has_dump_settings = background::has_dump_settings();
  if (!command.has_dump_settings) return false;
  for (const pg::Row& row : unguarded_kinds()) {
    WatchedKind* kind = command.find(row.get<pg::Regclass>(0).oid);
    if (kind != nullptr) kind->is_being_restored = true;
  }
  warn_if_first_guard(command);
  if (tag == CMDTAG_DROP_POLICY || tag == CMDTAG_DROP_TRIGGER ||
      drops_only_foreign_key(command.statement) ||
      (!is_reshaping(command.statement) && !background::is_activated())) {
    for (WatchedKind& kind : command.kinds) kind.is_being_restored = true;
  }
  return std::ranges::all_of(command.kinds, &WatchedKind::is_being_restored);
}

// This gives the session nothing that RESET SESSION AUTHORIZATION would not. Code that runs as
// another role inside it, such as a reducer, may not do that, and gets nothing here either. If the
// command fails, the abort puts the role back.
void begin_as_restorer(RunningCommand& command) {
  Oid role = InvalidOid;
  int restrictions = 0;
  GetUserIdAndSecContext(&role, &restrictions);
  if (!command.has_dump_settings || restrictions != 0 || superuser() ||
      !superuser_arg(GetAuthenticatedUserId()) || !names_private_object(command.statement)) {
    return;
  }
  command.sent_as = role;
  SetUserIdAndSecContext(GetAuthenticatedUserId(), SECURITY_LOCAL_USERID_CHANGE);
}

void end_as_restorer(RunningCommand& command) {
  if (!OidIsValid(command.sent_as)) return;
  if (IsA(command.statement, CreateStmt)) {
    const Oid table =
        RangeVarGetRelid(castNode(CreateStmt, command.statement)->relation, NoLock, false);
    pg::execute(psprintf("ALTER TABLE %s OWNER TO %s", pg::qualified_name(table),
                         quote_identifier(GetUserNameFromId(command.sent_as, false))));
  }
  SetUserIdAndSecContext(command.sent_as, 0);
}

void make_way_for_policy(const RunningCommand& command) {
  Node* statement = command.statement;
  if (!command.has_dump_settings || !is_journal_policy(statement)) return;
  const auto* create = castNode(CreatePolicyStmt, statement);
  const Oid table = own_relation(create->table);
  if (!OidIsValid(table)) return;
  if (!OidIsValid(get_relation_policy_oid(table, create->policy_name, true))) return;
  pg::execute(psprintf("DROP POLICY %s ON %s", create->policy_name, pg::qualified_name(table)));
}

}  // namespace journal::ddl
