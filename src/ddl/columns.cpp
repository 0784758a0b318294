#include "ddl/columns.h"

#include "catalog/replica.h"
#include "common/error.h"
#include "ddl/contents.h"
#include "ddl/statement.h"
#include "life/migration.h"
#include "pg/query.h"
#include "sequence/sequence.h"
#include "tag/definition.h"

extern "C" {
#include <utils/typcache.h>
}

namespace journal::ddl {
namespace {

using catalog::ColumnChange;
using catalog::StoredKind;
using Change = ColumnChange::Type;

TupleDesc columns_of(Oid relation) {
  Relation open = relation_open(relation, AccessShareLock);
  TupleDesc columns = CreateTupleDescCopyConstr(RelationGetDescr(open));
  relation_close(open, NoLock);
  return columns;
}

// The caller's own table or composite type whose columns the statement may change.
Oid reshaped_relation(Node* statement) {
  if (alters_table(statement,
                   {AT_AddColumn, AT_AlterColumnType, AT_DropColumn, AT_DropExpression})) {
    return own_relation(castNode(AlterTableStmt, statement)->relation);
  }
  const RenameStmt* rename = as_rename(statement, OBJECT_COLUMN);
  if (rename == nullptr) rename = as_rename(statement, OBJECT_ATTRIBUTE);
  return rename != nullptr ? own_relation(rename->relation) : InvalidOid;
}

// A replica gets the log from its publisher, whose seq it does not know.
void log(const StoredKind& kind, ColumnChange change) {
  if (catalog::is_replica()) return;
  change.through_seq = sequence::last_drawn_seq();
  catalog::log_column_change(kind.name, change);
}

// A tag reads a recorded row through JSON keys, which PostgreSQL does not know to be columns, so it
// would go on compiling and give nothing. The name may be a whole string, or a step of a path
// inside one. So it is looked for as a word in the tag's string constants.
void refuse_if_tagged(const StoredKind& kind, const char* column) {
  static pg::Query names(R"(
    SELECT FROM regexp_matches($1, $$'((?:[^']|'')*)'$$, 'g') AS strings (text)
    WHERE replace(text[1], '''''', '''') ~ journal_private.as_word($2))");
  for (const tag::Definition& tag : tag::all_definitions()) {
    const bool reads_rows =
        tag.types.empty()
            ? kind.manages_all
            : std::ranges::any_of(tag.types, [](auto type) { return type.starts_with("row."); });
    if (tag.kind != kind.name || !reads_rows || names.run({tag.value, column}).processed == 0)
      continue;
    Error(Code::bad_definition, "the tag \"%s\" reads the column \"%s\"", pg::clip(tag.name),
          column)
        .about(kind.name)
        .with("column", column)
        .hint("In one transaction: drop the tag, make this change, and define the tag again.")
        .raise();
  }
}

// `new_name` is null for a column that was dropped.
void follow_name(const StoredKind& kind, const char* name, const char* new_name) {
  refuse_if_tagged(kind, name);
  static pg::Query query(R"(
    UPDATE journal_private.kinds SET
      ignored = nullif(array_remove(array_replace(ignored, $2, $3), NULL), '{}'),
      adopted = nullif(array_remove(array_replace(adopted, $2, $3), NULL), '{}'),
      starting_values = starting_values - $2
    WHERE kind = $1 AND ($2 = ANY (ignored || adopted) OR starting_values ? $2))");
  query.run({kind.name, name, new_name}, pg::Sees::latest_for_write);
  log(kind, {.type = new_name != nullptr ? Change::rename : Change::drop,
             .column = name,
             .to = new_name});
}

// Null for a user's type, and for an array of domains.
const char* built_in_type_of(const FormData_pg_attribute& column) {
  int32 modifier = column.atttypmod;
  const Oid type = getBaseTypeAndTypmod(column.atttypid, &modifier);
  if (type >= FirstGenbkiObjectId && get_element_type(type) == InvalidOid) return nullptr;
  if (get_element_type(type) >= FirstGenbkiObjectId) return nullptr;
  return format_type_extended(type, modifier, FORMAT_TYPE_TYPEMOD_GIVEN);
}

// Whether every value of the old type is one of the new, with the same JSON.
bool only_widens(const FormData_pg_attribute& before, const FormData_pg_attribute& after) {
  const Oid from = before.atttypid;
  const Oid to = after.atttypid;
  if (from == to && before.atttypmod == after.atttypmod) return true;
  if (from == VARCHAROID && to == VARCHAROID && before.atttypmod >= 0 &&
      after.atttypmod >= before.atttypmod) {
    return true;
  }
  const auto is_wider_among = [&](std::initializer_list<Oid> types) {
    return std::find(std::ranges::find(types, from), types.end(), to) != types.end();
  };
  return after.atttypmod < 0 && (is_wider_among({INT2OID, INT4OID, INT8OID, NUMERICOID}) ||
                                 is_wider_among({VARCHAROID, TEXTOID, VARCHAROID}));
}

// Whether the statement has a USING clause for the column that is more than a cast of it.
bool computes_anew(Node* statement, const char* column) {
  if (!IsA(statement, AlterTableStmt)) return false;
  const auto commands = pg::items<AlterTableCmd>(castNode(AlterTableStmt, statement)->cmds);
  return std::ranges::any_of(commands, [&](const AlterTableCmd* command) {
    if (command->subtype != AT_AlterColumnType || strcmp(command->name, column) != 0) return false;
    Node* value = castNode(ColumnDef, command->def)->raw_default;
    if (value == nullptr) return false;
    if (IsA(value, TypeCast)) value = castNode(TypeCast, value)->arg;
    if (!IsA(value, ColumnRef)) return true;
    Node* name = static_cast<Node*>(llast(castNode(ColumnRef, value)->fields));
    return !IsA(name, String) || strcmp(strVal(name), column) != 0;
  });
}

void log_retype(const StoredKind& kind, const FormData_pg_attribute& before,
                const FormData_pg_attribute& after) {
  // Its default has another JSON now, which is no change of what on_create relies on.
  static pg::Query forget_default(R"(
    UPDATE journal_private.kinds SET starting_values = starting_values - $2
    WHERE kind = $1 AND manages_all AND starting_values ? $2)");
  forget_default.run({kind.name, NameStr(after.attname)}, pg::Sees::latest_for_write);
  log(kind, {.type = Change::retype,
             .column = NameStr(after.attname),
             .from = built_in_type_of(before),
             .to = built_in_type_of(after),
             .time_zone = pg_get_timezone_name(session_timezone)});
}

// PostgreSQL keeps a constant default in the catalog instead of writing it into the rows.
bool gives_rows_a_value(Oid table, const char* column) {
  static pg::Query query(R"(
    SELECT FROM pg_attribute WHERE attname = $2 AND (atthasmissing OR atthasdef)
      AND attrelid IN (SELECT $1 UNION SELECT relid FROM pg_partition_tree($1)))");
  return query.run({pg::Regclass{table}, column}, pg::Sees::latest).processed > 0;
}

void follow_table(const RunningCommand& command, const StoredKind& stored, WatchedKind& kind) {
  TupleDesc now = columns_of(stored.table);
  kind.has_new_values |= command.rewrites;
  for (int i = 0; i < now->natts; ++i) {
    const FormData_pg_attribute& after = *TupleDescAttr(now, i);
    const char* name = NameStr(after.attname);
    if (after.attisdropped) continue;
    if (after.attgenerated != '\0') {
      // No event holds it, but a tag sees it if it is part of the key.
      const char* old_name =
          i < kind.columns->natts ? NameStr(TupleDescAttr(kind.columns, i)->attname) : name;
      if (strcmp(old_name, name) != 0) refuse_if_tagged(stored, old_name);
      continue;
    }
    if (i >= kind.columns->natts) {
      kind.has_new_values |= command.has_rewritten || gives_rows_a_value(stored.table, name);
      continue;
    }
    const FormData_pg_attribute& before = *TupleDescAttr(kind.columns, i);
    kind.has_new_values |= before.attgenerated != '\0';
    if (strcmp(NameStr(before.attname), name) != 0)
      follow_name(stored, NameStr(before.attname), name);
    if (only_widens(before, after)) {
      // Policies must not judge a deleted row by the value that it had before.
      if ((stored.manages_all || stored.adopted) && computes_anew(command.statement, name))
        log_retype(stored, before, after);
      continue;
    }
    log_retype(stored, before, after);
    kind.is_retyped = true;
  }
}

// Gives `visit` each way from a value of `type` to one of `part`, as the attributes on it.
void each_path(Oid type, Oid part, pg::Vector<std::string_view>& path,
               pg::Callback<void(pg::Texts)> visit) {
  check_stack_depth();
  if (type == part) return visit(path);
  if (!is_built_from(type, part)) return;
  if (getBaseType(type) != type) return each_path(getBaseType(type), part, path, visit);
  if (type_is_array(type)) return each_path(get_element_type(type), part, path, visit);
  // A range is stored as its text, in which nothing is renamed.
  if (!type_is_rowtype(type)) return visit(path);
  TupleDesc attributes = lookup_rowtype_tupdesc_copy(type, -1);
  for (int i = 0; i < attributes->natts; ++i) {
    path.push_back(NameStr(TupleDescAttr(attributes, i)->attname));
    each_path(TupleDescAttr(attributes, i)->atttypid, part, path, visit);
    path.pop_back();
  }
}

// Logs a change of an enum or a composite type for each place where the kind's table has it.
void follow_inner_change(const StoredKind& stored, WatchedKind& kind, Oid type, Change change,
                         const char* from, const char* to) {
  if (get_rel_type_id(stored.table) == type || !uses_type(stored.table, type)) return;
  catalog::lock_tables(stored.events, stored.table, ShareRowExclusiveLock);
  pg::Vector<std::string_view> path;
  each_path(get_rel_type_id(stored.table), type, path, [&](pg::Texts way) {
    log(stored, {.type = change, .column = way[0], .from = from, .to = to, .path = way.subspan(1)});
    if (change != Change::label) return;
    const AttrNumber column = get_attnum(stored.table, pg::c_string(way[0]));
    const bool is_whole_value = getBaseType(get_atttype(stored.table, column)) == type;
    life::follow_renamed_label(stored.name, way[0], is_whole_value, from, to);
  });
  // For the values that are stored as text, and so have not followed.
  kind.has_new_values = true;
}

template <class Visit>
void each_entity(const RunningCommand& command, Visit&& visit) {
  for (const StoredKind& stored : catalog::stored_kinds()) {
    WatchedKind* kind = command.find(stored.events);
    if (kind != nullptr && !kind->is_being_restored && get_rel_relkind(stored.table) != '\0')
      visit(stored, *kind);
  }
}

// The caller's own enum or row type in which the statement may rename something.
Oid type_with_new_names(Node* statement) {
  if (IsA(statement, AlterEnumStmt)) return narrowed_type(statement);
  return IsA(statement, RenameStmt) ? get_rel_type_id(reshaped_relation(statement)) : InvalidOid;
}

// ALTER TYPE ... CASCADE changes the tables that were created OF the type.
bool is_table_of(Oid table, Oid type) {
  return OidIsValid(type) &&
         GetSysCacheOid1(RELOID, Anum_pg_class_reloftype, ObjectIdGetDatum(table)) == type;
}

}  // namespace

void note_columns(RunningCommand& command) {
  const Oid relation = reshaped_relation(command.statement);
  const Oid type = type_with_new_names(command.statement);
  each_entity(command, [&](const StoredKind& stored, WatchedKind& kind) {
    if (stored.table == relation || is_table_of(stored.table, get_rel_type_id(relation))) {
      LockRelationOid(stored.table, AccessExclusiveLock);
      kind.columns = pg::in_context(command.memory, [&] { return columns_of(stored.table); });
    } else if (OidIsValid(type) && uses_type(stored.table, type)) {
      catalog::lock_tables(stored.events, stored.table, ShareRowExclusiveLock);
    }
  });
}

void follow_dropped_columns(const RunningCommand& command) {
  static pg::Query dropped(R"(
    SELECT objid::regclass, address_names[3] FROM pg_event_trigger_dropped_objects()
    WHERE classid = 'pg_class'::regclass AND objsubid > 0)");
  for (const pg::Row& row : dropped.run()) {
    const Oid relation = row.get<pg::Regclass>(0).oid;
    const Oid type = get_rel_type_id(relation);
    const char* name = row.get<const char*>(1);
    each_entity(command, [&](const StoredKind& stored, WatchedKind& kind) {
      if (stored.table == relation) follow_name(stored, name, nullptr);
      if (OidIsValid(type))
        follow_inner_change(stored, kind, type, Change::attribute, name, nullptr);
    });
  }
}

void follow_changed_columns(const RunningCommand& command) {
  Node* statement = command.statement;
  const Oid type = type_with_new_names(statement);
  each_entity(command, [&](const StoredKind& stored, WatchedKind& kind) {
    if (kind.columns != nullptr) follow_table(command, stored, kind);
    if (!OidIsValid(type)) return;
    if (IsA(statement, AlterEnumStmt)) {
      const auto* alter = castNode(AlterEnumStmt, statement);
      follow_inner_change(stored, kind, type, Change::label, alter->oldVal, alter->newVal);
    } else {
      const auto* rename = castNode(RenameStmt, statement);
      follow_inner_change(stored, kind, type, Change::attribute, rename->subname, rename->newname);
    }
  });
}

}  // namespace journal::ddl
