#include "idempotency/key.h"

#include "common/error.h"
#include "common/limits.h"
#include "idempotency/role_alias.h"
#include "idempotency/sources.h"

namespace journal::idempotency {
namespace {

// The same in both tables.
constexpr int expires_at_column = 2;

AnswerKey make_key(std::string_view scope, std::string_view key) {
  constexpr size_t limit = limits::idempotency_key_bytes;
  if (key.empty() || key.size() > limit) {
    Error(key.empty() ? Code::invalid_data : Code::limit_exceeded,
          "idempotency_key must have 1 to %zu bytes", limit)
        .with("argument", "idempotency_key")
        .hint("Pass a random uuid, or NULL for no key.")
        .raise();
  }
  return {scope, key, pg::Digest().add(role_alias()).add(scope).add(key).finish()};
}

pg::Row row_in(TupleTableSlot* slot) {
  slot_getallattrs(slot);
  return {slot->tts_values, slot->tts_isnull};
}

pg::Row copy_of(TupleTableSlot* slot) {
  const int count = slot->tts_tupleDescriptor->natts;
  const pg::Row row{pg::make_array<Datum>(count).data(), pg::make_array<bool>(count).data()};
  heap_deform_tuple(ExecCopySlotHeapTuple(slot), slot->tts_tupleDescriptor, row.values, row.nulls);
  return row;
}

}  // namespace

AnswerKey AnswerKey::of_history(std::string_view kind, std::string_view entity_id,
                                std::string_view key) {
  return make_key(history_name(kind, entity_id), key);
}

AnswerKey AnswerKey::of_create(std::string_view kind, std::string_view key) {
  return make_key(joined({"create:", kind}), key);
}

AnswerKey AnswerKey::of_command(std::string_view command, std::string_view key) {
  return make_key(joined({"run:", command}), key);
}

pg::Digest AnswerKey::start_request() const { return pg::Digest().add(text); }

std::optional<pg::Row> find_key_row(Oid table_oid, std::span<ScanKeyData> keys, Lookup lookup,
                                    pg::Callback<bool(const pg::Row&)> matches) {
  Relation table = table_open(table_oid, AccessShareLock);
  pg::IndexScan scan(table, primary_key_of(table));
  // The key's lock already orders its users. So SnapshotSelf will do, which takes no predicate
  // locks: those would make serializable writers of neighbouring keys fail each other.
  scan.start(keys, lookup == Lookup::locked ? SnapshotSelf : GetActiveSnapshot());
  std::optional<pg::Row> found;
  while (TupleTableSlot* slot = scan.next()) {
    const pg::Row row = row_in(slot);
    if (row.get<pg::Instant>(expires_at_column).microseconds <= GetCurrentTimestamp()) continue;
    if (!matches(row)) continue;
    const pg::Tuple tuple{table, slot};
    if (lookup == Lookup::locked && !tuple.is_own() && tuple.is_newer_than_transaction()) {
      ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                      errmsg("could not serialize access: the idempotency key was used after this "
                             "transaction's snapshot"),
                      errhint("Retry the transaction.")));
    }
    found = copy_of(slot);
  }
  scan.close();
  table_close(table, NoLock);
  return found;
}

void each_key_row(Oid table_oid, Snapshot snapshot, pg::Callback<void(const pg::Row&)> visit) {
  MemoryContext scratch = pg::make_context("journal answers");
  Relation table = table_open(table_oid, RowExclusiveLock);
  SysScanDesc rows = systable_beginscan(table, InvalidOid, false, snapshot, 0, nullptr);
  while (systable_getnext(rows) != nullptr) {
    CHECK_FOR_INTERRUPTS();
    pg::in_context(scratch, [&] { visit(row_in(rows->slot)); });
    MemoryContextReset(scratch);
  }
  systable_endscan(rows);
  table_close(table, NoLock);
  MemoryContextDelete(scratch);
}

Oid primary_key_of(Relation table) {
  if (!table->rd_indexvalid) list_free(RelationGetIndexList(table));
  return table->rd_pkindex;
}

}  // namespace journal::idempotency
