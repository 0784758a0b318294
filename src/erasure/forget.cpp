#include "erasure/forget.h"

#include "background/progress.h"
#include "catalog/meta.h"
#include "common/error.h"
#include "erasure/erasure.h"
#include "erasure/trimmed.h"
#include "fold/row_json.h"
#include "idempotency/sources.h"
#include "pg/json.h"
#include "pg/transaction.h"
#include "store/events.h"
#include "store/trimmed_heads.h"
#include "tag/definition.h"
#include "tag/index.h"
#include "tag/row_replay.h"

namespace journal::erasure {
namespace {

using catalog::Kind;
using history::History;
using store::Event;

template <class Body>
void in_each_kind(Erasure& erasure, std::span<Kind*> kinds, Body&& body) {
  for (Kind* found : kinds) {
    catalog::with_kind(*found, [&](Kind& kind) { body(kind); });
  }
  erasure.finish();
}

template <class Body>
void as_its_owner(Erasure& erasure, Kind& kind, Body&& body) {
  pg::as_table_owner(kind.owner, [&] {
    KindErasure part(erasure, kind);
    body(part);
  });
}

// A dry run is the erasure itself, rolled back, so that the two cannot give different answers.
template <class Body>
Jsonb* answer_of(bool is_dry_run, Body&& body) {
  Erasure erasure{Parts::data_and_meta, is_dry_run};
  pg::JsonBuilder answer;
  answer.object();
  if (is_dry_run) {
    MemoryContext memory = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    BeginInternalSubTransaction(nullptr);
    MemoryContextSwitchTo(memory);
    ErrorData* error = pg::intercept([&] { pg::boundary([&] { body(erasure, answer); }); });
    RollbackAndReleaseCurrentSubTransaction();
    MemoryContextSwitchTo(memory);
    CurrentResourceOwner = owner;
    if (error != nullptr) pg::raise_again(error);
  } else {
    body(erasure, answer);
  }
  return answer.member("remains", erasure.remains.json()).end_object().finish();
}

bool contains(Jsonb* whole, Jsonb* part) {
  return DatumGetBool(
      DirectFunctionCall2(jsonb_contains, JsonbPGetDatum(whole), JsonbPGetDatum(part)));
}

// Erases the events of one kind that carry a tag.
//
// The tag is not held. A writer locks its history and then the tag, so holding the tag while
// waiting for a history would deadlock. Instead each event's tag is looked up once its history is
// locked, and the index is read again at the end for events that were committed during the waits.
class TaggedEvents {
 public:
  TaggedEvents(Kind& kind, std::string_view tag) : kind_(kind), tag_(tag) {}

  void erase(KindErasure& part) {
    // Somebody who goes on writing the tag must not keep the call from ending.
    constexpr int max_rounds = 8;
    MemoryContext scratch = pg::make_context("journal tagged history");
    for (int round = 0; round < max_rounds; ++round) {
      const pg::Texts ids = new_histories();
      if (ids.empty()) break;
      for (const std::string_view id : ids) {
        pg::in_context(scratch, [&] {
          History history = part.lock_stored(pg::text_datum(id));
          const pg::Vector<int64> spared = handovers(history.id);
          part.erase(history, [&](const Event& event) {
            return has_tag(event) && !std::ranges::binary_search(spared, event.seq());
          });
        });
        MemoryContextReset(scratch);
      }
    }
    MemoryContextDelete(scratch);
  }

 private:
  // Those of the tagged events that no round has seen yet. They are in byte order, as in lock_all.
  pg::Texts new_histories() {
    pg::Vector<std::string_view> ids;
    const size_t known = seen_.size();
    pg::with_latest_snapshot([&] {
      store::EventScan events = store::Events(kind_).by_seq();
      tag::each_tagged_event(tag_, [&](const tag::Entry& entry) {
        if (entry.kind != kind_.name) return;
        if (std::binary_search(seen_.begin(), seen_.begin() + known, entry.seq)) return;
        seen_.push_back(entry.seq);
        if (const Event* event = events.find(entry.seq, GetActiveSnapshot())) {
          ids.push_back(pg::c_string(event->entity_id()));
        }
      });
      events.close();
    });
    std::ranges::sort(seen_);
    std::ranges::sort(ids);
    ids.erase_from(std::unique(ids.begin(), ids.end()));
    return {ids.data(), ids.size()};
  }

  // An update that gives a row to somebody else carries the tags of both, but its data has only the
  // new holder's values. Erasing it would destroy those, in the live row too.
  pg::Vector<int64> handovers(const catalog::EntityId& id) const {
    pg::Vector<int64> seqs;
    if (!kind_.is_entity) return seqs;
    const tag::Tagger& tagger = kind_.part<tag::Tagger>();
    const std::string_view prefix = tag_.substr(0, tag_.find(tag::separator) + 1);
    const auto is_of_name = [&](const tag::Tag& tag) { return tag.text.starts_with(prefix); };
    const auto is_update = [&](const Event& event) {
      return tag::built_in_type(kind_, event.type()) == catalog::BuiltIn::updated;
    };
    MemoryContext scratch = pg::make_context("journal handover");
    pg::with_latest_snapshot([&] {
      // A history of named events is not replayed, so that a failing reducer cannot stop its
      // erasure.
      bool has_updates = false;
      store::Events(kind_).history(id).each(
          [&](const Event& event) { return !(has_updates = is_update(event)); });
      if (!has_updates) return;
      fold::as_owner(kind_, [&](fold::Owner& owner) {
        tag::RowReplay replay(kind_, id);
        store::Events(kind_).history(id).each([&](const Event& event) {
          const bool is_handover = pg::in_context(scratch, [&] {
            tag::RowChange rows = replay.add(owner, event);
            if (!is_update(event) || rows.after == nullptr) return false;
            rows.before = nullptr;
            const tag::Tags tags = tagger.tags_of(owner, kind_, event, rows);
            return std::ranges::any_of(tags, is_of_name) &&
                   std::ranges::count(tags, tag_, &tag::Tag::text) == 0;
          });
          MemoryContextReset(scratch);
          if (is_handover) seqs.push_back(event.seq());
          return true;
        });
      });
    });
    MemoryContextDelete(scratch);
    return seqs;
  }

  // SnapshotSelf also sees the tags that define_tag has added since the transaction's snapshot.
  bool has_tag(const Event& event) const {
    tag::TagScan scan(SnapshotSelf, ForwardScanDirection);
    scan.start(pg::text_datum(tag_), event.seq(), event.seq());
    const bool is_found = scan.next().has_value();
    scan.close();
    return is_found;
  }

  Kind& kind_;
  std::string_view tag_;
  pg::Vector<int64> seen_;
};

}  // namespace

Jsonb* forget(std::string_view kind_name, pg::Value entity_id, bool is_dry_run) {
  PreventCommandIfReadOnly("journal.forget");
  return answer_of(is_dry_run, [&](Erasure& erasure, pg::JsonBuilder& answer) {
    in_each_kind(erasure, lock_owned_kinds(pg::Texts(&kind_name, 1)), [&](Kind& kind) {
      const catalog::EntityId id = idempotency::parse_and_note(kind, entity_id);
      erasure.entity_id = id.text;
      as_its_owner(erasure, kind, [&](KindErasure& part) {
        History history = part.lock(id);
        const bool is_repaired = part.erase(history, [](const Event&) { return true; });
        note_trimmed_history(kind, id, erasure.remains);
        part.finish({"forget", kind.name, id.text, {{"events", part.events()}}});
        answer.member("erased", part.events());
        answer.member("row", history.row ? fold::row_json(kind, *history.row) : nullptr);
        if (!is_repaired) answer.member("repaired", false);
      });
    });
  });
}

Jsonb* forget_tag(std::string_view tag, bool is_dry_run) {
  PreventCommandIfReadOnly("journal.forget_tag");
  if (!tag::has_name(tag)) {
    Error(Code::invalid_data, "a tag reads name:value").with("argument", "tag").raise();
  }
  return answer_of(is_dry_run, [&](Erasure& erasure, pg::JsonBuilder& answer) {
    pg::Vector<std::string_view> kinds;
    AcceptInvalidationMessages();
    for (const tag::Definition& definition : tag::definitions_of(tag))
      kinds.push_back(definition.kind);
    const std::string_view name = tag.substr(0, tag.find(tag::separator));
    int64 events = 0;
    int64 histories = 0;
    in_each_kind(erasure, lock_owned_kinds(pg::Texts(kinds)), [&](Kind& kind) {
      as_its_owner(erasure, kind, [&](KindErasure& part) {
        TaggedEvents(kind, tag).erase(part);
        note_trimmed_kind(kind, erasure.remains);
        part.finish({"forget_tag",
                     kind.name,
                     {},
                     {{"name", name}, {"events", part.events()}, {"histories", part.histories()}}});
        events += part.events();
        histories += part.histories();
      });
    });
    answer.member("erased", events).member("histories", histories);
  });
}

int64 forget_meta(Jsonb* match, std::optional<pg::Texts> kind_names) {
  if (!pg::is_object(match) || JB_ROOT_COUNT(match) == 0) {
    Error(Code::invalid_data, "match must be an object with at least one member")
        .with("argument", "match")
        .hint(R"(Pass what marks the person's events, such as {"actor": "ann"}.)")
        .raise();
  }
  PreventCommandIfReadOnly("journal.forget_meta");
  const std::span<Kind*> kinds = lock_owned_kinds(kind_names);
  if (catalog::meta_definition().erased == nullptr) {
    Error(Code::not_defined, "meta has no erased form")
        .hint("Give it one with journal.define_meta(erased => ...).")
        .raise();
  }
  int64 events = 0;
  Erasure erasure{Parts::meta};
  in_each_kind(erasure, kinds, [&](Kind& kind) {
    background::with_progress("forget_meta", kind.name, [&](background::Progress& progress) {
      progress.begin("erasing events");
      as_its_owner(erasure, kind, [&](KindErasure& part) {
        // In the order of lock_all.
        pg::as_new_statement([&] {
          store::Events(kind).each_id_with_meta(match, [&](Datum id) {
            const int64 before = part.events();
            History history = part.lock_stored(id);
            part.erase(history, [&](const Event& event) { return contains(event.meta(), match); });
            progress.advance(part.events() - before);
          });
        });
        store::erase_trimmed_heads_with_meta(kind, match);
        part.finish({"forget_meta", kind.name, {}, {{"events", part.events()}}});
        events += part.events();
      });
    });
  });
  return events;
}

}  // namespace journal::erasure
