#include "ddl/locks.h"

#include "ddl/statement.h"
#include "pg/partition.h"

namespace journal::ddl {

void lock_kinds_for(Node* statement) {
  // The events table follows these changes of its entity table, under a lock as strong.
  const bool events_follow =
      alters_table(statement, {AT_ChangeOwner, AT_EnableRowSecurity, AT_DisableRowSecurity,
                               AT_ForceRowSecurity, AT_NoForceRowSecurity});
  for (const TableLock& lock : table_locks(statement)) {
    if (!DoLockModesConflict(lock.mode, RowExclusiveLock)) continue;
    const Oid root = pg::root_of(lock.table);
    for (const catalog::StoredKind& kind : catalog::stored_kinds()) {
      if (root == kind.events || (root == kind.table && events_follow)) {
        catalog::lock_tables(kind.events, kind.table, lock.mode);
      } else if (root == kind.table) {
        LockRelationOid(root, lock.mode);
      }
    }
  }
}

void hold_writers(const catalog::StoredKind& kind) {
  catalog::lock_tables(kind.events, kind.table, ShareLock);
}

}  // namespace journal::ddl
