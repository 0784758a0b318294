#include "write/guard.h"

#include "audit/log.h"
#include "background/origin.h"
#include "background/unfinished.h"
#include "catalog/cache.h"
#include "common/error.h"
#include "common/settings.h"
#include "fold/program.h"
#include "pg/partition.h"
#include "store/archive.h"
#include "store/statement.h"
#include "write/truncation.h"

extern "C" {
#include <parser/parse_relation.h>
}

namespace journal::write {
namespace {

using catalog::Kind;

// A partition may order its columns differently.
NullableDatum value_of(const Kind& kind, int column, Relation table, TupleTableSlot* row) {
  const char* name = kind.table.column_name(column);
  const int number =
      RelationGetRelid(table) == kind.table.oid ? column + 1 : attnameAttNum(table, name, false);
  NullableDatum result;
  result.value = slot_getattr(row, number, &result.isnull);
  return result;
}

std::optional<std::string_view> id_of(const Kind& kind, const TriggerData& trigger) {
  if (!TRIGGER_FIRED_FOR_ROW(trigger.tg_event)) return std::nullopt;
  const auto row = pg::make_array<Datum>(kind.table.columns->natts);
  for (int i = 0; i < std::ssize(row); ++i) {
    if (kind.key.contains(i))
      row[i] = value_of(kind, i, trigger.tg_relation, trigger.tg_trigslot).value;
  }
  return kind.key.id_of(row.data()).text;
}

const char* changed_managed_column(Kind& kind, const TriggerData& trigger) {
  const std::span<const bool> managed = kind.part<fold::Program>().managed;
  for (int i = 0; i < static_cast<int>(managed.size()); ++i) {
    if (!managed[i]) continue;
    const NullableDatum before = value_of(kind, i, trigger.tg_relation, trigger.tg_trigslot);
    const NullableDatum after = value_of(kind, i, trigger.tg_relation, trigger.tg_newslot);
    const Form_pg_attribute column = TupleDescAttr(kind.table.columns, i);
    if (!history::same_bytes(before, after, column)) return NameStr(column->attname);
  }
  return nullptr;
}

const char* verb(TriggerEvent event) {
  if (TRIGGER_FIRED_BY_INSERT(event)) return "INSERT into";
  if (TRIGGER_FIRED_BY_UPDATE(event)) return "UPDATE of";
  return TRIGGER_FIRED_BY_DELETE(event) ? "DELETE from" : "TRUNCATE of";
}

void refuse_for_kind(Kind& kind, Oid table, const TriggerData& trigger) {
  const char* what = psprintf("%s \"%s\"", verb(trigger.tg_event), get_rel_name(table));
  const char* column = nullptr;
  if (table == kind.table.oid && TRIGGER_FIRED_BY_UPDATE(trigger.tg_event)) {
    column = changed_managed_column(kind, trigger);
    if (column == nullptr) return;
    what = psprintf("%s column \"%s\"", what, column);
  }
  Error error(Code::direct_write, "%s goes around the journal", what);
  if (column != nullptr) error.with("column", column);
  // A cascade can reach a row that the session's role may not see.
  const bool may_name_row = table == kind.table.oid && !kind.table.row_security &&
                            pg_class_aclcheck(table, GetOuterUserId(), ACL_SELECT) == ACLCHECK_OK;
  error.about(kind.name, may_name_row ? id_of(kind, trigger) : std::nullopt).raise();
}

// The kind is not loaded, because surgery must work on one whose definitions are broken.
void record_surgery(Oid table, const TriggerData& trigger) {
  std::optional<std::string_view> name;
  const bool finds_rows =
      TRIGGER_FIRED_BY_UPDATE(trigger.tg_event) || TRIGGER_FIRED_BY_DELETE(trigger.tg_event);
  const bool is_parent = table == catalog::private_relation("events");
  for (const catalog::StoredKind& kind : catalog::stored_kinds()) {
    if (kind.table == table || kind.events == table) name = pg::c_string(kind.name);
    if (finds_rows && (kind.events == table || is_parent)) store::refuse_partial_surgery(kind);
  }
  audit::record_surgery(name, table, trigger.tg_event);
}

// A restore with several jobs may create a partitioned table's guard before it loads a partition.
bool is_restoring(Oid table) {
  return get_rel_relispartition(table) && background::has_dump_settings() &&
         !background::is_activated() && has_privs_of_role(GetUserId(), pg::owner_of(table));
}

}  // namespace

// A cascade or a SECURITY DEFINER function runs as the owner, so the session's role must be one
// too.
bool is_surgery(Oid table) {
  if (!direct_writes_allowed) return false;
  const Oid owner = pg::owner_of(table);
  return has_privs_of_role(GetUserId(), owner) && has_privs_of_role(GetOuterUserId(), owner);
}

bool is_exempt(Oid table, bool is_insert) {
  return is_surgery(pg::root_of(table)) || (is_insert && is_restoring(table));
}

void guard(const TriggerData& trigger) {
  if (TRIGGER_FIRED_BY_TRUNCATE(trigger.tg_event) && TRIGGER_FIRED_AFTER(trigger.tg_event))
    return after_truncate(pg::root_of(RelationGetRelid(trigger.tg_relation)));
  const bool is_recorder = trigger.tg_trigger->tgqual != nullptr;
  if (is_recorder) record_plain_writes();
  if (is_recorder && !direct_writes_allowed) return;
  if (store::OwnWrites* own = store::own_writes.innermost(); own && own->caused(trigger)) return;
  const Oid table = pg::root_of(RelationGetRelid(trigger.tg_relation));
  if (is_surgery(table)) return record_surgery(table, trigger);
  if (is_recorder ||
      is_exempt(RelationGetRelid(trigger.tg_relation), TRIGGER_FIRED_BY_INSERT(trigger.tg_event)))
    return;
  if (Kind* found = catalog::find_kind(table, catalog::Intent::read)) {
    if (found->records_direct_writes && table == found->table.oid &&
        TRIGGER_FIRED_BY_TRUNCATE(trigger.tg_event)) {
      return before_truncate(*found, trigger.tg_relation);
    }
    catalog::with_kind(*found, [&](Kind& kind) { refuse_for_kind(kind, table, trigger); });
  } else if (table == catalog::private_relation("events")) {
    Error(Code::direct_write, "%s stored events goes around the journal", verb(trigger.tg_event))
        .raise();
  }
}

}  // namespace journal::write
