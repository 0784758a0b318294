#include "idempotency/key.h"

#include "common/error.h"
#include "common/limits.h"
#include "idempotency/role_alias.h"
#include "idempotency/sources.h"
#include "pg/utf8.h"

extern "C" {
#include <storage/procarray.h>
}

namespace journal::idempotency {
namespace {

// The same in both tables.
constexpr int expires_at_column = 2;

AnswerKey make_key(std::string_view scope, std::string_view utf8_scope, std::string_view key) {
  constexpr size_t limit = limits::idempotency_key_bytes;
  if (key.empty() || key.size() > limit) {
    Error(key.empty() ? Code::invalid_data : Code::limit_exceeded,
          "idempotency_key must have 1 to %zu bytes", limit)
        .with("argument", "idempotency_key")
        .hint("Pass a random uuid, or NULL for no key.")
        .raise();
  }
  const std::array parts = {role_alias(), scope, key};
  const std::array utf8_parts = {pg::in_utf8(parts[0]), utf8_scope, pg::in_utf8(key)};
  const auto digest_of = [](const auto& all) {
    return pg::Digest().add(all[0]).add(all[1]).add(all[2]).finish();
  };
  return {scope, key, digest_of(utf8_parts),
          utf8_parts == parts ? std::nullopt : std::optional(digest_of(parts))};
}

AnswerKey make_key(std::string_view scope, std::string_view key) {
  return make_key(scope, pg::in_utf8(scope), key);
}

pg::Row row_in(TupleTableSlot* slot, int columns) {
  slot_getsomeattrs(slot, columns);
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
  const std::string_view name = history_name(kind, entity_id);
  // The name begins with the length of the kind's, which a conversion can change.
  const std::string_view utf8_kind = pg::in_utf8(kind);
  if (utf8_kind == kind) return make_key(name, key);
  return make_key(name, history_name(utf8_kind, pg::in_utf8(entity_id)), key);
}

AnswerKey AnswerKey::of_create(std::string_view kind, std::string_view key) {
  return make_key(joined({"create:", kind}), key);
}

AnswerKey AnswerKey::of_command(std::string_view command, std::string_view key) {
  return make_key(joined({"run:", command}), key);
}

pg::Digest AnswerKey::start_request() const { return pg::Digest().add(text); }

KeyScan::KeyScan(Oid table, RegProcedure equals, Datum value) : table_(table) {
  ScanKeyInit(&key_, 1, BTEqualStrategyNumber, equals, value);
}

template <class Visit>
void KeyScan::each(Snapshot snapshot, Visit&& visit) {
  Relation table = table_open(table_, AccessShareLock);
  // The index is asked for each time, because REINDEX CONCURRENTLY gives it another oid.
  if (!table->rd_indexvalid) list_free(RelationGetIndexList(table));
  pg::IndexScan scan(table, table->rd_pkindex);
  scan.start({&key_, 1}, snapshot);
  while (TupleTableSlot* slot = scan.next()) visit(pg::Tuple{table, slot});
  scan.close();
  table_close(table, NoLock);
}

KeyScan::Traces KeyScan::traces() {
  Traces traces{};
  each(SnapshotAny, [&](const pg::Tuple& tuple) {
    const TransactionId writer =
        HeapTupleHeaderGetXmin(ExecFetchSlotHeapTuple(tuple.slot, false, nullptr)->t_data);
    traces.has_rows = true;
    if (!tuple.is_own() && TransactionIdIsInProgress(writer)) traces.open_writer = writer;
  });
  return traces;
}

// This needs an MVCC snapshot. With SnapshotSelf, an index scan can miss both versions of a row
// that an erasure updates meanwhile, and the retry would be written.
std::optional<pg::Row> KeyScan::find(Lookup lookup, pg::Callback<bool(const pg::Row&)> matches) {
  const bool is_locked = lookup == Lookup::locked;
  if (is_locked) CommandCounterIncrement();
  std::optional<pg::Row> found;
  each(is_locked ? GetLatestSnapshot() : GetActiveSnapshot(), [&](const pg::Tuple& tuple) {
    const pg::Row row = row_in(tuple.slot, tuple.slot->tts_tupleDescriptor->natts);
    if (row.get<pg::Instant>(expires_at_column).microseconds <= GetCurrentTimestamp()) return;
    if (!matches(row)) return;
    if (is_locked && tuple.is_newer_than_transaction()) {
      ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                      errmsg("could not serialize access: the idempotency key was used after this "
                             "transaction's snapshot"),
                      errhint("Retry the transaction.")));
    }
    found = copy_of(tuple.slot);
  });
  return found;
}

void refuse_damaged_key() {
  ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED), errmsg("a stored idempotency key is damaged"),
                  errhint("A superuser can delete its row from journal_private.write_keys or "
                          "journal_private.answers, which frees the key.")));
}

void each_key_row(Oid table_oid, int columns, Snapshot snapshot,
                  pg::Callback<void(const pg::Row&)> visit) {
  MemoryContext scratch = pg::make_context("journal answers");
  Relation table = table_open(table_oid, RowExclusiveLock);
  SysScanDesc rows = systable_beginscan(table, InvalidOid, false, snapshot, 0, nullptr);
  while (systable_getnext(rows) != nullptr) {
    CHECK_FOR_INTERRUPTS();
    pg::in_context(scratch, [&] { visit(row_in(rows->slot, columns)); });
    MemoryContextReset(scratch);
  }
  systable_endscan(rows);
  table_close(table, NoLock);
  MemoryContextDelete(scratch);
}

}  // namespace journal::idempotency
