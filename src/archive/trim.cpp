#include "archive/trim.h"

#include "fold/replay.h"
#include "fold/row_codec.h"
#include "life/records.h"
#include "pg/query.h"
#include "pg/transaction.h"
#include "seal/amendment.h"
#include "sequence/horizon.h"
#include "store/archive.h"
#include "store/archive_scan.h"
#include "store/events.h"
#include "store/trimmed_heads.h"
#include "tag/index.h"
#include "tag/reindex.h"

namespace journal::archive {
namespace {

using block::State;
using catalog::Kind;
using store::Archive;
using store::ArchiveScan;
using store::Event;
using store::Field;

// Somebody still needs the events after that seq.
struct Need {
  int64 after;
  const char* by;
};

// A reader that is defined after this look finds its events trimmed, and gets TRIMMED.
Need earliest_need(const Kind& kind) {
  static pg::Query query(R"(
    SELECT greatest(checkpoint, passed), format('subscription "%s"', name)
    FROM journal_private.partitions WHERE kinds IS NULL OR $1 = ANY (kinds)
    UNION ALL
    SELECT after_seq, format('projection "%s"', name)
    FROM journal_private.projections JOIN journal_private.projection_cursors USING (name)
    WHERE follows AND $1 = ANY (kinds)
    UNION ALL
    SELECT min(seq) - 1, format('a job of effect "%s"', name)
    FROM journal_private.effects JOIN journal_private.jobs ON effect = number
    WHERE kind = $1 GROUP BY name
    UNION ALL
    SELECT $2, 'an open transaction'
    ORDER BY 1, 2 LIMIT 1)");
  const pg::Row row = query.run({kind.name, sequence::horizon()}, pg::Sees::caller)[0];
  return {row.get<int64>(0), row.get<const char*>(1)};
}

bool has_old_event_after(Kind& kind, int64 seq, TimestampTz before) {
  bool found = false;
  store::Events(kind)
      .range(seq, PG_INT64_MAX)
      .only(bit_of(Field::recorded_at))
      .each([&](const Event& event) { return !(found = event.recorded_at() < before); });
  return found;
}

// The events of one window of blocks that are old enough, and what becomes of each.
class Batch {
 public:
  Batch(Kind& kind, Archive archive) : kind_(kind), archive_(archive) {}

  // Returns the lowest seq that it passes over, or else one past the range.
  int64 plan(store::Range seqs, TimestampTz before) {
    int64 first_left = seqs.through + 1;
    pg::Vector<block::Change> old;
    ArchiveScan* scan = ArchiveScan::open(kind_, GetActiveSnapshot());
    scan->select_range(seqs, ForwardScanDirection);
    for (Event event{}; scan->next() != nullptr;) {
      scan->fill(event, all_but_payloads);
      if (event.recorded_at() < before) {
        old.push_back({pg::c_string(event.entity_id()), store::entry_of(event)});
      } else {
        first_left = std::min(first_left, event.seq());
      }
    }
    scan->close();
    std::ranges::sort(
        old, {}, [](const block::Change& each) { return std::pair(each.id, each.entry.version); });
    for (std::span<const block::Change> rest = old; !rest.empty();) {
      const size_t count =
          std::ranges::upper_bound(rest, rest[0].id, {}, &block::Change::id) - rest.begin();
      for (const block::Change& left : plan_history(rest.first(count))) {
        first_left = std::min(first_left, left.entry.seq);
      }
      rest = rest.subspan(count);
    }
    return first_left;
  }

  // Returns how many events are gone.
  int64 apply(seal::Amendment& amendment, Archive::Trimmed& trimmed) {
    std::ranges::sort(steps_, {}, &Step::seq);
    pg::Vector<store::BlockChange> changes;
    pg::Vector<int64> gone;
    ArchiveScan* scan = ArchiveScan::open(kind_, GetActiveSnapshot());
    for (const Step& step : steps_) {
      Event event = read(*scan, step.seq);
      trimmed.highest_seq = std::max(trimmed.highest_seq, step.seq);
      trimmed.newest_at = std::max(trimmed.newest_at, event.recorded_at());
      if (step.row == nullptr) {
        if (step.is_head) store::keep_trimmed_head(event, policy_inputs_);
        amendment.before_removal(event);
        changes.push_back({gone.push_back(step.seq), nullptr});
        continue;
      }
      const Event stored = event;
      event.set(Field::type, pg::text_datum(name_of(catalog::BuiltIn::adopted)));
      event.set(Field::data, JsonbPGetDatum(step.row));
      amendment.before_rewrite(stored, event);
      changes.push_back({step.seq, pg::make<block::Record>(store::record_of(event))});
    }
    scan->close();
    archive_.change_blocks(changes);
    archive_.change_directory(entries_);
    tag::remove_tags_of_events(kind_, gone);
    pg::as_new_statement([&] { tag_replacements(); });
    return std::ssize(gone);
  }

  bool is_empty() const { return steps_.empty(); }

 private:
  static constexpr store::Fields all_but_payloads = bit_of(Field::seq) | bit_of(Field::entity_id) |
                                                    bit_of(Field::version) | bit_of(Field::type) |
                                                    bit_of(Field::recorded_at);

  struct Step {
    int64 seq;
    // The data of the row.adopted that takes the event's place. Null if it just goes.
    Jsonb* row;
    // It is a stream's newest event, and policies read more of it than the directory has.
    bool is_head = false;
  };

  Event read(ArchiveScan& scan, int64 seq) const {
    if (scan.find(seq) == nullptr)
      block::Origin{kind_.name.data(), seq, seq}.fail("It is missing.");
    Event event{};
    scan.fill(event, store::all_fields);
    return event;
  }

  // Null for a stream, and for an entity that was deleted by then.
  Jsonb* row_at(std::string_view id, int64 version) const {
    if (!kind_.is_entity) return nullptr;
    MemoryContext result = CurrentMemoryContext;
    MemoryContext scratch = pg::make_context("journal trim replay");
    Jsonb* row = nullptr;
    pg::in_context(scratch, [&] {
      const fold::State state =
          fold::replay(kind_, kind_.key.parse_stored(pg::text_datum(id)), {version}).state;
      if (!state.exists) return;
      fold::as_owner(kind_, [&](fold::Owner& owner) {
        row = kind_.part<fold::RowCodec>().encode(owner, state.row);
      });
      row = pg::in_context(result, [&] { return DatumGetJsonbPCopy(JsonbPGetDatum(row)); });
    });
    MemoryContextDelete(scratch);
    return row;
  }

  // A history loses only its beginning. Returns those of its old events that follow one that stays.
  std::span<const block::Change> plan_history(std::span<const block::Change> old) {
    const std::string_view id = old[0].id;
    pg::Vector<block::Entry> taken;
    std::optional<block::Entry> newest;
    store::DirectoryScan entries(archive_.under(GetActiveSnapshot()), id,
                                 {.through = old.back().entry.version});
    while (const block::Entry* entry = entries.next()) {
      const bool is_old = !old.empty() && old[0].entry.version == entry->version;
      if (entry->state == State::stored && !is_old) break;
      if (entry->state == State::stored) newest = old[0].entry;
      if (is_old) old = old.subspan(1);
      taken.push_back(*entry);
    }
    entries.close();
    if (!newest) return old;

    const block::Bytes spelled = store::directory_id(id);
    for (taken.pop_back(); const block::Entry& entry : taken) {
      entries_.push_back({spelled, entry, true});
      if (entry.state != State::trimmed) steps_.push_back({entry.seq, nullptr});
    }
    Jsonb* row = row_at(id, newest->version);
    // A record at this very version stays, since policies judge a deleted id's version by it.
    const auto history = catalog::EntityId::stored(pg::text_datum(id));
    life::remove_records_before(kind_, history, newest->version);
    newest->state = row != nullptr ? State::replaced : State::trimmed;
    entries_.push_back({spelled, *newest});
    steps_.push_back({newest->seq, row, !policy_inputs_.empty() && is_head(history, *newest)});
    return old;
  }

  bool is_head(const catalog::EntityId& id, const block::Entry& entry) const {
    const auto ignore = [](const store::Head&, const pg::Tuple&) {};
    return store::Events(kind_).head(id, 0, GetActiveSnapshot(), ignore).version == entry.version;
  }

  void tag_replacements() const {
    if (kind_.part<tag::Tagger>().empty()) return;
    ArchiveScan* scan = ArchiveScan::open(kind_, GetActiveSnapshot());
    for (const Step& step : steps_) {
      if (step.row != nullptr) tag::reindex_event(kind_, read(*scan, step.seq));
    }
    scan->close();
  }

  Kind& kind_;
  Archive archive_;
  pg::Vector<store::PolicyInput> policy_inputs_ = store::inputs_to_keep(kind_);
  pg::Vector<Step> steps_;
  pg::Vector<block::Change> entries_;
};

int64 first_live_seq(Kind& kind) {
  int64 seq = PG_INT64_MAX;
  store::Events(kind).take_live({}, [&](const Event& event, store::Events::Remove) {
    seq = event.seq();
    return false;
  });
  return seq;
}

}  // namespace

void Trim::stop_short_of_needs(const Kind& kind) {
  const Need need = earliest_need(kind);
  if (need.after >= move.through) return;
  move.through = need.after;
  strlcpy(needed_by.data(), need.by, needed_by.size());
}

bool Trim::run_batch(Kind& kind) {
  if (kind.is_entity) kind.require_table();
  if (!has_moved_all) {
    stop_short_of_needs(kind);
    has_moved_all = !move.run_batch(kind);
    return true;
  }

  // In the order in which an erasure takes them.
  seal::Amendment amendment(kind);
  store::lock_for_trim(kind);
  const Archive archive = *Archive::of(kind);
  archive.lock();
  bool goes_on = false;
  pg::as_new_statement([&] {
    constexpr int window_blocks = 64;
    stop_short_of_needs(kind);
    Archive::Trimmed trimmed = archive.trimmed();
    after = std::max(after, trimmed.done_through);
    const int64 through = std::min(move.through, archive.end_of_blocks(after, window_blocks));
    Batch batch(kind, archive);
    const int64 first_left = batch.plan({after, through}, move.before);
    const int64 count = batch.apply(amendment, trimmed);
    removed += count;
    if (!batch.is_empty()) {
      amendment.finish(
          {"trim", kind.name, {}, {{"before", pg::Instant{move.before}}, {"events", count}}});
    }
    if (after == trimmed.done_through) {
      trimmed.done_through = std::max(after, std::min(first_left, first_live_seq(kind)) - 1);
    }
    archive.note(trimmed);
    after = through;
    goes_on = through < move.through &&
              (!move.gives_up || trimmed.done_through == through || !batch.is_empty());
    if (!goes_on && !move.gives_up) is_stopped = has_old_event_after(kind, through, move.before);
  });
  return goes_on;
}

}  // namespace journal::archive
