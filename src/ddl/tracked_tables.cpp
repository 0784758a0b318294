#include "ddl/tracked_tables.h"

#include "catalog/key_columns.h"
#include "catalog/replica.h"
#include "common/error.h"
#include "ddl/contents.h"
#include "ddl/locks.h"
#include "ddl/statement.h"
#include "define/kinds.h"
#include "pg/partition.h"
#include "pg/role.h"
#include "pg/transaction.h"
#include "recovery/adopt_all.h"
#include "write/guard.h"
#include "write/plain_writes.h"

extern "C" {
#include <catalog/pg_inherits.h>
}

namespace journal::ddl {
namespace {

using catalog::StoredKind;

// A replica gets its events from the publisher.
bool is_recorded(const StoredKind& stored) {
  return !catalog::is_replica() && !write::is_surgery(stored.table);
}

int partitions_of(Oid table) { return list_length(find_all_inheritors(table, NoLock, nullptr)); }

void record_rows_of(Oid partition, LOCKMODE mode, write::Migrated migrated) {
  LockRelationOid(partition, mode);
  const List* parts = find_all_inheritors(partition, mode, nullptr);
  for (int i = 0; i < list_length(parts); ++i) {
    if (Relation part = try_relation_open(list_nth_oid(parts, i), NoLock)) {
      write::record_migrated_partition(part, migrated);
      relation_close(part, NoLock);
    }
  }
}

// InvalidOid unless the statement attaches one to this table, at any level.
Oid attached_partition(Node* statement, Oid table) {
  if (!alters_table(statement, {AT_AttachPartition})) return InvalidOid;
  const auto* alter = castNode(AlterTableStmt, statement);
  if (pg::root_of(RangeVarGetRelid(alter->relation, NoLock, true)) != table) return InvalidOid;
  const Node* attach = linitial_node(AlterTableCmd, alter->cmds)->def;
  return RangeVarGetRelid(castNode(PartitionCmd, const_cast<Node*>(attach))->name, NoLock, true);
}

bool has_reducers(const StoredKind& stored) {
  return !catalog::load_event_types(stored.name, stored.is_defined).empty();
}

// An on_create leaves the columns that it does not set to their defaults.
bool changes_starting_values(const RunningCommand& command, const StoredKind& stored) {
  return alters_table(command.statement, {AT_ColumnDefault}) &&
         own_relation(castNode(AlterTableStmt, command.statement)->relation) == stored.table &&
         std::ranges::any_of(catalog::load_event_types(stored.name, stored.is_defined),
                             &catalog::EventType::on_create);
}

// A row that has no history yet is left to its first write, or to adopt_all.
void adopt_changed_rows(const StoredKind& stored) {
  const auto adopt = [&] {
    recovery::adopt_table(stored.name, recovery::Adopting::sound_histories);
  };
  const Oid owner = pg::owner_of(stored.table);
  if (has_privs_of_role(GetUserId(), owner)) return adopt();
  // The command is about a type or a schema of another role than the table's.
  pg::stop_deferring_triggers();
  pg::as_role(owner, pg::Sandbox::restricted, adopt);
}

// A table that has been without its key in this transaction. It stays on the list, because a
// rollback to a savepoint can take the key away again.
struct Keyless {
  Oid table;
  // Rows got new values, and perhaps new keys, while the kind could not be read.
  bool has_new_values;
};
pg::Vector<Keyless> keyless;

void on_transaction(XactEvent event, void* /*unused*/) {
  if (keyless.empty()) return;
  if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE) {
    keyless = {};
    return;
  }
  pg::boundary([] {
    pg::as_new_statement([] {
      // Reading a kind raises if its table has no key.
      for (const Keyless& each : keyless) catalog::find_kind(each.table, catalog::Intent::read);
    });
  });
}

bool lacks_key(const StoredKind& stored) {
  const auto exists = [&](const char* name) { return get_attnum(stored.table, name) > 0; };
  return catalog::primary_key_of(stored.table) == nullptr &&
         std::ranges::all_of(catalog::key_column_names(stored.table, stored.key), exists) &&
         pg::attempt([&] { catalog::find_kind(stored.name, catalog::Intent::read); }) != nullptr;
}

}  // namespace

void count_partitions(RunningCommand& command) {
  if (!IsA(command.statement, DropOwnedStmt) && !as_drop(command.statement, OBJECT_SCHEMA)) return;
  for (WatchedKind& kind : command.kinds) {
    if (get_rel_relkind(kind.table) == RELKIND_PARTITIONED_TABLE)
      kind.partitions = partitions_of(kind.table);
  }
}

void record_leaving_rows(const StoredKind& stored, Oid partition) {
  if (is_recorded(stored)) record_rows_of(partition, ShareLock, write::Migrated::out);
}

void untrack_dropped_tables(const RunningCommand& command) {
  for (const StoredKind& stored : catalog::stored_kinds()) {
    const WatchedKind* kind = command.find(stored.events);
    if (kind == nullptr || kind->is_being_restored || !stored.records_direct_writes) continue;
    // The owner of a schema may drop another role's table in it.
    if (OidIsValid(kind->table) && !OidIsValid(stored.table))
      pg::as_extension([&] { define::drop_kind(stored.name, true, true); });
  }
}

bool awaits_key(WatchedKind& kind, const StoredKind& stored) {
  if (!stored.manages_all || !OidIsValid(stored.table)) return false;
  Keyless* known = std::ranges::find(keyless, stored.table, &Keyless::table);
  if (!lacks_key(stored)) {
    if (known == keyless.end() || !known->has_new_values) return false;
    kind.has_new_values = kind.may_have_new_keys = true;
    known->has_new_values = IsSubTransaction();
    return false;
  }
  static bool is_watching = false;
  if (!std::exchange(is_watching, true)) RegisterXactCallback(on_transaction, nullptr);
  if (known == keyless.end()) {
    known =
        pg::in_context(TopTransactionContext, [&] { return &keyless.push_back({stored.table}); });
  }
  known->has_new_values |= kind.has_new_values || kind.is_retyped;
  return true;
}

void record_migrated_rows(const RunningCommand& command, const WatchedKind& kind,
                          const StoredKind& stored) {
  if (!OidIsValid(stored.table) || !is_recorded(stored)) return;
  if (const Oid partition = attached_partition(command.statement, stored.table);
      OidIsValid(partition) && stored.records_direct_writes) {
    record_rows_of(partition, AccessShareLock, write::Migrated::in);
  }
  const bool lost_partitions = kind.partitions > 0 && stored.records_direct_writes &&
                               partitions_of(stored.table) < kind.partitions;
  // A reducer sees a new type also where the rows' bytes stay as they are.
  const bool replays_anew = (kind.is_retyped || kind.needs_replay) && has_reducers(stored);
  if (kind.has_new_values || lost_partitions || replays_anew ||
      changes_starting_values(command, stored)) {
    hold_writers(stored);
    // Adopting the row does not mend a named event whose reducer now fails.
    if (has_reducers(stored)) {
      refuse_if_verify_finds(
          stored, "after this change a named event could not be replayed",
          [](auto problem) { return problem == facts(Code::replay_failed).name; });
    }
    adopt_changed_rows(stored);
  }
}

}  // namespace journal::ddl
