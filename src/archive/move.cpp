#include "archive/move.h"

#include "catalog/replica.h"
#include "catalog/tables.h"
#include "common/error.h"
#include "pg/query.h"
#include "pg/role.h"
#include "pg/transaction.h"
#include "sequence/horizon.h"
#include "store/archive.h"
#include "store/events.h"

namespace journal::archive {
namespace {

using catalog::Kind;
using store::Event;
using store::Events;

// A writer waits for at most one batch, which takes some tens of milliseconds.
constexpr size_t batch_events = 128 * block::max_events;
constexpr size_t batch_bytes = size_t{8} << 20;

struct Batch {
  pg::Vector<block::Record> records;
  pg::Vector<block::Change> entries;
  size_t bytes = 0;

  void add(const Event& event) {
    const block::Record& record = records.push_back(store::record_of(event));
    entries.push_back(
        {store::directory_id(pg::view(record[block::Pooled::entity_id])), store::entry_of(event)});
    bytes += record.payload_bytes();
  }

  void store_in(const store::Archive& archive) const {
    const auto changes = pg::make_array<store::BlockChange>(records.size());
    std::ranges::transform(records, changes.begin(), [](const block::Record& record) {
      return store::BlockChange{record.seq, &record};
    });
    archive.change_blocks(changes);
    archive.change_directory(entries);
  }
};

void refuse_obstacles(pg::Query& obstacles, const Kind& kind) {
  for (const pg::Row& row : obstacles.run({pg::Regclass{kind.events.oid}})) {
    Error(Code::bad_definition, "%s", row.get<const char*>(0))
        .about(kind.name)
        .hint("%s", row.get<const char*>(1))
        .raise();
  }
}

}  // namespace

void refuse_partial_publications(const Kind& kind) {
  static pg::Query partial("SELECT * FROM journal_private.partial_publications($1)");
  refuse_obstacles(partial, kind);
}

void mark_as_archived(const Kind& kind) {
  static pg::Query mark("SELECT journal_private.mark_as_archived($1)");
  mark.run({pg::Regclass{kind.events.oid}});
}

Kind& lock_for_archiving(std::string_view name) {
  static pg::Query blind("SELECT * FROM journal_private.blind_constraints($1)");
  PreventCommandIfReadOnly("archiving");
  catalog::refuse_on_replica();
  Kind* kind = catalog::find_kind(name, catalog::Intent::write);
  if (kind == nullptr) catalog::refuse_unknown_kind(name);
  pg::require_ownership(kind->governing().oid);
  catalog::require_guards(*kind);
  refuse_partial_publications(*kind);
  refuse_obstacles(blind, *kind);
  return *kind;
}

// A row is deleted as it is read, which is the one step that tells whether somebody else has locked
// or changed it. Nothing commits until every block has been read back and compared.
bool Move::run_batch(Kind& kind) {
  const Events events(kind);
  if (locked_seq) {
    events.wait_for_live(*std::exchange(locked_seq, std::nullopt));
    return true;
  }
  const std::optional<store::Archive> archive = store::Archive::of(kind);
  if (!archive) {
    store::Archive::create(kind);
    return true;
  }
  archive->lock();
  has_begun = true;

  Batch batch;
  size_t seen = 0;
  bool is_over = true;
  pg::as_new_statement([&] {
    through = std::min(through, sequence::last_drawn_seq());
    const int64 horizon = sequence::horizon();
    events.take_live({after, through}, [&](const Event& event, Events::Remove remove) {
      // A history's events must go in order. The pass may have left an earlier one behind because
      // it had not committed yet, or because surgery gave it a later time.
      may_have_left_any |= event.seq() > horizon;
      if (event.recorded_at() >= before || (may_have_left_any && events.has_live_before(event))) {
        may_have_left_any = true;
      } else if (remove()) {
        batch.add(event);
      } else {
        locked_seq = event.seq();
        return is_over = false;
      }
      after = event.seq();
      is_over = ++seen < batch_events && batch.bytes < batch_bytes;
      return is_over;
    });
  });
  batch.store_in(*archive);
  if (!batch.records.empty()) mark_as_archived(kind);
  moved += std::ssize(batch.records);
  return !is_over && !(gives_up && (locked_seq || batch.records.empty()));
}

}  // namespace journal::archive
