#include "define/restore.h"

#include "background/origin.h"
#include "define/statement.h"
#include "pg/query.h"

extern "C" {
#include <utils/rls.h>
}

namespace journal::define {
namespace {

bool has_dump_settings() {
  const std::string_view path = namespace_search_path;
  return !check_function_bodies && !row_security && (path.empty() || path == "\"\"");
}

// A table that the running statement has dropped does not count as unguarded.
bool is_in_pieces() {
  static pg::Query query(R"(
    SELECT bool_and(c.oid IS NULL OR guards <= (
      SELECT count(*) FROM pg_trigger
      WHERE tgrelid = c.oid AND tgfoid = 'journal_private.guard'::regproc
    )) IS NOT TRUE
    FROM journal_private.kinds
    CROSS JOIN LATERAL (VALUES (events_table, 1), (relation, 2)) AS wanted (guarded, guards)
    LEFT JOIN pg_class c ON c.oid = guarded)");
  return query.run({}, pg::Sees::latest)[0].get<bool>(0);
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
      return replaced_function(statement) != nullptr ||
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

bool looks_like_restore(const EventTriggerData& command) {
  if (IsBinaryUpgrade) return true;
  if (!has_dump_settings()) return false;
  // `--clean` starts with these, also where a kind is broken and would fail any check.
  if (command.tag == CMDTAG_DROP_POLICY || command.tag == CMDTAG_DROP_TRIGGER) return true;
  return is_in_pieces() || drops_only_foreign_key(command.parsetree) ||
         (!is_reshaping(command.parsetree) && !background::is_activated());
}

const Node* noted = nullptr;
bool noted_is_restoring = false;

}  // namespace

void note_if_restoring(const EventTriggerData& command) {
  noted_is_restoring = looks_like_restore(command);
  noted = command.parsetree;
}

// Another event trigger may have run a statement of its own in between.
bool is_restoring(const EventTriggerData& command) {
  return noted == command.parsetree ? noted_is_restoring : looks_like_restore(command);
}

void warn_of_dismantling(Node* statement) {
  const DropStmt* drop = as_drop(statement, OBJECT_TRIGGER);
  if (drop == nullptr) return;
  const std::string_view trigger = strVal(llast(castNode(List, linitial(drop->objects))));
  if (!trigger.starts_with("journal_guard") || is_in_pieces()) return;
  ereport(
      WARNING,
      (errmsg("dropping \"%s\" under pg_dump's settings is taken for a restore", trigger.data()),
       errdetail("Until the trigger is back, direct writes and migrations may go unchecked.")));
}

}  // namespace journal::define
