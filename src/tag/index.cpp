#include "tag/index.h"

#include "pg/query.h"
#include "pg/transaction.h"

namespace journal::tag {
namespace {

catalog::PrivateTable tagged_events("tagged_events");
enum Column : uint8_t { seq_column, tag_column, kind_column };

Datum column_of(TupleTableSlot* row, Column column) {
  bool is_null = false;
  return slot_getattr(row, column + 1, &is_null);
}

Oid primary_key_of(Relation table) {
  list_free(RelationGetIndexList(table));
  return table->rd_pkindex;
}

}  // namespace

TagScan::TagScan(Snapshot snapshot, ScanDirection direction)
    : table_(table_open(tagged_events.oid(), AccessShareLock)),
      scan_(table_, primary_key_of(table_)),
      snapshot_(snapshot),
      direction_(direction) {}

void TagScan::start(Datum tag, int64 lowest, int64 highest) {
  std::array<ScanKeyData, 3> keys;
  ScanKeyInit(keys.data(), 1, BTEqualStrategyNumber, F_TEXTEQ, tag);
  ScanKeyInit(&keys[1], 2, BTGreaterEqualStrategyNumber, F_INT8GE, Int64GetDatum(lowest));
  ScanKeyInit(&keys[2], 2, BTLessEqualStrategyNumber, F_INT8LE, Int64GetDatum(highest));
  scan_.start(keys, snapshot_);
}

std::optional<Entry> TagScan::next() {
  TupleTableSlot* row = scan_.next(direction_);
  if (row == nullptr) return std::nullopt;
  return Entry{DatumGetInt64(column_of(row, seq_column)), pg::view(column_of(row, kind_column))};
}

void TagScan::close() {
  scan_.close();
  table_close(table_, NoLock);
}

IndexWriter::IndexWriter(const catalog::Kind& kind) : kind_(kind), table_(tagged_events) {}

void IndexWriter::add(int64 seq, Tags tags) {
  for (const Tag& tag : tags) {
    if (pending_count_ == pending_.size()) flush();
    TupleTableSlot* row = pg::in_context(memory_, [&] { return table_.writer().make_slot(); });
    const Datum text = pg::text_datum(tag.text);
    row->tts_values[seq_column] = Int64GetDatum(seq);
    row->tts_values[tag_column] = text;
    row->tts_values[kind_column] = kind_.name_datum;
    std::fill_n(row->tts_isnull, row->tts_nvalid, false);
    ExecMaterializeSlot(row);
    pfree(DatumGetPointer(text));
    pending_[pending_count_++] = row;
  }
}

void IndexWriter::replace(int64 seq, Tags tags) {
  if (!by_seq_) {
    pg::in_context(memory_, [&] {
      by_seq_.emplace(table_.relation(), catalog::private_relation("tagged_events_by_seq"));
    });
  }
  ScanKeyData key;
  ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(seq));
  by_seq_->start({&key, 1});
  const auto is_stored = pg::make_array<bool>(tags.size());
  while (TupleTableSlot* row = by_seq_->next()) {
    const std::string_view text = pg::view(column_of(row, tag_column));
    const auto wanted = std::ranges::lower_bound(tags, text, {}, &Tag::text);
    if (wanted != tags.end() && wanted->text == text) {
      is_stored[wanted - tags.begin()] = true;
    } else {
      // It does not matter whether another transaction has removed the row first.
      table_.writer().remove(row->tts_tid);
    }
  }
  for (size_t i = 0; i < tags.size(); ++i) {
    if (!is_stored[i]) add(seq, tags.subspan(i, 1));
  }
  pfree(is_stored.data());
}

void IndexWriter::remove_unless(pg::Callback<bool(int64)> keeps) {
  pg::IndexScan scan(table_.relation(), catalog::private_relation("tagged_events_by_seq"));
  scan.start({});
  while (TupleTableSlot* row = scan.next()) {
    if (pg::view(column_of(row, kind_column)) != kind_.name) continue;
    if (!keeps(DatumGetInt64(column_of(row, seq_column)))) table_.writer().remove(row->tts_tid);
  }
  scan.close();
}

void IndexWriter::flush() {
  const auto rows = std::span(pending_).first(std::exchange(pending_count_, 0));
  if (rows.empty()) return;
  table_.writer().insert(rows);
  std::ranges::for_each(rows, ExecDropSingleTupleTableSlot);
}

void IndexWriter::close() {
  flush();
  if (by_seq_) by_seq_->close();
  table_.close();
}

void each_tagged_event(std::string_view tag, pg::Callback<void(const Entry&)> visit) {
  definitions_of(tag);
  TagScan scan(GetActiveSnapshot(), ForwardScanDirection);
  scan.start(pg::text_datum(tag), PG_INT64_MIN, PG_INT64_MAX);
  while (const std::optional<Entry> entry = scan.next()) visit(*entry);
  scan.close();
}

void remove_tags_of_events(catalog::Kind& kind, std::span<const int64> seqs) {
  if (!has_tags(kind.name)) return;
  pg::with_latest_snapshot([&] {
    IndexWriter writer(kind);
    for (const int64 seq : seqs) writer.replace(seq, {});
    writer.close();
  });
}

void remove_tags_of_kind(std::string_view kind) {
  for (const Definition& definition : all_definitions()) {
    if (definition.kind == kind) remove_tags_named(definition.name, kind);
  }
}

void remove_tags_named(std::string_view name, std::string_view kind) {
  static pg::Query remove(R"(
    DELETE FROM journal_private.tagged_events
    WHERE tag >= $1 || ':' AND tag < $1 || ';' AND kind = $2)");
  remove.run({name, kind}, pg::Sees::latest_for_write);
}

}  // namespace journal::tag
