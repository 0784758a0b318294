#include "catalog/private_table.h"

namespace journal::catalog {

using pg::TableWriter;

PrivateTable::Opened::Opened(PrivateTable& table)
    : table_(&table), relation_(table_open(table.oid(), RowExclusiveLock)) {}

TableWriter& PrivateTable::Opened::writer() {
  if (writer_ != nullptr) return *writer_;
  TableWriter::Cache*& cache = table_->cache_;
  opened_at_ = relation_changes();
  if (cache == nullptr || table_->prepared_at_ != opened_at_) {
    if (cache != nullptr) MemoryContextDelete(GetMemoryChunkContext(std::exchange(cache, nullptr)));
    cache = pg::build_under(CacheMemoryContext, "journal writers",
                            [] { return pg::make<TableWriter::Cache>(); });
    table_->prepared_at_ = opened_at_;
  }
  writer_ = pg::in_context(memory_, [&] {
    return TableWriter::open({.relation = relation_, .fires_triggers_at_once = true}, cache);
  });
  return *writer_;
}

// After any change to a relation the writer may list indexes that are gone, so it is not cached.
void PrivateTable::Opened::close() {
  if (writer_ != nullptr) {
    writer_->close(opened_at_ == relation_changes() ? table_->cache_ : nullptr);
  }
  table_close(relation_, NoLock);
}

void PrivateTable::insert(std::span<const pg::Value> row) {
  Opened table(*this);
  TupleTableSlot* slot = table.writer().make_slot();
  std::ranges::transform(row, slot->tts_values, &pg::Value::datum);
  std::ranges::transform(row, slot->tts_isnull, &pg::Value::is_null);
  table.writer().insert({&slot, 1});
  ExecDropSingleTupleTableSlot(slot);
  table.close();
}

}  // namespace journal::catalog
