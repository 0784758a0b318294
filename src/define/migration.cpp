#include "define/migration.h"

#include "catalog/cache.h"
#include "catalog/tables.h"
#include "define/contents.h"
#include "define/handlers.h"
#include "define/restore.h"
#include "define/soundness.h"
#include "define/statement.h"
#include "pg/query.h"
#include "pg/transaction.h"

extern "C" {
#include <catalog/index.h>
}

namespace journal::define {
namespace {

using catalog::StoredKind;

// Every command that changes a table takes at least this lock on it.
bool is_being_changed(Oid table) {
  return OidIsValid(table) && CheckRelationOidLockedByMe(table, ShareUpdateExclusiveLock, true);
}

// A replaced function may no longer be IMMUTABLE.
bool calls_replaced_function(const StoredKind& kind, Node* statement) {
  const char* name = replaced_function(statement);
  if (name == nullptr) return false;
  static pg::Query query(R"(
    SELECT FROM journal_private.event_types t WHERE kind = $1 AND strpos(t::text, $2) > 0
    UNION SELECT FROM journal_private.upcasts WHERE kind = $1 AND strpos(data_sql, $2) > 0)");
  return query.run({kind.name, name}, pg::Sees::latest).processed > 0;
}

void follow_renamed_column(Node* statement) {
  const RenameStmt* rename = as_rename(statement, OBJECT_COLUMN);
  if (rename == nullptr) return;
  static pg::Query query(R"(
    UPDATE journal_private.kinds
    SET key_column = CASE key_column WHEN $2 THEN $3 ELSE key_column END,
        version_column = CASE version_column WHEN $2 THEN $3 ELSE version_column END
    WHERE relation = $1 AND $2 IN (key_column, version_column))");
  query.run({pg::Regclass{RangeVarGetRelid(rename->relation, NoLock, true)}, rename->subname,
             rename->newname},
            pg::Sees::latest_for_write);
}

void follow_renamed_schema(Node* statement) {
  const RenameStmt* rename = as_rename(statement, OBJECT_SCHEMA);
  if (rename == nullptr) return;
  // A stored path ends in pg_temp, so a comma follows every other schema.
  const auto listed = [](const char* name) { return psprintf(", %s, ", quote_identifier(name)); };
  for (const char* table : {"event_types", "upcasts", "meta", "projections", "effects"}) {
    pg::execute_as_extension(
        psprintf("UPDATE journal_private.%s "
                 "SET search_path = substr(replace(', ' || search_path, $1, $2), 3) "
                 "WHERE strpos(', ' || search_path, $1) > 0",
                 table),
        {listed(rename->subname), listed(rename->newname)}, pg::Sees::latest_for_write);
  }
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
  if (!alters_table(statement, {AT_ChangeOwner})) return;
  const Oid table = own_relation(castNode(AlterTableStmt, statement)->relation);
  if (!OidIsValid(table)) return;
  for (const StoredKind& kind : catalog::stored_kinds()) {
    if (kind.table == table) LockRelationOid(kind.events, AccessExclusiveLock);
  }
}

// DROP INDEX CONCURRENTLY commits the index as invalid, so a refusal at its end would be too late.
void refuse_spoiling_index(Node* statement) {
  const DropStmt* drop = as_drop(statement, OBJECT_INDEX);
  if (drop == nullptr || !drop->concurrent) return;
  const Oid index = own_relation(makeRangeVarFromNameList(castNode(List, linitial(drop->objects))));
  const Oid table = OidIsValid(index) ? IndexGetRelation(index, true) : InvalidOid;
  if (!OidIsValid(table)) return;
  if (const catalog::Kind* kind = catalog::find_kind(table, catalog::Intent::read))
    catalog::refuse_if_needed(*kind, index);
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
  if (in_own_ddl) return;
  note_if_restoring(command);
  if (!alters_or_drops(command.tag)) return;
  if (is_restoring(command)) return warn_of_dismantling(command.parsetree);
  refuse_spoiling_index(command.parsetree);
  note_handlers(command.parsetree);
  lock_events_for_new_owner(command.parsetree);
  refuse_moving_rows(command.parsetree);
  if (may_touch_expressions(command.tag)) note_broken_kinds(command.parsetree);
}

void before_rewrite(const EventTriggerData& command) {
  if (retypes_column(command.parsetree)) rewriting = command.parsetree;
}

void after_drop(const EventTriggerData& command) {
  if (in_own_ddl) return;
  static pg::Query query("SELECT journal_private.note_dropped_objects($1)");
  query.run({!is_restoring(command)});
}

void after_ddl(const EventTriggerData& command) {
  if (in_own_ddl || is_restoring(command)) return;
  CommandCounterIncrement();
  follow_handlers(command.parsetree);
  follow_renamed_schema(command.parsetree);
  if (catalog::stored_kinds().empty()) return;

  follow_renamed_column(command.parsetree);
  const bool touches_all = may_touch_expressions(command.tag);
  if (touches_all) {
    catalog::announce_change();
    CommandCounterIncrement();
  }
  const Oid root = root_of_new_partition(command.parsetree);
  const Oid retyped = rewritten_table(command.parsetree);
  const Oid narrowed = narrowed_type(command.parsetree);
  for (const StoredKind& kind : catalog::stored_kinds()) {
    const bool tables_changed = is_being_changed(kind.events) || is_being_changed(kind.table) ||
                                (OidIsValid(root) && root == kind.table);
    if (tables_changed) as_own_ddl([&] { protect_tables(kind.name); });
    if (touches_all && was_broken(kind, command.parsetree)) continue;
    if (tables_changed || touches_all || calls_replaced_function(kind, command.parsetree))
      recheck(kind);
    if ((OidIsValid(retyped) && retyped == kind.table) || uses_type(kind, narrowed))
      refuse_changed_replay(kind);
  }
}

}  // namespace journal::define
