#include "import/writer.h"

#include "archive/move.h"
#include "common/error.h"
#include "fold/row_codec.h"
#include "idempotency/sources.h"
#include "pg/json.h"
#include "pg/transaction.h"
#include "sequence/sequence.h"
#include "sequence/writers.h"
#include "stats/count.h"
#include "store/archive.h"
#include "store/events.h"
#include "store/provenance.h"
#include "write/drafts.h"
#include "write/stamp.h"

namespace journal::importing {
namespace {

using history::History;
using store::Event;
using store::Field;

// The first column in which the stored event is not that record, or null.
const char* difference(const Record& record, const Event& stored) {
  if (record.id && memcmp(&*record.id, DatumGetUUIDP(stored[Field::id]), UUID_LEN) != 0)
    return "id";
  if (record.type != stored.type()) return "type";
  if (record.recorded_at && *record.recorded_at != stored.recorded_at()) return "recorded_at";
  if (!stored.is_null(Field::erased_at)) return nullptr;
  if (record.erased_at) return "erased_at";
  if (!pg::same_json(record.data, stored.data())) return "data";
  // The stored meta may also hold what was bound.
  const bool same_meta = record.meta == nullptr ||
                         pg::same_json(pg::merged(stored.meta(), record.meta), stored.meta());
  return same_meta ? nullptr : "meta";
}

[[noreturn]] void refuse(Error error, const History& history, int64 version) {
  error.about(history.kind.name, history.id.text).with("version", version).raise();
}

void check_time(TimestampTz time, TimestampTz now, const History& history, store::Head previous) {
  // Times never fall within a history, so one in the future would be passed on to every later
  // write.
  const char* fault = TIMESTAMP_NOT_FINITE(time)    ? "is infinite"
                      : time > now + USECS_PER_DAY  ? "is more than a day in the future"
                      : time < previous.recorded_at ? "is before that of the event before it"
                                                    : nullptr;
  if (fault == nullptr) return;
  refuse(Error(Code::invalid_data, "recorded_at %s", fault)
             .hint("Correct it, or import max(recorded_at) OVER (PARTITION BY kind, entity_id "
                   "ORDER BY position) in its place."),
         history, previous.version + 1);
}

// A replay passes over a member that names no column, so the value of a renamed one would be lost.
void check_columns(const Record& record, const History& history, int64 version) {
  catalog::Kind& kind = history.kind;
  if (!pg::is_object(record.data)) {
    refuse(Error(Code::invalid_data, "the data of a built-in event must be an object"), history,
           version);
  }
  Datum others = JsonbPGetDatum(record.data);
  const std::span<const int> columns = kind.part<fold::RowCodec>().columns();
  const auto is_member = [&](int column) {
    return pg::member(&record.data->root, kind.table.column_name(column)).has_value();
  };
  if (std::ranges::count_if(columns, is_member) == JB_ROOT_COUNT(record.data)) return;
  for (const int column : columns) {
    others = DirectFunctionCall2(jsonb_delete, others,
                                 CStringGetTextDatum(kind.table.column_name(column)));
  }
  JsonbIterator* members = JsonbIteratorInit(&DatumGetJsonbP(others)->root);
  JsonbValue name;
  while (JsonbIteratorNext(&members, &name, true) != WJB_KEY) continue;
  refuse(Error(Code::invalid_data, "the data names \"%s\", which is not a managed column",
               pg::clip(pg::view(name)))
             .with("column", pg::view(name))
             .hint("If the column was renamed or dropped, do the same to this member in a view of "
                   "the source."),
         history, version);
}

// Meta that comes with a command id has been bound and stamped where it was written. The stamp here
// would put the importer in the writer's place.
Jsonb* meta_of(const Record& record, bool is_built_in) {
  const bool is_final = record.command_id && record.meta != nullptr;
  Jsonb* meta = is_final ? record.meta : write::stamped(store::meta_over_current(record.meta));
  if (!is_built_in) write::check_against_meta_schema(meta);
  return meta;
}

// After a trim, a history starts with its whole row, at any version.
bool starts_over(const Record& first, const History& history) {
  const catalog::EventType* type = history.kind.find_type(first.type);
  return history.head.version == 0 && first.version > 1 && first.version < PG_INT64_MAX / 2 &&
         type != nullptr && type->built_in == catalog::BuiltIn::adopted;
}

}  // namespace

int64 SeqBlock::at(int64 rank) {
  if (!first_) {
    sequence::announce_drawing_ahead();
    first_ = sequence::next_seq(size_);
  }
  return *first_ + rank;
}

Writer::Writer(catalog::Kind& kind, SeqBlock& seqs)
    : kind_(kind),
      access_(kind),
      commit_(kind, access_, write::Source::import),
      seqs_(seqs),
      now_(GetCurrentTimestamp()),
      last_id_(makeStringInfo()) {}

size_t Writer::write(std::span<const Record> batch, bool has_more) {
  batch_ = batch;
  drafts_ = pg::make_array<write::Draft>(batch.size());
  changes_ = {};
  late_starts_ = {};
  size_t written = 0;
  const auto write_all = [&] {
    for (std::span<const Record> rest = batch; !rest.empty();) {
      const auto end = std::ranges::find_if(
          rest, [&](const Record& record) { return record.entity_id != rest[0].entity_id; });
      stats::counting_refusals(kind_, [&] { take_history({rest.begin(), end}); });
      rest = {end, rest.end()};
    }
    if (changes_.empty()) return;
    changes_.back().has_more = has_more && &changes_.back().drafts.back() == &drafts_.back();
    culprit_ = nullptr;
    written = commit_.run(changes_, write::Projections::left_to_caller).size();
    check_rows_kept();
    note_late_starts();
    carry_to_next_batch(changes_.back());
  };
  with_position_in_errors(write_all, [&]() -> std::optional<int64> {
    if (culprit_ != nullptr) return culprit_->position;
    if (commit_.culprit() == nullptr) return std::nullopt;
    return batch[commit_.culprit() - drafts_.data()].position;
  });
  return written;
}

// In a tracked table an append records what a trigger makes of the row. An import cannot, because
// the history would then differ from its source.
void Writer::check_rows_kept() {
  for (const write::Change& change : changes_) {
    if (!change.folded_row || !change.history || !change.history->row) continue;
    for (const int column : kind_.part<fold::RowCodec>().columns()) {
      if (change.folded_row->same_as(*change.history->row, kind_, column)) continue;
      culprit_ = &batch_[&change.drafts.back() - drafts_.data()];
      refuse(Error(Code::version_mismatch, "a trigger changed column \"%s\"",
                   kind_.table.column_name(column))
                 .hint("Disable that trigger for the import."),
             *change.history, change.history->head.version);
    }
  }
}

// Without the marks of their trims, load and as_of would answer from what is left of them. The
// marks are kept in the archive, so a subscriber needs that too.
void Writer::note_late_starts() {
  if (late_starts_.empty()) return;
  if (!store::Archive::of(kind_)) archive::refuse_partial_publications(kind_);
  store::Archive::create(kind_);
  CommandCounterIncrement();
  store::Archive::of(kind_)->note_trimmed_before(late_starts_);
  archive::mark_as_archived(kind_);
}

void Writer::carry_to_next_batch(const write::Change& change) {
  write::Change* before = std::exchange(unfinished_, nullptr);
  if (change.unstored_row) {
    unfinished_ = pg::build_under(memory_, "journal unfinished history", [&] {
      auto* copy = pg::make<write::Change>(kind_.key.parse(change.id.text));
      copy->history.emplace(History{kind_, copy->id, change.history->head});
      copy->unstored_row = change.unstored_row->copy(kind_);
      return copy;
    });
  }
  if (before != nullptr) MemoryContextDelete(GetMemoryChunkContext(before));
}

void Writer::take_history(std::span<const Record> records) {
  CHECK_FOR_INTERRUPTS();
  culprit_ = records.data();
  const bool is_unfinished = unfinished_ != nullptr && culprit_ == batch_.data();
  write::Change change =
      is_unfinished ? *unfinished_
                    : write::Change{idempotency::parse_and_note(kind_, records[0].entity_id)};
  History& history = change.history
                         ? *change.history
                         : change.history.emplace(history::lock_history(kind_, change.id, access_));
  if (history.row && history.head.version == 0) {
    refuse(Error(Code::no_history, "the row is older than its history")
               .hint("Import into an empty table: the events build the rows."),
           history, 1);
  }
  const bool starts_late = starts_over(records[0], history);
  if (starts_late) {
    history.head = {.version = records[0].version.value_or(1) - 1, .is_row_deleted = true};
  }
  const int64 first = number(records, history);
  const size_t stored = std::min<size_t>(records.size(), history.version() + 1 - first);
  if (stored > 0) pg::as_new_statement([&] { compare(records.first(stored), first, history); });
  records = records.subspan(stored);
  if (records.empty()) return;
  draft(records, history);
  change.drafts = drafts_.subspan(records.data() - batch_.data(), records.size());
  if (starts_late) {
    const write::Draft& adopted = change.drafts[0];
    late_starts_.push_back({store::directory_id(history.id.text),
                            {.version = first,
                             .seq = adopted.seq,
                             .recorded_at = adopted.recorded_at.value_or(now_)}});
  }
  change.has_effects = false;
  changes_.push_back(change);
}

// Returns the first record's version.
int64 Writer::number(std::span<const Record> records, const History& history) {
  int64 first = last_version_ + 1;
  if (history.id.text != std::string_view(last_id_->data, last_id_->len)) {
    first = std::clamp<int64>(records[0].version.value_or(1), 1, history.version() + 1);
    resetStringInfo(last_id_);
    appendBinaryStringInfo(last_id_, history.id.text.data(),
                           static_cast<int>(history.id.text.size()));
  }
  last_version_ = first - 1;
  for (const Record& record : records) {
    culprit_ = &record;
    const int64 due = ++last_version_;
    const int64 given = record.version.value_or(due);
    if (given == due) continue;
    refuse(Error(given > due ? Code::history_gap : Code::invalid_data,
                 "the source has version %lld where %lld is due", static_cast<long long>(given),
                 static_cast<long long>(due))
               .hint("Versions count 1, 2, 3... in position order. Leave the column out to have "
                     "them counted."),
           history, due);
  }
  return first;
}

void Writer::compare(std::span<const Record> records, int64 version, const History& history) {
  culprit_ = records.data();
  const store::Versions range{version - 1, version - 1 + static_cast<int64>(records.size())};
  store::Events(kind_).history(history.id, range).each([&](const Event& stored) {
    if (stored.version() != version) return false;
    if (const char* column = difference(*culprit_, stored)) {
      refuse(
          Error(Code::conflict, "the source disagrees with the stored version %lld in %s",
                static_cast<long long>(version), column)
              .with("column", column)
              .hint("%s",
                    column == std::string_view("erased_at")
                        ? "Call journal.forget here too."
                        : "Stored events do not change. A source that holds only a history's later "
                          "events must give their versions."),
          history, version);
    }
    ++culprit_;
    ++version;
    return true;
  });
  if (culprit_ == records.data() + records.size()) return;
  refuse(Error(version == 1 ? Code::no_history : Code::history_gap,
               "the stored version %lld is missing", static_cast<long long>(version)),
         history, version);
}

// The cause may have come with an earlier import, and then has a seq of that one's block.
int64 Writer::seq_of(const Cause& cause) {
  int64 seq = seqs_.at(cause.rank);
  catalog::with_kind(cause.kind, catalog::Intent::write, [&](catalog::Kind& kind) {
    const catalog::EntityId id = catalog::EntityId::stored(pg::text_datum(cause.entity_id));
    const int64 version = std::max<int64>(cause.version, 1);
    pg::as_new_statement([&] {
      store::Events(kind).history(id, {version - 1, version}).each([&](const Event& stored) {
        seq = stored.seq();
        return false;
      });
    });
  });
  return seq;
}

// Null if the record has none of its own.
const Event* Writer::provenance_of(const Record& record) {
  if (!record.command_id && !record.correlation_id && !record.erased_at && !record.cause)
    return nullptr;
  auto* event = pg::make<Event>(commit_.common());
  if (record.command_id) {
    event->set(Field::command_id, UUIDPGetDatum(&*record.command_id));
    if (!store::current_provenance().correlation_id)
      event->set(Field::correlation_id, (*event)[Field::command_id]);
  }
  if (record.correlation_id)
    event->set(Field::correlation_id, UUIDPGetDatum(&*record.correlation_id));
  if (record.erased_at) event->set(Field::erased_at, TimestampTzGetDatum(*record.erased_at));
  if (record.cause) event->set(Field::cause_seq, Int64GetDatum(seq_of(*record.cause)));
  return event;
}

void Writer::draft(std::span<const Record> records, const History& history) {
  store::Head previous{history.version(), history.head.seq, history.head.recorded_at};
  for (const Record& record : records) {
    culprit_ = &record;
    write::Draft& draft = drafts_[culprit_ - batch_.data()] = {record.type, record.data};
    const catalog::EventType* type = kind_.find_type(record.type);
    const bool is_built_in = type != nullptr && type->built_in != catalog::BuiltIn::no;
    if (is_built_in) {
      check_columns(record, history, previous.version + 1);
    } else if (type == nullptr || type->is_defined || type->upcast_to == nullptr) {
      // A type that is known only through its upcast is checked in the form that it reads as.
      write::check_draft(kind_, history.id, draft, 0);
    }
    if (record.recorded_at) check_time(*record.recorded_at, now_, history, previous);
    draft.seq = seqs_.at(record.rank);
    // The numbers were drawn before this history was locked. A writer who drew later may have got
    // to it first, and seq order would then differ from version order.
    if (draft.seq <= previous.seq) {
      refuse(Error(Code::conflict, "the history was written while the import ran")
                 .hint("Run the import again."),
             history, previous.version + 1);
    }
    draft.meta = meta_of(record, is_built_in);
    draft.common = provenance_of(record);
    draft.id = record.id ? &*record.id : nullptr;
    const TimestampTz time = record.recorded_at.value_or(std::max(now_, previous.recorded_at));
    draft.recorded_at = time;
    previous = {previous.version + 1, draft.seq, time};
  }
}

}  // namespace journal::importing
