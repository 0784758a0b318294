#include "ddl/restore_turns.h"

#include "background/unfinished.h"
#include "catalog/cache.h"
#include "ddl/statement.h"
#include "pg/compat.h"

extern "C" {
#include <catalog/pg_inherits.h>
#include <catalog/pg_policy.h>
}

namespace journal::ddl {
namespace {

bool takes_turn(Node* statement) {
  switch (nodeTag(statement)) {
    case T_AlterPolicyStmt:
    case T_CreatePolicyStmt:
    case T_GrantStmt: return true;
    // The guards make up for statements that ran before another job had loaded the kinds.
    case T_CreateTrigStmt:
      return std::string_view(castNode(CreateTrigStmt, statement)->trigname) == "journal_guard";
    default:
      return as_drop(statement, OBJECT_POLICY) != nullptr ||
             alters_table(statement, {AT_ChangeOwner, AT_EnableRowSecurity, AT_DisableRowSecurity,
                                      AT_ForceRowSecurity, AT_NoForceRowSecurity});
  }
}

// Waits for one lock only. If another is not free, all are given back and that one is waited for.
void lock_all_at_once(std::span<TableLock> locks) {
  const auto is_granted = [](const TableLock& lock) {
    return ConditionalLockRelationOid(lock.table, lock.mode);
  };
  while (!locks.empty()) {
    LockRelationOid(locks[0].table, locks[0].mode);
    const auto busy = std::find_if_not(locks.begin() + 1, locks.end(), is_granted);
    if (busy == locks.end()) return;
    for (const TableLock& held : std::span(locks.begin(), busy)) {
      UnlockRelationOid(held.table, held.mode);
    }
    std::swap(locks[0], *busy);
  }
}

}  // namespace

void wait_for_turn(Node* statement) {
  if (!background::has_dump_settings() || !takes_turn(statement)) return;
  // No policy has this oid, so nothing else takes the lock.
  LockDatabaseObject(PolicyRelationId, InvalidOid, 0, ExclusiveLock);
}

void lock_restored_kinds(const RunningCommand& command) {
  if (!command.has_dump_settings || !takes_turn(command.statement)) return;
  pg::Vector<TableLock> locks;
  for (const TableLock& named : table_locks(command.statement)) {
    for (const WatchedKind& kind : command.kinds) {
      if (!kind.is_being_restored || (named.table != kind.events && named.table != kind.table))
        continue;
      if (OidIsValid(kind.table)) locks.push_back({kind.table, AccessExclusiveLock});
      locks.push_back({kind.events, AccessExclusiveLock});
      if (!IsA(command.statement, CreateTrigStmt)) continue;
      const List* tree = find_all_inheritors(named.table, NoLock, nullptr);
      for (int i = 1; i < list_length(tree); ++i) {
        locks.push_back({list_nth_oid(tree, i), named.mode});
      }
    }
  }
  lock_all_at_once(locks);
}

// A GRANT holds no table, so it may wait for one.
bool may_protect(Node* statement, const WatchedKind& kind) {
  return takes_turn(statement) &&
         (IsA(statement, GrantStmt) || pg::holds_lock(kind.events, AccessExclusiveLock));
}

Oid events_with_new_statistics_target(const RunningCommand& command) {
  if (!command.has_dump_settings || !alters_table(command.statement, {AT_SetStatistics}))
    return InvalidOid;
  const Oid table = own_relation(castNode(AlterTableStmt, command.statement)->relation);
  const List* tables = find_inheritance_children(catalog::private_relation("events"), NoLock);
  return list_member_oid(tables, table) ? table : InvalidOid;
}

}  // namespace journal::ddl
