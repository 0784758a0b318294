#include "recovery/adopter.h"

#include "common/error.h"
#include "history/all_rows.h"
#include "pg/json.h"
#include "pg/transaction.h"
#include "recovery/sweep.h"
#include "recovery/verify.h"

namespace journal::recovery {
namespace {

using catalog::Kind;
using history::History;
using history::Row;

store::Head newest_of(Kind& kind, const catalog::EntityId& id) {
  return store::Events(kind).head(id, 0, GetActiveSnapshot(), [](auto&&...) {});
}

// The name of a replay's error, if a restart gets past it. Only a reducer's failure has a cause.
const char* name_of_damage(const ErrorData& error) {
  for (const Code code : {Code::no_history, Code::history_gap, Code::replay_failed}) {
    if (error.sqlerrcode != sqlstate(code)) continue;
    return pg::member(&pg::parse_json(error.detail)->root, "cause") ? nullptr : facts(code).name;
  }
  return nullptr;
}

}  // namespace

void list_unadopted(Kind& kind, Adopting scope, background::Progress& progress, TextQueue& ids) {
  const history::Access access(kind);
  Sweep{.kind = kind, .access = access, .progress = progress, .verifies = true}.run(
      [&](const Swept& swept) {
        if (swept.replayed != nullptr) {
          if (row_agrees(kind, swept.row, *swept.replayed)) return;
        } else if (swept.row == nullptr) {
          // An earlier table may have had another key. No row of this one can have such an id.
          if (pg::attempt_raising_transient([&] { kind.key.parse_stored(swept.id); })) return;
        } else if (scope == Adopting::sound_histories) {
          if (newest_of(kind, catalog::EntityId::stored(swept.id)).version == 0) return;
        }
        ids.push(pg::view(swept.id));
      });
}

Adopter::Adopter(Kind& kind, Adopting scope)
    : kind_(kind), scope_(scope), memory_(pg::make_context("journal adoption")) {}

template <class Body>
void Adopter::with_recording(Body&& body) {
  pg::in_context(memory_, [&] {
    if (recording_ == nullptr) recording_ = pg::make<write::Recording>(kind_);
    body();
  });
  // A history that needs no event takes memory too.
  constexpr int max_taken = 1024;
  constexpr size_t max_bytes = size_t{8} << 20;
  if (recording_->is_full() || ++taken_ == max_taken ||
      MemoryContextMemAllocated(memory_, true) > max_bytes) {
    store();
  }
}

void Adopter::store() {
  if (recording_ == nullptr) return;
  events_ += pg::in_context(memory_, [&] { return std::ssize(recording_->commit()); });
  recording_ = nullptr;
  taken_ = 0;
  MemoryContextReset(memory_);
}

void Adopter::adopt_if_different(const History& locked) {
  const char* damage = nullptr;
  if (locked.head.version == 0) {
    if (!locked.row || scope_ != Adopting::everything) return;
  } else {
    bool agrees = false;
    PushActiveSnapshot(GetLatestSnapshot());
    const ErrorData* error = pg::attempt_raising_transient(
        [&] { agrees = row_agrees(kind_, row_of(locked), fold::replay(kind_, locked.id)); });
    PopActiveSnapshot();
    if (error != nullptr && scope_ == Adopting::everything) damage = name_of_damage(*error);
    if (agrees || (error != nullptr && damage == nullptr)) return;
  }
  fold::as_owner(kind_, [&](fold::Owner& owner) { recording_->adopt(owner, locked, damage); });
}

void Adopter::adopt(std::string_view id) {
  CHECK_FOR_INTERRUPTS();
  with_recording([&] {
    adopt_if_different(history::lock_history(kind_, kind_.key.parse(pg::text_datum(id)),
                                             history::Access(kind_),
                                             history::OtherSpelling::ignore));
  });
}

void Adopter::adopt_every_row(background::Progress& progress) {
  // Becoming the owner costs as much as an event, so it is done once for many rows.
  constexpr size_t group_rows = 256;
  constexpr size_t group_bytes = size_t{1} << 20;
  pg::Vector<History> group;
  const auto record_group = [&] {
    for (size_t next = 0; next < group.size();) {
      with_recording([&] {
        fold::as_owner(kind_, [&](fold::Owner& owner) {
          while (next < group.size() && !recording_->is_full()) {
            recording_->adopt(owner, group[next++]);
          }
        });
      });
    }
    store();
    progress.advance(std::ssize(group));
  };
  MemoryContext rows = pg::make_context("journal adopted rows");
  history::each_row(kind_, ShareLock, [&](const Row& read, store::RowLocation location) {
    pg::in_context(rows, [&] {
      const Row row = read.copy(kind_);
      History& history = group.push_back({kind_, kind_.key.id_of(row.values), {}, row, location});
      // An id that was deleted and trimmed has no events, but keeps its version.
      if (store::Events(kind_).trim_mark(history.id).version > 0) {
        history.head = newest_of(kind_, history.id);
      }
    });
    if (group.size() < group_rows && MemoryContextMemAllocated(rows, false) < group_bytes) return;
    record_group();
    group = {};
    MemoryContextReset(rows);
  });
  record_group();
  MemoryContextDelete(rows);
}

int64 Adopter::finish() {
  store();
  MemoryContextDelete(memory_);
  return events_;
}

}  // namespace journal::recovery
