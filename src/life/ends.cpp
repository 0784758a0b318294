#include "life/ends.h"

#include "fold/replay.h"
#include "life/last_row.h"
#include "life/memo.h"
#include "pg/digest.h"
#include "pg/json.h"
#include "store/events.h"

namespace journal::life {
namespace {

using catalog::BuiltIn;
using catalog::EntityId;
using catalog::Kind;
using store::bit_of;
using store::Event;
using store::Field;

// Null for a type that is not defined, of which nothing is known.
const fold::Reducer* reducer_of(Kind& kind, std::string_view name) {
  const catalog::EventType* type = kind.find_type(name);
  if (type == nullptr || !type->current().is_foldable()) return nullptr;
  return &kind.part<fold::Program>().of(type->current());
}

store::EventScan types_of(Kind& kind, const EntityId& id, store::Versions versions) {
  store::EventScan scan = store::Events(kind).history(id, versions);
  scan.only(bit_of(Field::seq) | bit_of(Field::version) | bit_of(Field::type));
  return scan;
}

// A short look, which settles it for most histories and for the newest events of any.
bool plainly_has_no_end(Kind& kind, const EntityId& id, store::Versions versions) {
  int events_left = 32;
  bool has_none = true;
  types_of(kind, id, versions).each([&](const Event& event) {
    return has_none = events_left-- > 0 && deletes(kind, event.type()) == Deletes::never;
  });
  return has_none;
}

// The ends that one history's events show, in order.
//
// The memo has them up to some event, which it names by its seq. A seq is never drawn twice, so if
// the active snapshot shows that event, the history up to it is the same. Later events were written
// after this backend began to run this release, which records each conditional delete. So only
// the first look at a history can take a replay.
class EndsInEvents final : fold::Observer {
 public:
  EndsInEvents(Kind& kind, const EntityId& id) : kind_(kind), id_(id) {
    const pg_uuid_t key = pg::Digest().add(id.text).finish();
    const bool is_first_look = !resume(static_cast<const int64*>(kind.part<Memo>().find(key)));
    const int64 known_seq = seq_;
    if (read_types() && is_first_look) {
      // The ends that a failing replay has passed are ends all the same.
      replays(kind, id, 0, [&] { fold::replay(kind, id, {}, this); });
      std::ranges::sort(ends_);
      ends_.erase_from(std::unique(ends_.begin(), ends_.end()));
    }
    if (seq_ == known_seq) return;
    pg::Vector<int64> words;
    for (const int64 word : {version_, seq_, static_cast<int64>(ends_.size())})
      words.push_back(word);
    for (const int64 end : ends_) words.push_back(end);
    kind.part<Memo>().put(key, words.data(), words.size() * sizeof(int64));
  }

  std::span<const int64> versions() const { return ends_; }

 private:
  bool resume(const int64* words) {
    if (words == nullptr) return false;
    bool is_same = false;
    types_of(kind_, id_, {words[0] - 1, words[0]}).each([&](const Event& event) {
      return is_same = event.seq() == words[1];
    });
    if (!is_same) return false;
    version_ = words[0];
    seq_ = words[1];
    for (const int64 end : std::span(words + 3, words[2])) ends_.push_back(end);
    return true;
  }

  // True if the types leave a doubt.
  bool read_types() {
    bool has_doubt = false;
    bool may_have_ended = false;
    types_of(kind_, id_, {.after = version_}).each([&](const Event& event) {
      const fold::Reducer* reducer = reducer_of(kind_, event.type());
      if (may_have_ended && (reducer == nullptr || reducer->on_create != nullptr ||
                             reducer->type->built_in == BuiltIn::adopted)) {
        const bool only_creates = reducer != nullptr && reducer->on_create != nullptr &&
                                  reducer->on_update == nullptr && reducer->delete_when == nullptr;
        if (only_creates) ends_.push_back(version_);
        has_doubt |= !only_creates;
      }
      version_ = event.version();
      seq_ = event.seq();
      const Deletes verdict = deletes(kind_, event.type());
      if (verdict == Deletes::always) ends_.push_back(version_);
      may_have_ended = verdict == Deletes::maybe;
      return true;
    });
    return has_doubt || may_have_ended;
  }

  void folded(const Event& event, const fold::Replayed& replayed) override {
    // An event that a restart passes over gives no row either, but does not move the version.
    if (replayed.state.exists || replayed.version != event.version()) return;
    pg::in_context(memory_, [&] { ends_.push_back(replayed.version); });
  }

  Kind& kind_;
  const EntityId& id_;
  MemoryContext memory_ = CurrentMemoryContext;
  pg::Vector<int64> ends_;
  // Of the last event that was read.
  int64 version_ = 0;
  int64 seq_ = 0;
};

}  // namespace

Deletes deletes(Kind& kind, std::string_view type) {
  const fold::Reducer* reducer = reducer_of(kind, type);
  if (reducer == nullptr) return Deletes::maybe;
  if (reducer->type->built_in == BuiltIn::deleted) return Deletes::always;
  if (reducer->delete_when == nullptr) return Deletes::never;
  return reducer->delete_when->is_constant_true() && reducer->on_create == nullptr ? Deletes::always
                                                                                   : Deletes::maybe;
}

void note_delete(Kind& kind, const EntityId& id, const Event& event, const history::Row* last_row,
                 Stored stored) {
  if (kind.table.row_security && last_row != nullptr) {
    add_record(kind, id, {event.version(), values_to_keep(kind, *last_row, stored == Stored::yes)});
  } else if (deletes(kind, event.type()) != Deletes::always || has_all_records(kind)) {
    add_record(kind, id, {event.version(), pg::empty_object()});
  }
}

void note_recorded(Kind& kind, const EntityId& id, const store::Head& head, const Event& event,
                   const history::Row* before) {
  if (event.type() == name_of(BuiltIn::deleted)) return note_delete(kind, id, event, before);
  // The row before this one went while the triggers were disabled, so no event ends its life.
  if (event.type() == name_of(BuiltIn::inserted) && head.version > 0 && !head.is_row_deleted) {
    add_record_if_missing(kind, id, head.version);
  }
}

std::optional<Record> end_of_life(Kind& kind, const EntityId& id, int64 version) {
  const std::optional<Record> record = first_record_from(kind, id, version);
  const store::Versions before{version - 1, record ? record->version - 1 : PG_INT64_MAX};
  if (has_all_records(kind) || plainly_has_no_end(kind, id, before)) return record;
  const std::span<const int64> ends = EndsInEvents(kind, id).versions();
  const auto end = std::ranges::lower_bound(ends, version);
  return end != ends.end() && *end <= before.through ? Record{*end, pg::empty_object()} : record;
}

int64 end_of_life_before(Kind& kind, const EntityId& id, int64 version) {
  const int64 recorded = last_record_before(kind, id, version);
  if (has_all_records(kind)) return recorded;
  const std::span<const int64> ends = EndsInEvents(kind, id).versions();
  const auto next = std::ranges::lower_bound(ends, version);
  return next == ends.begin() ? recorded : std::max(recorded, next[-1]);
}

void each_possible_end(Kind& kind, pg::Callback<void(Datum entity_id, int64 version)> visit) {
  each_record(kind, [&](Datum id, const Record& record) { visit(id, record.version); });
  if (has_all_records(kind)) return;
  MemoryContext scratch = pg::make_context("journal lives");
  store::EventScan scan = store::Events(kind).all();
  scan.only(bit_of(Field::entity_id) | bit_of(Field::version) | bit_of(Field::type));
  scan.each([&](const Event& event) {
    pg::in_context(scratch, [&] {
      if (deletes(kind, event.type()) == Deletes::never) return;
      const auto id = EntityId::stored(PointerGetDatum(DatumGetTextPP(event[Field::entity_id])));
      if (!is_recorded(kind, id, event.version())) visit(id.text_datum, event.version());
    });
    MemoryContextReset(scratch);
    return true;
  });
  MemoryContextDelete(scratch);
}

}  // namespace journal::life
