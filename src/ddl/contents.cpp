#include "ddl/contents.h"

#include "common/error.h"
#include "ddl/locks.h"
#include "ddl/statement.h"
#include "ddl/tracked_tables.h"
#include "pg/partition.h"
#include "pg/role.h"
#include "pg/transaction.h"
#include "recovery/verify_all.h"
#include "write/guard.h"

extern "C" {
#include <catalog/pg_inherits.h>
}

namespace journal::ddl {
namespace {

using catalog::Kind;
using catalog::StoredKind;

// Through the access method, so that no policy hides a row and none of the owner's code runs.
bool has_rows(Oid table, LOCKMODE mode) {
  bool found = false;
  LockRelationOid(table, mode);
  const List* parts = find_all_inheritors(table, mode, nullptr);
  for (int i = 0; !found && i < list_length(parts); ++i) {
    Relation part = try_relation_open(list_nth_oid(parts, i), AccessShareLock);
    if (part == nullptr) continue;
    if (part->rd_rel->relkind == RELKIND_RELATION) {
      pg::with_latest_snapshot([&] {
        TableScanDesc scan = table_beginscan(part, GetActiveSnapshot(), 0, nullptr);
        TupleTableSlot* slot = table_slot_create(part, nullptr);
        found = table_scan_getnextslot(scan, ForwardScanDirection, slot);
        ExecDropSingleTupleTableSlot(slot);
        table_endscan(scan);
      });
    }
    relation_close(part, NoLock);
  }
  return found;
}

void refuse_if_filled(const RunningCommand& command, Oid root, Oid partition, const char* verb) {
  for (const StoredKind& stored : catalog::stored_kinds()) {
    if (stored.table != root || write::is_surgery(root)) continue;
    if (command.is_restoring(stored.events)) continue;
    hold_writers(stored);
    // No guard keeps rows out of a table that is yet to be attached.
    const bool is_guarded = pg::root_of(partition) == root;
    if (stored.records_direct_writes) {
      if (is_guarded) record_leaving_rows(stored, partition);
      continue;
    }
    if (!has_rows(partition, is_guarded ? AccessShareLock : AccessExclusiveLock)) continue;
    Error(Code::direct_write, "%s \"%s\", which has rows, goes around the journal", verb,
          get_rel_name(partition))
        .about(stored.name)
        .hint(
            "Create and delete rows with events. To move rows between partitions, the table's "
            "owner can SET journal.allow_direct_writes = on.")
        .raise();
  }
}

void check_alter(const RunningCommand& running, AlterTableStmt* alter) {
  for (const AlterTableCmd* command : pg::items<AlterTableCmd>(alter->cmds)) {
    const bool attaches = command->subtype == AT_AttachPartition;
    if (!attaches && command->subtype != AT_DetachPartition) continue;
    const Oid parent = own_relation(alter->relation);
    if (!OidIsValid(parent)) continue;
    RangeVar* name = castNode(PartitionCmd, command->def)->name;
    const Oid partition = attaches ? own_relation(name) : RangeVarGetRelid(name, NoLock, true);
    const Oid root = pg::root_of(parent);
    if (OidIsValid(partition) && (attaches || pg::root_of(partition) == root)) {
      refuse_if_filled(running, root, partition, attaches ? "attaching" : "detaching");
    }
  }
}

void check_drop(const RunningCommand& running, DropStmt* drop) {
  pg::Vector<Oid> tables;
  for (List* name : pg::items<List>(drop->objects)) {
    const Oid table = own_relation(makeRangeVarFromNameList(name));
    if (OidIsValid(table)) tables.push_back(table);
  }
  for (const Oid table : tables) {
    const Oid root = pg::root_of(table);
    if (std::ranges::count(tables, root) == 0) refuse_if_filled(running, root, table, "dropping");
  }
}

using IsBreakage = pg::Callback<bool(std::string_view)>;

struct Breakage final : recovery::Findings {
  explicit Breakage(IsBreakage filter) : counts(filter) {}
  void add(const recovery::Finding& finding) override {
    if (problem != nullptr || !counts(finding.problem)) return;
    problem = finding.problem;
    entity_id = pg::in_context(memory, [&] { return pg::c_string(finding.entity_id); });
  }

  IsBreakage counts;
  MemoryContext memory = CurrentMemoryContext;
  const char* problem = nullptr;
  const char* entity_id = nullptr;
};

}  // namespace

void refuse_moving_rows(const RunningCommand& command) {
  Node* statement = command.statement;
  if (IsA(statement, AlterTableStmt)) {
    check_alter(command, castNode(AlterTableStmt, statement));
  } else if (DropStmt* drop = as_drop(statement, OBJECT_TABLE)) {
    check_drop(command, drop);
  }
}

bool is_built_from(Oid type, Oid part) {
  check_stack_depth();
  if (!OidIsValid(type) || type == part) return type == part;
  const Oid base = GetSysCacheOid1(TYPEOID, Anum_pg_type_typbasetype, ObjectIdGetDatum(type));
  for (const Oid inner :
       {base, get_element_type(type), get_range_subtype(type), get_multirange_range(type)}) {
    if (is_built_from(inner, part)) return true;
  }
  if (get_typtype(type) != TYPTYPE_COMPOSITE) return false;
  TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
  for (int i = 0; i < fields->natts; ++i) {
    if (is_built_from(TupleDescAttr(fields, i)->atttypid, part)) return true;
  }
  return false;
}

bool uses_type(Oid table, Oid type) { return is_built_from(get_rel_type_id(table), type); }

void refuse_changed_replay(const StoredKind& stored) {
  refuse_if_verify_finds(stored, "after this change a row would not be what its events give",
                         [](std::string_view problem) {
                           // No migration makes a hole, a row with no history or an event that
                           // misfits its schema.
                           return std::ranges::none_of(
                               std::array{Code::history_gap, Code::no_history, Code::invalid_data},
                               [&](Code code) { return problem == facts(code).name; });
                         });
}

void refuse_if_verify_finds(const StoredKind& stored, const char* message, IsBreakage counts) {
  if (!OidIsValid(stored.table) || write::is_surgery(stored.table)) return;
  hold_writers(stored);

  catalog::with_kind(stored.name, catalog::Intent::read, [&](Kind& kind) {
    Breakage breakage(counts);
    background::with_progress("migration", kind.name, [&](background::Progress& progress) {
      pg::as_role(kind.owner, pg::Sandbox::all_rows, [&] {
        pg::with_latest_snapshot(
            [&] { recovery::find_problems(kind, history::Access(kind), progress, breakage); });
      });
    });
    if (breakage.problem == nullptr) return;

    Error error(Code::bad_definition, "%s: %s", message, breakage.problem);
    // The type may be another role's than the table.
    if (has_privs_of_role(GetUserId(), kind.owner)) {
      error.about(kind.name, breakage.entity_id);
    } else {
      error.about(kind.name);
    }
    error.with("problem", breakage.problem)
        .hint(
            "First make journal.verify_all clean, and let the reducers give the new values. Or, as "
            "the table's owner, SET LOCAL journal.allow_direct_writes = on and check with "
            "journal.verify_all before COMMIT.")
        .raise();
  });
}

}  // namespace journal::ddl
