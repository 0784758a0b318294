#include "tag/reindex.h"

#include "pg/transaction.h"
#include "store/events.h"
#include "tag/index.h"
#include "tag/row_replay.h"

namespace journal::tag {
namespace {

using catalog::EntityId;
using catalog::Kind;
using store::Event;

void name_the_event(void* argument) {
  const auto& event = *static_cast<const Event*>(argument);
  errcontext("tags of version " INT64_FORMAT " of %s %s", event.version(), pg::clip(event.kind()),
             pg::clip(event.entity_id()));
}

EntityId id_of(const Event& event) { return EntityId::stored(event[store::Field::entity_id]); }

class Reindex {
 public:
  template <class Body>
  static void run(Kind& kind, Body&& body) {
    if (kind.part<Tagger>().empty()) return;
    pg::with_latest_snapshot([&] {
      fold::as_owner(kind, [&](fold::Owner& owner) {
        Reindex reindex(kind, owner);
        body(reindex);
        reindex.writer_.close();
        MemoryContextDelete(reindex.history_memory_);
        MemoryContextDelete(reindex.event_memory_);
      });
    });
  }

  void event(const Event& event) {
    if (!needs_rows(event)) return retag(event, nullptr);
    in_history_memory([&] { replay(id_of(event), event.version(), event.version()); });
  }

  // A history's built-in events are all done together, when the scan comes to the last of them.
  void events(store::EventScan scan) {
    scan.each([&](const Event& event) {
      if (!needs_rows(event)) {
        retag(event, nullptr);
        return true;
      }
      in_history_memory([&] {
        if (is_last_to_need_rows(event)) replay(id_of(event), 0, event.version());
      });
      return true;
    });
  }

 private:
  Reindex(Kind& kind, fold::Owner& owner)
      : kind_(kind), tagger_(kind.part<Tagger>()), owner_(owner), writer_(kind) {}

  template <class Body>
  void in_history_memory(Body&& body) {
    pg::in_context(history_memory_, body);
    MemoryContextReset(history_memory_);
  }

  bool needs_rows(const Event& event) const {
    return built_in_type(kind_, event.type()) != catalog::BuiltIn::no &&
           tagger_.reads_data_of(event.type());
  }

  bool is_last_to_need_rows(const Event& event) const {
    bool is_last = true;
    store::Events(kind_).history(id_of(event), {event.version()}).each([&](const Event& later) {
      return is_last = !needs_rows(later);
    });
    return is_last;
  }

  // Tags those of the versions from `first` to `last` that need rows.
  void replay(const EntityId& id, int64 first, int64 last) {
    RowReplay rows(kind_, id);
    store::Events(kind_).history(id, {.through = last}).each([&](const Event& event) {
      if (event.version() >= first && needs_rows(event)) {
        retag(event, &rows);
      } else {
        about(event, [&] { rows.add(owner_, event); });
      }
      return true;
    });
  }

  void retag(const Event& event, RowReplay* rows) {
    about(event, [&] {
      const RowChange change = rows != nullptr ? rows->add(owner_, event) : RowChange{};
      writer_.replace(event.seq(), tagger_.tags_of(owner_, kind_, event, change));
    });
  }

  template <class Body>
  void about(const Event& event, Body&& body) {
    ErrorContextCallback context{error_context_stack, name_the_event, const_cast<Event*>(&event)};
    error_context_stack = &context;
    pg::in_context(event_memory_, body);
    error_context_stack = context.previous;
    MemoryContextReset(event_memory_);
  }

  Kind& kind_;
  const Tagger& tagger_;
  fold::Owner& owner_;
  IndexWriter writer_;
  MemoryContext history_memory_ = pg::make_context("journal tags of a history");
  MemoryContext event_memory_ = pg::make_context("journal tags of an event");
};

}  // namespace

void reindex_event(Kind& kind, const Event& event) {
  Reindex::run(kind, [&](Reindex& reindex) { reindex.event(event); });
}

void reindex_history(Kind& kind, const EntityId& id) {
  Reindex::run(kind, [&](Reindex& reindex) { reindex.events(store::Events(kind).history(id)); });
}

void reindex_kind(Kind& kind) {
  Reindex::run(kind, [&](Reindex& reindex) { reindex.events(store::Events(kind).all()); });
}

void reindex_after_direct_write(Kind& kind) {
  if (!has_tags(kind.name)) return;
  pg::with_latest_snapshot([&] {
    store::EventScan events = store::Events(kind).by_seq();
    IndexWriter writer(kind);
    writer.remove_unless(
        [&](int64 seq) { return events.find(seq, GetActiveSnapshot()) != nullptr; });
    writer.close();
    events.close();
  });
  reindex_kind(kind);
}

}  // namespace journal::tag
