// A gate locks something that has no row to lock, such as a history that does not exist yet.
//
// It is a row of an unlogged table with a unique index, inserted and deleted at once. Until its
// transaction ends, PostgreSQL cannot know whether the row will count, so the index makes every
// other inserter of that key wait. Afterwards the row is dead either way: nobody ever meets a
// duplicate, and only vacuum has anything to clean up. An advisory lock would do the same, but
// takes a place in the lock table, which an import of a million histories would fill.
//
// Two names with the same hash share a gate. That can make one wait needlessly, and nothing worse.
#include "history/gate.h"

#include "catalog/private_table.h"
#include "pg/index_scan.h"
#include "pg/text.h"

namespace journal::history {
namespace {

catalog::PrivateTable gate_table("gates");

pg::IndexScan scan_gate(Relation gates, Datum hash, Snapshot snapshot) {
  list_free(RelationGetIndexList(gates));
  ScanKeyData key;
  ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT8EQ, hash);
  return pg::IndexScan(gates, gates->rd_pkindex).start({&key, 1}, snapshot);
}

// Notes a few bits of the hash, and says whether this transaction has noted the same before.
bool may_have_asked_before(Datum hash) {
  static std::array<bool, 512> asked;
  static FullTransactionId asked_in = InvalidFullTransactionId;
  const FullTransactionId now = GetTopFullTransactionId();
  if (!FullTransactionIdEquals(std::exchange(asked_in, now), now)) asked.fill(false);
  return std::exchange(asked[DatumGetUInt64(hash) % asked.size()], true);
}

// Each further insert of a held key would have to pass all the earlier ones in the index.
bool is_held(Relation gates, Datum hash) {
  if (!may_have_asked_before(hash)) return false;

  pg::IndexScan scan = scan_gate(gates, hash, SnapshotAny);
  TupleTableSlot* row = scan.next();
  while (row != nullptr && !pg::Tuple{gates, row}.is_own()) row = scan.next();
  scan.close();
  return row != nullptr;
}

}  // namespace

void hold_gate(Oid scope, std::string_view name) {
  catalog::PrivateTable::Opened table(gate_table);
  const Datum hash = UInt64GetDatum(pg::hash(name, scope));
  if (!is_held(table.relation(), hash)) {
    TupleTableSlot* slot = table.writer().make_slot();
    slot->tts_values[0] = hash;
    slot->tts_isnull[0] = false;
    // No snapshot reads this table. Fixed command ids need one combo id for any number of gates.
    table.writer().expect_dead_rows();
    table.writer().insert({&slot, 1}, 0, FirstCommandId);
    if (table.writer().remove(slot->tts_tid, LockWaitBlock, FirstCommandId + 1) != TM_Ok) {
      elog(ERROR, "could not release a gate's row");
    }
    ExecDropSingleTupleTableSlot(slot);
  }
  table.close();
}

// A dirty snapshot shows a row whose inserter is still open, and says who that is.
TransactionId gate_holder(Oid scope, std::string_view name) {
  Relation gates = table_open(gate_table.oid(), AccessShareLock);
  SnapshotData dirty{};
  InitDirtySnapshot(dirty);
  pg::IndexScan scan = scan_gate(gates, UInt64GetDatum(pg::hash(name, scope)), &dirty);
  const TransactionId holder = scan.next() != nullptr ? dirty.xmin : InvalidTransactionId;
  scan.close();
  table_close(gates, AccessShareLock);
  return holder;
}

}  // namespace journal::history
