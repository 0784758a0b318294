// The queries here run on an older release's tables, so they name only columns that 0.1.0 had.
#include "ddl/outdated.h"

#include "catalog/version.h"
#include "pg/compat.h"
#include "pg/query.h"

extern "C" {
#include <catalog/index.h>
#include <catalog/pg_inherits.h>
}

namespace journal::ddl {
namespace {

template <class Test>
void refuse_if_any_table(Test&& is_affected) {
  static pg::Query query(R"(
    SELECT root, kind FROM journal_private.kinds, unnest(ARRAY[relation, events_table]) AS root
    WHERE root IS NOT NULL)");
  for (const pg::Row& row : query.run({}, pg::Sees::latest)) {
    const Oid root = row.get<pg::Regclass>(0).oid;
    // The statement may have dropped it.
    const List* tables = SearchSysCacheExists1(RELOID, ObjectIdGetDatum(root))
                             ? find_all_inheritors(root, NoLock, nullptr)
                             : lappend_oid(NIL, root);
    for (int i = 0; i < list_length(tables); ++i) {
      if (!is_affected(list_nth_oid(tables, i))) continue;
      catalog::raise_needs_update(
          psprintf("The statement changes a table of kind \"%s\".", row.get<const char*>(1)));
    }
  }
}

void refuse_if_named(const char* name) {
  static pg::Query query(R"(
    SELECT FROM (
      SELECT concat_ws(' ', on_create_sql, on_update_sql, delete_when_sql, require_sql, erased_sql,
                       search_path) FROM journal_private.event_types
      UNION ALL SELECT concat_ws(' ', data_sql, search_path) FROM journal_private.upcasts
      UNION ALL SELECT concat_ws(' ', erased_sql, search_path) FROM journal_private.meta
      UNION ALL SELECT concat_ws(' ', handler, reset, search_path) FROM journal_private.projections
      UNION ALL SELECT concat_ws(' ', handler, run_at_sql, search_path) FROM journal_private.effects
      UNION ALL SELECT handler FROM journal_private.commands
      UNION ALL SELECT atttypid::regtype::text
                FROM journal_private.kinds JOIN pg_attribute ON attrelid = relation
    ) AS definitions (words)
    WHERE words ~ ('(^|\W)' || regexp_replace($1, '\W', '.+', 'g') || '(\W|$)'))");
  if (name == nullptr || query.run({name}, pg::Sees::latest).empty()) return;
  catalog::raise_needs_update(psprintf("A definition names \"%s\".", name));
}

const char* unqualified(const void* name) {
  if (name == nullptr) return nullptr;
  if (IsA(name, ObjectWithArgs))
    return unqualified(static_cast<const ObjectWithArgs*>(name)->objname);
  if (!IsA(name, List)) return nullptr;
  void* last = llast(static_cast<const List*>(name));
  return IsA(last, String) ? strVal(last) : nullptr;
}

// The function, type or schema that the statement changes, if any.
const char* altered_name(Node* statement) {
  switch (nodeTag(statement)) {
    case T_RenameStmt: {
      const auto* rename = castNode(RenameStmt, statement);
      return rename->renameType == OBJECT_SCHEMA ? rename->subname : unqualified(rename->object);
    }
    case T_CreateFunctionStmt: {
      const auto* create = castNode(CreateFunctionStmt, statement);
      return create->replace ? unqualified(create->funcname) : nullptr;
    }
    case T_AlterObjectSchemaStmt:
      return unqualified(castNode(AlterObjectSchemaStmt, statement)->object);
    case T_AlterFunctionStmt: return unqualified(castNode(AlterFunctionStmt, statement)->func);
    case T_AlterEnumStmt: return unqualified(castNode(AlterEnumStmt, statement)->typeName);
    case T_AlterDomainStmt: return unqualified(castNode(AlterDomainStmt, statement)->typeName);
    default: return nullptr;
  }
}

// The table of a statement that may commit part of its work (DETACH PARTITION or DROP INDEX, with
// CONCURRENTLY), for which a refusal at the end would come too late.
Oid table_changed_in_steps(Node* statement) {
  if (IsA(statement, AlterTableStmt))
    return RangeVarGetRelid(castNode(AlterTableStmt, statement)->relation, NoLock, true);
  if (!IsA(statement, DropStmt) || !castNode(DropStmt, statement)->concurrent) return InvalidOid;
  List* name = castNode(List, linitial(castNode(DropStmt, statement)->objects));
  return IndexGetRelation(RangeVarGetRelid(makeRangeVarFromNameList(name), NoLock, true), true);
}

}  // namespace

void check_ddl_while_outdated(const EventTriggerData& command) {
  const std::string_view event = command.event;
  if (event == "ddl_command_start") {
    refuse_if_named(altered_name(command.parsetree));
    const Oid changed = table_changed_in_steps(command.parsetree);
    if (OidIsValid(changed)) refuse_if_any_table([&](Oid table) { return table == changed; });
  } else if (event == "sql_drop") {
    static pg::Query dropped(R"(
      SELECT coalesce(object_name, address_names[2]) FROM pg_event_trigger_dropped_objects()
      WHERE NOT is_temporary AND (object_type IN ('function', 'aggregate', 'operator', 'collation')
                                  OR (object_type = 'type' AND (original OR normal))))");
    for (const pg::Row& row : dropped.run()) refuse_if_named(row.get<const char*>(0));
  } else if (command.tag != CMDTAG_CREATE_INDEX && command.tag != CMDTAG_COMMENT) {
    // Every statement that changes or drops a table, by a cascade too, holds at least this lock.
    refuse_if_any_table([](Oid table) { return pg::holds_lock(table, ShareUpdateExclusiveLock); });
  }
}

}  // namespace journal::ddl
