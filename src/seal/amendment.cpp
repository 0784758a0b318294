#include "seal/amendment.h"

#include "pg/transaction.h"
#include "pg/utf8.h"
#include "seal/definition.h"
#include "store/events.h"

namespace journal::seal {

using pg::Sees;
using store::Event;

Amendment::Amendment(catalog::Kind& kind) : kind_(kind), is_sealed_(lock_tree()) {
  if (!is_sealed_) return;
  block_memory_ = pg::make_context("journal seal block");
  scratch_ = pg::make_context("journal seal");
}

// Makes `block_` the block whose range has this seq. False if the tree has none yet.
bool Amendment::load_block(int64 seq) {
  // A trigger or a handler may have called seal() since the last event.
  if (std::exchange(saves_seen_, Block::saves) != Block::saves) block_.reset();
  const auto can_have_it = [&] {
    return block_ && seq > block_->after_seq && seq <= block_->last_seq();
  };
  const bool is_past_tree = block_ && block_->leaves < block_leaves && seq > block_->last_seq();
  if (can_have_it() || is_past_tree) return !is_past_tree;
  MemoryContextReset(block_memory_);
  pg::in_context(block_memory_, [&] {
    block_ = Block::by_seq(seq, Sees::latest);
    if (!block_) return;
    rewrites_ = pg::make_array<decltype(rewrites_)::value_type>(block_->seqs.size());
    for (const StoredChange& change :
         StoredChange::of_events(block_->after_seq, block_->last_seq(), Sees::latest)) {
      const std::optional<size_t> place = block_->find(change.seq);
      if (place && change.salts) rewrites_[*place] = {change.leaf, *change.salts};
    }
  });
  return can_have_it();
}

// The event's entry is computed from what is stored now. If that was tampered with, the change
// keeps a hash that does not fit the tree, so an erasure hides no forgery.
std::optional<Amendment::Sealed> Amendment::note_change(const Event& stored) {
  static pg::Query destroy_salts(
      "UPDATE journal_private.seal_changes SET salts = NULL WHERE leaf = $1");
  constexpr size_t max_changed = 64 * block_leaves;
  if (changed_.size() >= max_changed) flush();
  if (!load_block(stored.seq())) return std::nullopt;
  const std::optional<size_t> place = block_->find(stored.seq());
  if (!place) return std::nullopt;
  const auto rewrite = std::exchange(rewrites_[*place], std::nullopt);
  if (rewrite) destroy_salts.run({rewrite->first}, Sees::latest_for_write);
  pg::in_context(memory_, [&] { changed_.push_back({block_->number, *place}); });
  const Salts salts = rewrite ? rewrite->second : block_->salts_of(*place);
  return Sealed{salts, EventHasher().entry(stored, salts)};
}

void Amendment::before_rewrite(const Event& stored, const Event& rewritten) {
  if (!is_sealed_) return;
  pg::in_context(scratch_, [&] {
    const std::optional<Sealed> old = note_change(stored);
    if (!old) return;
    Salts salts;
    if (!pg_strong_random(&salts, sizeof(salts))) elog(ERROR, "could not generate salts");
    // The part that stays the same keeps its salt, and so its hash.
    EventHasher hasher;
    const EventEntry under_old_salts = hasher.entry(rewritten, old->salts);
    if (under_old_salts.data == old->entry.data) salts.data = old->salts.data;
    if (under_old_salts.meta == old->entry.meta) salts.meta = old->salts.meta;
    const Change change{audit_id_, {{old->entry, hasher.entry(rewritten, salts)}}};
    rewrites_[changed_.back().place] = {store(change, &salts), salts};
  });
  MemoryContextReset(scratch_);
}

void Amendment::before_removal(const Event& stored) {
  if (!is_sealed_) return;
  pg::in_context(scratch_, [&] {
    if (const std::optional<Sealed> old = note_change(stored)) {
      changed_.back().removal = {stored.seq(), old->entry.leaf()};
    }
  });
  MemoryContextReset(scratch_);
}

void Amendment::before_removal_of(const catalog::EntityId* id) {
  if (!is_sealed_) return;
  pg::with_latest_snapshot([&] {
    const store::Events events(kind_);
    (id != nullptr ? events.history(*id) : events.range(PG_INT64_MIN, PG_INT64_MAX))
        .each([&](const Event& event) {
          before_removal(event);
          return true;
        });
  });
}

// The change takes the next free leaf, and the sealer hashes it before anything else.
int64 Amendment::store(const Change& change, const Salts* salts) const {
  static pg::Query insert(R"(
    INSERT INTO journal_private.seal_changes
    VALUES (greatest((SELECT max(leaf) + 1 FROM journal_private.seal_changes),
                     (SELECT number * $4 + leaves FROM journal_private.seal_blocks
                      ORDER BY number DESC LIMIT 1)), $1, $2, $3)
    RETURNING leaf)");
  const pg::Value stored_salts = salts ? bytea_of(salts->stored()) : pg::Value(BYTEAOID, 0, true);
  return insert
      .run({change.first_seq(), bytea_of(change.entry()), stored_salts, block_leaves},
           Sees::latest_for_write)[0]
      .get<int64>(0);
}

// Each block is written once for all its events.
void Amendment::flush() {
  std::ranges::sort(changed_, {},
                    [](const ChangedEvent& one) { return std::pair(one.block, one.place); });
  MemoryContext memory = pg::make_context("journal seal");
  for (const ChangedEvent* next = changed_.begin(); next != changed_.end();
       MemoryContextReset(memory)) {
    pg::in_context(memory, [&] {
      const int64 block = next->block;
      pg::Vector<size_t> places;
      pg::Vector<Change::Removal> removals;
      for (; next != changed_.end() && next->block == block; ++next) {
        places.push_back(next->place);
        if (next->removal) removals.push_back(*next->removal);
      }
      Block::destroy_seeds(block, places);
      if (!removals.empty()) store({audit_id_, {}, pg::in_utf8(kind_.name), removals}, nullptr);
    });
  }
  MemoryContextDelete(memory);
  changed_.clear();
}

void Amendment::finish(const audit::Entry& entry) {
  if (is_sealed_) {
    flush();
    MemoryContextDelete(block_memory_);
    MemoryContextDelete(scratch_);
  }
  audit::record(entry, audit_id_);
}

}  // namespace journal::seal
