#include "store/archive.h"

#include "catalog/definition.h"
#include "catalog/definition_rows.h"
#include "common/error.h"
#include "common/settings.h"
#include "pg/query.h"
#include "store/events.h"

namespace journal::store {
namespace {

using block::Record;
using Table = catalog::PrivateTable::Opened;

// The parts of the events table's lock tag that name these locks.
constexpr uint16 archive_lock = 0;
constexpr uint16 trim_lock = 1;

void require_done(TM_Result result) {
  if (result != TM_Ok) elog(ERROR, "a row of the journal's archive was changed concurrently");
}

pg::Value bytea_of(block::Bytes bytes) { return {BYTEAOID, pg::text_datum(bytes)}; }

void store_row(Table& table, std::initializer_list<pg::Value> row,
               std::optional<ItemPointerData> replaced = std::nullopt) {
  TupleTableSlot* slot = table.writer().make_slot();
  std::ranges::transform(row, slot->tts_values, &pg::Value::datum);
  std::ranges::transform(row, slot->tts_isnull, &pg::Value::is_null);
  if (replaced) {
    require_done(table.writer().update(*replaced, slot));
  } else {
    table.writer().insert({&slot, 1});
  }
  ExecDropSingleTupleTableSlot(slot);
}

// Runs `step` until it has used up the changes. It returns how many it took.
template <class Change, class Step>
void in_steps(std::span<const Change> changes, Step&& step) {
  MemoryContext scratch = pg::make_context("journal archive change");
  while (!changes.empty()) {
    changes = changes.subspan(pg::in_context(scratch, [&] { return step(changes); }));
    MemoryContextReset(scratch);
  }
  MemoryContextDelete(scratch);
  CommandCounterIncrement();
}

void read_back(ArchiveSource source, std::span<const Record> records) {
  BlockRows rows(source);
  block::Block* block = rows.seek(records.back().seq) ? rows.unpack() : nullptr;
  bool is_same = block != nullptr && block->numbers().size() == records.size();
  for (size_t i = 0; is_same && i < records.size(); ++i)
    is_same = block->record(i).is_same(records[i]);
  if (!is_same) {
    block::Origin{source.kind, records[0].seq, records.back().seq}.fail(
        "It does not read back as it was written, so it was not kept.");
  }
  rows.close();
}

// Middling events end a block at half its events, which keeps it out of the TOAST table. Reading it
// from there would take three times as many pages.
size_t count_for_block(std::span<const Record> records) {
  constexpr size_t inline_bytes = 5000;
  size_t count = 0;
  for (size_t bytes = 0; count < std::min(records.size(), block::max_events); ++count) {
    if (bytes >= (count < block::max_events / 2 ? block::full_bytes : inline_bytes)) break;
    bytes += records[count].payload_bytes();
  }
  return count;
}

void write_blocks(Table& table, ArchiveSource source, std::span<const Record> records) {
  MemoryContext scratch = pg::make_context("journal new block");
  while (!records.empty()) {
    CHECK_FOR_INTERRUPTS();
    const size_t count = count_for_block(records);
    const std::span<const Record> part = records.first(count);
    const auto [oldest, newest] = std::ranges::minmax_element(part, {}, &Record::recorded_at);
    store_row(table, {source.number, static_cast<int32>(count), part[0].seq, part.back().seq,
                      pg::Instant{oldest->recorded_at}, pg::Instant{newest->recorded_at},
                      pg::in_context(scratch, [&] { return bytea_of(block::pack(part)); })});
    pg::in_context(scratch, [&] { read_back(source, part); });
    MemoryContextReset(scratch);
    records = records.subspan(count);
  }
  MemoryContextDelete(scratch);
}

// Rewrites the block where the first change belongs. Past the last block that is the last one, if
// it has room, so that archiving a few events at a time leaves no trail of small blocks.
size_t change_block(Table& table, ArchiveSource source, std::span<const BlockChange> changes) {
  BlockRows rows(source);
  bool has_block = rows.seek(changes[0].seq);
  if (has_block) {
    changes = {changes.begin(),
               std::ranges::upper_bound(changes, rows.origin().last_seq, {}, &BlockChange::seq)};
  } else {
    rows.start(PG_INT64_MIN, PG_INT64_MAX);
    has_block = rows.next(BackwardScanDirection) != nullptr &&
                std::cmp_less(rows.event_count(), block::max_events) &&
                block::fault_of(rows.content()) == nullptr;
  }
  block::Block* old = has_block ? rows.unpack() : nullptr;
  if (has_block) require_done(table.writer().remove(rows.location_to_change()));
  rows.close();

  const std::span<const block::Numbers> kept =
      has_block ? old->numbers() : std::span<block::Numbers>{};
  pg::Vector<Record> records;
  size_t next = 0;
  for (const BlockChange& change : changes) {
    for (; has_block && next < kept.size() && kept[next].seq <= change.seq; ++next) {
      if (kept[next].seq < change.seq) records.push_back(old->record(next));
    }
    if (change.record != nullptr) records.push_back(*change.record);
  }
  for (; has_block && next < kept.size(); ++next) records.push_back(old->record(next));
  write_blocks(table, source, records);
  return changes.size();
}

size_t change_page(Table& table, DirectoryRows& rows, ArchiveSource source,
                   std::span<const block::Change> changes) {
  const auto key = [&](size_t i) { return block::key_of(changes[i].id, changes[i].entry.version); };
  std::optional<ItemPointerData> location;
  block::Page old{block::highest_key};
  if (rows.seek(key(0))) {
    location = rows.location_to_change();
    old = rows.page();
    rows.offer_free_space();
  }
  size_t count = 1;
  while (count < changes.size() && key(count) <= old.key) ++count;
  const pg::Vector<block::Page> pages =
      block::change_page(old, {source.kind}, changes.first(count));
  for (const block::Page& page : pages) {
    store_row(table, {source.number, bytea_of(page.key), bytea_of(page.content)},
              &page == &pages.back() ? location : std::nullopt);
  }
  if (pages.empty() && location) require_done(table.writer().remove(*location));
  return count;
}

}  // namespace

Record record_of(const Event& event) {
  const auto optional = [&](Field field) {
    return event.is_null(field) ? std::nullopt : std::optional(DatumGetInt64(event[field]));
  };
  const auto uuid = [&](Field field) { return *DatumGetUUIDP(event[field]); };
  const auto copy = [&](Field field) {
    return PointerGetDatum(PG_DETOAST_DATUM_COPY(event[field]));
  };
  return {{event.seq(), event.version(), event.recorded_at(), optional(Field::cause_seq),
           optional(Field::erased_at)},
          {uuid(Field::id), uuid(Field::command_id), uuid(Field::correlation_id)},
          {copy(Field::entity_id), copy(Field::type), copy(Field::data), copy(Field::meta)}};
}

block::Entry entry_of(const Event& event) {
  const Head head = Head::of(event);
  return {head.version, head.seq, block::State::stored, head.recorded_at, head.is_row_deleted};
}

void hold_off_trims(const catalog::Kind& kind) {
  LockDatabaseObject(RelationRelationId, kind.events.oid, trim_lock, ShareLock);
}

void lock_for_trim(const catalog::Kind& kind) {
  LockDatabaseObject(RelationRelationId, kind.events.oid, trim_lock, ExclusiveLock);
}

// Without the lock, a batch could commit between this look and the statement's scan, which would
// then pass over the events that the batch has moved.
void refuse_partial_surgery(const catalog::StoredKind& kind) {
  static pg::Query find(R"(
    SELECT FROM journal_private.archives JOIN journal_private.archive_blocks ON archive = number
    WHERE kind = $1 LIMIT 1)");
  if (archived_events_skipped) return;
  LockDatabaseObject(RelationRelationId, kind.events, archive_lock, ExclusiveLock);
  if (find.run({kind.name}, pg::Sees::latest).empty()) return;
  Error(Code::direct_write, "this statement cannot reach the archived events of kind \"%s\"",
        pg::c_string(kind.name))
      .about(kind.name)
      .hint(
          "Use journal.forget or journal.purge, which do. To change live events alone, also set "
          "journal.skip_archived_events.")
      .raise();
}

// A reader that went by a stale "no archive" would miss events, and no lock keeps this cache fresh,
// because archiving stops neither readers nor writers. So an archive is created by one transaction
// and filled by later ones. The first sends its invalidation before the second begins, also in a
// standby's replay. A snapshot that sees any event archived is therefore younger than that message,
// and reading the queue after taking the snapshot finds it. With an empty queue that costs one
// test.
std::optional<Archive> Archive::of(const catalog::Kind& kind) {
  static catalog::Cached<std::span<pg::Row>> cached;
  AcceptInvalidationMessages();
  const std::span<pg::Row> archives = cached.get([] {
    return catalog::definition_rows({"archives", {"kind", "number"}});
  });
  const auto name = [](const pg::Row& row) { return row.get<std::string_view>(0); };
  const auto found = std::ranges::lower_bound(archives, kind.name, {}, name);
  if (found == archives.end() || name(*found) != kind.name) return std::nullopt;
  return Archive(kind, found->get<int32>(1));
}

void Archive::create(const catalog::Kind& kind) {
  static pg::Query insert(R"(
    INSERT INTO journal_private.archives
    SELECT $1, coalesce(max(number), 0) + 1 FROM journal_private.archives ON CONFLICT DO NOTHING)");
  if (of(kind)) return;
  catalog::lock_definitions("archives");
  insert.run({kind.name}, pg::Sees::latest_for_write);
}

int64 Archive::event_count() const {
  static pg::Query count(
      "SELECT coalesce(sum(events), 0) FROM journal_private.archive_blocks WHERE archive = $1");
  return count.run({number_}, pg::Sees::caller)[0].get<int64>(0);
}

// It takes the events to be as dense throughout as they are in the newest blocks.
int64 Archive::estimated_count() const {
  constexpr int sampled_blocks = 16;
  BlockRows rows(under(GetActiveSnapshot()));
  rows.start(PG_INT64_MIN, PG_INT64_MAX);
  const int64 first = rows.next() != nullptr ? rows.origin().first_seq : 0;
  rows.start(PG_INT64_MIN, PG_INT64_MAX);
  int64 events = 0;
  int64 last = 0;
  int64 sample_start = 0;
  for (int i = 0; i < sampled_blocks && rows.next(BackwardScanDirection) != nullptr; ++i) {
    events += rows.event_count();
    last = std::max(last, rows.origin().last_seq);
    sample_start = rows.origin().first_seq;
  }
  rows.close();
  const auto span_from = [&](int64 seq) { return static_cast<double>(last - seq) + 1; };
  return static_cast<int64>(static_cast<double>(events) *
                            (span_from(first) / span_from(sample_start)));
}

int64 Archive::end_of_blocks(int64 seq, int count) const {
  BlockRows rows(under(GetActiveSnapshot()));
  rows.start(seq + 1, PG_INT64_MAX);
  while (count > 0 && rows.next() != nullptr) --count;
  const int64 end = count == 0 ? rows.origin().last_seq : PG_INT64_MAX;
  rows.close();
  return end;
}

Archive::Trimmed Archive::trimmed() const {
  static pg::Query read(
      "SELECT highest_seq, newest_at, done_through FROM journal_private.trims WHERE archive = $1");
  const pg::Rows rows = read.run({number_}, pg::Sees::caller);
  if (rows.empty()) return {};
  return {rows[0].get<int64>(0), rows[0].get<pg::Instant>(1).microseconds, rows[0].get<int64>(2)};
}

void Archive::note(Trimmed trimmed) const {
  static pg::Query write(R"(
    INSERT INTO journal_private.trims AS t VALUES ($1, $2, $3, $4)
    ON CONFLICT (archive) DO UPDATE SET highest_seq = $2, newest_at = $3, done_through = $4
    WHERE t <> excluded)");
  write.run({number_, trimmed.highest_seq, pg::Instant{trimmed.newest_at}, trimmed.done_through});
}

void Archive::lock() const {
  LockDatabaseObject(RelationRelationId, kind_->events.oid, archive_lock, ExclusiveLock);
}

template <class Body>
void Archive::locked(Body&& body) const {
  lock();
  CommandCounterIncrement();
  PushCopiedSnapshot(GetLatestSnapshot());
  body(under(GetActiveSnapshot()));
  PopActiveSnapshot();
}

void Archive::change_blocks(std::span<const BlockChange> changes) const {
  locked([&](ArchiveSource source) {
    Table table(blocks_table);
    // A step may add to the block that the one before it wrote. Nobody else changes blocks now.
    source.snapshot = SnapshotSelf;
    in_steps(changes, [&](auto rest) {
      CommandCounterIncrement();
      return change_block(table, source, rest);
    });
    table.close();
  });
}

void Archive::change_directory(std::span<block::Change> changes) const {
  std::ranges::sort(changes, [](const block::Change& left, const block::Change& right) {
    const int order = left.id.compare(right.id);
    return order != 0 ? order < 0 : left.entry.version < right.entry.version;
  });
  locked([&](ArchiveSource source) {
    Table table(directory_table);
    // Each step is past the pages of those before it, so none needs to see what another wrote.
    DirectoryRows rows(source);
    in_steps<block::Change>(changes,
                            [&](auto rest) { return change_page(table, rows, source, rest); });
    rows.close();
    table.close();
  });
}

void Archive::rewrite(const Event& event) const {
  const auto entry_under = [&](ArchiveSource source) {
    DirectoryScan scan(source, event.entity_id(), {event.version() - 1, event.version()});
    const block::Entry* entry = scan.next();
    scan.close();
    return entry != nullptr ? std::optional(entry->state) : std::nullopt;
  };
  const block::State seen = entry_under(under(GetActiveSnapshot())).value_or(block::State::stored);
  bool is_there = false;
  locked([&](ArchiveSource source) { is_there = entry_under(source) == seen; });
  if (!is_there) {
    ereport(ERROR,
            (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
             errmsg("could not serialize access: event " INT64_FORMAT " has just been trimmed",
                    event.seq()),
             errhint("Retry the transaction.")));
  }
  const Record record = record_of(event);
  change_blocks(std::array{BlockChange{record.seq, &record}});
}

void Archive::note_trimmed_before(std::span<block::Change> adopted) const {
  locked([&](ArchiveSource) {
    Trimmed all = trimmed();
    for (block::Change& change : adopted) {
      --change.entry.version;
      change.entry.state = block::State::trimmed;
      all.newest_at = std::max(all.newest_at, change.entry.recorded_at);
    }
    note(all);
  });
  change_directory(adopted);
}

int64 Archive::clear() const {
  static pg::Query clear("SELECT journal_private.clear_archive($1)");
  int64 count = 0;
  locked([&](ArchiveSource) {
    count = event_count();
    clear.run({kind_->name}, pg::Sees::latest_for_write);
  });
  return count;
}

int64 Archive::remove_history(std::string_view id) const {
  if (!outer_entry(under(SnapshotSelf), id, ForwardScanDirection)) return 0;
  const block::Bytes spelled = directory_id(id);
  pg::Vector<block::Change> entries;
  pg::Vector<BlockChange> events;
  locked([&](ArchiveSource source) {
    DirectoryScan scan(source, id);
    while (const block::Entry* entry = scan.next()) {
      entries.push_back({spelled, *entry, true});
      if (entry->state != block::State::trimmed) events.push_back({entry->seq, nullptr});
    }
    scan.close();
  });
  std::ranges::sort(events, {}, &BlockChange::seq);
  change_blocks(events);
  change_directory(entries);
  return std::ssize(events);
}

}  // namespace journal::store
