#include "import/writer.h"

#include "pg/json.h"
#include "pg/transaction.h"
#include "pg/uuid.h"
#include "store/events.h"
#include "store/scan.h"
#include "store/sequence.h"
#include "write/agreement.h"
#include "write/decide.h"
#include "write/drafts.h"

namespace journal::importing {
namespace {

using pg::Code;
using store::Event;
using store::Field;
using store::History;

// The first column in which the stored event is not that record, or null.
const char* difference(const Record& record, const Event& stored) {
  if (record.id && memcmp(&*record.id, DatumGetUUIDP(stored[Field::id]), UUID_LEN) != 0)
    return "id";
  if (record.type != stored.type()) return "type";
  if (record.recorded_at && *record.recorded_at != stored.recorded_at()) return "recorded_at";
  if (!stored.is_null(Field::erased_at)) return nullptr;
  if (!pg::same_json(record.data, stored.data())) return "data";
  // The stored meta may also hold what was bound.
  const bool same_meta = record.meta == nullptr ||
                         pg::same_json(pg::merged(stored.meta(), record.meta), stored.meta());
  return same_meta ? nullptr : "meta";
}

[[noreturn]] void refuse(pg::Error error, const History& history, int64 version) {
  error.about(history.kind.name, history.id.text).with("version", version).raise();
}

void check_time(TimestampTz time, TimestampTz now, const History& history, store::Head previous) {
  // Every later write would carry a time that lies ahead.
  const char* fault = TIMESTAMP_NOT_FINITE(time)    ? "is infinite"
                      : time > now + USECS_PER_DAY  ? "is more than a day in the future"
                      : time < previous.recorded_at ? "is before that of the event before it"
                                                    : nullptr;
  if (fault == nullptr) return;
  refuse(pg::Error(Code::invalid_data, "recorded_at %s", fault)
             .hint("Correct it, or import max(recorded_at) OVER (PARTITION BY kind, entity_id "
                   "ORDER BY position) in its place."),
         history, previous.version + 1);
}

}  // namespace

int64 SeqBlock::at(int64 rank) {
  if (!first_) first_ = store::next_seq(size_);
  return *first_ + rank;
}

Writer::Writer(catalog::Kind& kind, SeqBlock& seqs)
    : kind_(kind),
      access_(kind),
      seqs_(seqs),
      now_(GetCurrentTimestamp()),
      blank_(write::traced_event(kind, now_)),
      last_id_(makeStringInfo()) {}

size_t Writer::write(std::span<const Record> batch) {
  events_ = pg::make_array<Event>(batch.size());
  event_count_ = 0;
  blamed_ = batch;
  blamed_index_ = 0;
  blaming(
      [&] {
        while (!batch.empty()) {
          const auto end = std::ranges::find_if(
              batch, [&](const Record& record) { return record.entity_id != batch[0].entity_id; });
          write_history({batch.begin(), end});
          batch = {end, batch.end()};
        }
      },
      [&] { return blamed_[std::min(blamed_index_, blamed_.size() - 1)].position; });
  pg::as_new_statement([&] { store::insert_events(kind_, events_.first(event_count_), access_); });
  return event_count_;
}

void Writer::write_history(std::span<const Record> records) {
  CHECK_FOR_INTERRUPTS();
  blamed_ = records;
  blamed_index_ = 0;
  History history =
      store::lock_history(kind_, catalog::read_id(kind_, records[0].entity_id), access_);
  const int64 first = number(records, history);
  const size_t stored = std::min<size_t>(records.size(), history.version() + 1 - first);
  pg::as_new_statement([&] {
    if (stored > 0) compare(records.first(stored), first, history);
    if (stored < records.size()) add(records.subspan(stored), history);
  });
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
  for (blamed_index_ = 0; blamed_index_ < records.size(); ++blamed_index_) {
    const int64 due = ++last_version_;
    const int64 given = records[blamed_index_].version.value_or(due);
    if (given == due) continue;
    refuse(pg::Error(given > due ? Code::history_gap : Code::invalid_data,
                     "the source has version %lld where %lld is due", static_cast<long long>(given),
                     static_cast<long long>(due))
               .hint("Versions count 1, 2, 3... in position order. Leave the column out to have "
                     "them counted."),
           history, due);
  }
  return first;
}

void Writer::compare(std::span<const Record> records, int64 version, const History& history) {
  blamed_index_ = 0;
  const store::Versions range{version - 1, version - 1 + static_cast<int64>(records.size())};
  store::each_event(store::scan_history(kind_, history.id, range), [&](const Event& stored) {
    if (stored.version() != version) return false;
    if (const char* column = difference(records[blamed_index_], stored)) {
      refuse(pg::Error(Code::conflict, "the source disagrees with the stored version %lld in %s",
                       static_cast<long long>(version), column)
                 .with("column", column)
                 .hint("Stored events do not change. A source that holds only a history's later "
                       "events must give their versions."),
             history, version);
    }
    ++blamed_index_;
    ++version;
    return true;
  });
  if (blamed_index_ == records.size()) return;
  refuse(version == 1 ? pg::Error(Code::no_history, "the row is older than its history")
                            .hint("Import into an empty table: the events build the rows.")
                      : pg::Error(Code::history_gap, "the stored version %lld is missing",
                                  static_cast<long long>(version)),
         history, version);
}

Event Writer::event_of(const Record& record, const History& history, store::Head previous) {
  const catalog::EventType* type =
      write::check_draft(kind_, history.id, {record.type, record.data}, 0);
  if (record.recorded_at) check_time(*record.recorded_at, now_, history, previous);
  const int64 seq = seqs_.at(record.rank);
  // Another import, which drew its block later, got to this history first.
  if (seq <= previous.seq) {
    refuse(pg::Error(Code::conflict, "the history was written while the import ran")
               .hint("Run the import again."),
           history, previous.version + 1);
  }

  Event event = blank_;
  event.set(Field::seq, Int64GetDatum(seq));
  event.set(Field::id,
            UUIDPGetDatum(record.id ? &*record.id : pg::make<pg_uuid_t>(pg::new_uuid(now_))));
  event.set(Field::entity_id, history.id.text_datum);
  event.set(Field::version, Int64GetDatum(previous.version + 1));
  event.set(Field::type, type != nullptr ? type->name_datum : pg::text_datum(record.type));
  event.set(Field::data, JsonbPGetDatum(record.data));
  event.set(Field::meta, JsonbPGetDatum(write::checked_meta(record.meta)));
  event.set(Field::recorded_at,
            TimestampTzGetDatum(record.recorded_at.value_or(std::max(now_, previous.recorded_at))));
  return event;
}

void Writer::add(std::span<const Record> records, History& history) {
  blamed_ = records;
  blamed_index_ = 0;
  if (kind_.is_entity) write::check_row_agrees(history);

  const std::span<Event> events = events_.subspan(event_count_, records.size());
  event_count_ += records.size();
  store::Head previous{history.version(), history.head.seq, history.head.recorded_at};
  for (Event& event : events) {
    event = event_of(records[blamed_index_], history, previous);
    previous = {event.version(), event.seq(), event.recorded_at()};
    ++blamed_index_;
  }
  if (!kind_.is_entity && !kind_.has_upcasts) return;
  write::change_row(history, write::decide_without_rules(history, events, access_, blamed_index_),
                    access_);
}

}  // namespace journal::importing
