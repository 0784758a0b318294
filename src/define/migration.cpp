#include "define/migration.h"

#include "catalog/cache.h"
#include "define/contents.h"
#include "define/handlers.h"
#include "define/soundness.h"
#include "pg/query.h"
#include "pg/role.h"
#include "pg/transaction.h"

extern "C" {
#include <utils/rls.h>
}

namespace journal::define {
namespace {

using catalog::StoredKind;

// pg_dump's scripts take a database apart and build it up piece by piece, under these settings.
bool is_restoring() {
  const std::string_view path = namespace_search_path;
  return IsBinaryUpgrade ||
         (!check_function_bodies && !row_security && (path.empty() || path == "\"\""));
}

// Every command that changes a table takes at least this lock on it.
bool is_being_changed(Oid table) {
  return OidIsValid(table) && CheckRelationOidLockedByMe(table, ShareUpdateExclusiveLock, true);
}

// Commands that can change what a stored expression means or whether it parses.
bool may_touch_expressions(CommandTag tag) {
  std::string_view name = GetCommandTagName(tag);
  if (!name.starts_with("ALTER ") && !name.starts_with("DROP ")) return false;
  name.remove_prefix(name.find(' ') + 1);
  constexpr auto objects = std::to_array<std::string_view>(
      {"CAST", "COLLATION", "DOMAIN", "EXTENSION", "FUNCTION", "OPERATOR", "OWNED", "ROUTINE",
       "SCHEMA", "TEXT SEARCH CONFIGURATION", "TYPE"});
  return std::ranges::find(objects, name) != objects.end();
}

// A replaced function may no longer be IMMUTABLE.
bool calls_replaced_function(const StoredKind& kind, Node* statement) {
  if (!IsA(statement, CreateFunctionStmt) || !castNode(CreateFunctionStmt, statement)->replace)
    return false;
  static pg::Query query(R"(
    SELECT FROM journal_private.event_types t WHERE kind = $1 AND strpos(t::text, $2) > 0
    UNION SELECT FROM journal_private.upcasts WHERE kind = $1 AND strpos(data_sql, $2) > 0)");
  const char* name = strVal(llast(castNode(CreateFunctionStmt, statement)->funcname));
  return query.run({kind.name, name}, pg::Sees::latest).processed > 0;
}

void follow_renamed_column(Node* statement) {
  if (!IsA(statement, RenameStmt) || castNode(RenameStmt, statement)->renameType != OBJECT_COLUMN)
    return;
  static pg::Query query(R"(
    UPDATE journal_private.kinds
    SET key_column = CASE key_column WHEN $2 THEN $3 ELSE key_column END,
        version_column = CASE version_column WHEN $2 THEN $3 ELSE version_column END
    WHERE relation = $1 AND $2 IN (key_column, version_column))");
  const auto* rename = castNode(RenameStmt, statement);
  query.run({pg::Regclass{RangeVarGetRelid(rename->relation, NoLock, true)}, rename->subname,
             rename->newname},
            pg::Sees::latest_for_write);
}

// Adding a partition to a partition locks only that one.
Oid root_of_new_partition(Node* statement) {
  if (!IsA(statement, CreateStmt) && !IsA(statement, AlterTableStmt)) return InvalidOid;
  static pg::Query query(R"(
    SELECT pg_partition_root(objid) FROM pg_event_trigger_ddl_commands()
    WHERE classid = 'pg_class'::regclass AND pg_partition_root(objid) IS NOT NULL)");
  const pg::Rows rows = query.run();
  return rows.empty() ? InvalidOid : rows[0].get<pg::Regclass>(0).oid;
}

// What is known of the running statement.
const Node* rewriting = nullptr;
const Node* surveyed = nullptr;
pg::Vector<Oid> broken_before;

// A change of type that rewrites no row changes no value.
Oid rewritten_table(Node* statement) {
  if (rewriting != statement || !retypes_column(statement)) return InvalidOid;
  rewriting = nullptr;
  return RangeVarGetRelid(castNode(AlterTableStmt, statement)->relation, NoLock, true);
}

// The events table will follow its table's owner, and writers lock it first.
void lock_events_for_new_owner(Node* statement) {
  if (!IsA(statement, AlterTableStmt)) return;
  const auto* alter = castNode(AlterTableStmt, statement);
  if (std::ranges::count(pg::items<AlterTableCmd>(alter->cmds), AT_ChangeOwner,
                         &AlterTableCmd::subtype) == 0) {
    return;
  }
  const Oid table = RangeVarGetRelid(alter->relation, NoLock, true);
  if (!OidIsValid(table) || !has_privs_of_role(GetUserId(), pg::owner_of(table))) return;
  for (const StoredKind& kind : catalog::stored_kinds()) {
    if (kind.table == table) LockRelationOid(kind.events, AccessExclusiveLock);
  }
}

// A kind that a REVOKE or a restore has broken must not block every later migration.
void note_broken_kinds(const Node* statement) {
  broken_before.clear();
  for (const StoredKind& kind : catalog::stored_kinds()) {
    ErrorData* error = pg::attempt([&] { recheck(kind); });
    if (error == nullptr) continue;
    if (pg::is_circumstance(*error)) pg::raise_again(error);
    pg::in_context(TopMemoryContext, [&] { broken_before.push_back(kind.events); });
  }
  surveyed = statement;
}

bool was_broken(const StoredKind& kind, const Node* statement) {
  return surveyed == statement && std::ranges::count(broken_before, kind.events) > 0;
}

}  // namespace

void before_ddl(const EventTriggerData& command) {
  if (in_own_ddl || is_restoring()) return;
  const std::string_view tag = GetCommandTagName(command.tag);
  if (!tag.starts_with("ALTER ") && !tag.starts_with("DROP ")) return;
  note_handlers(command.parsetree);
  lock_events_for_new_owner(command.parsetree);
  refuse_moving_rows(command.parsetree);
  if (may_touch_expressions(command.tag)) note_broken_kinds(command.parsetree);
}

void before_rewrite(const EventTriggerData& command) {
  if (retypes_column(command.parsetree)) rewriting = command.parsetree;
}

void after_drop() {
  if (in_own_ddl) return;
  static pg::Query query("SELECT journal_private.note_dropped_objects($1)");
  query.run({!is_restoring()});
}

void after_ddl(const EventTriggerData& command) {
  if (in_own_ddl || is_restoring()) return;
  CommandCounterIncrement();
  follow_handlers(command.parsetree);
  if (catalog::stored_kinds().empty()) return;

  follow_renamed_column(command.parsetree);
  const bool touches_all = may_touch_expressions(command.tag);
  if (touches_all) {
    catalog::announce_change();
    CommandCounterIncrement();
  }
  const Oid root = root_of_new_partition(command.parsetree);
  const Oid retyped = rewritten_table(command.parsetree);
  for (const StoredKind& kind : catalog::stored_kinds()) {
    const bool tables_changed = is_being_changed(kind.events) || is_being_changed(kind.table) ||
                                (OidIsValid(root) && root == kind.table);
    if (tables_changed) as_own_ddl([&] { protect_tables(kind.name); });
    if (touches_all && was_broken(kind, command.parsetree)) continue;
    if (tables_changed || touches_all || calls_replaced_function(kind, command.parsetree))
      recheck(kind);
    if ((OidIsValid(retyped) && retyped == kind.table) || narrows_type_of(kind, command.parsetree))
      refuse_changed_replay(kind);
  }
}

}  // namespace journal::define
