#include "seal/recompute.h"

#include "pg/utf8.h"

namespace journal::seal {
namespace {

using Step = Recomputed::Step;
using SealedEvent = Recomputed::SealedEvent;

class Recomputer {
 public:
  Recomputer(const Block& block, Kinds kinds) : block_(block), kinds_(kinds) {
    result_.leaves = pg::make_array<Hash>(block.leaves);
    result_.checksums = Checksums(block.checksums.stored());
  }

  Recomputed run() {
    place_rows();
    place_events();
    apply_changes();
    read_events();
    for (size_t i = 0; i < result_.events.size(); ++i) {
      SealedEvent& event = result_.events[i];
      // A missing event with no change has no leaf hash, which the root shows.
      event.is_altered |= event.steps != nullptr && states_[i].is_stored == states_[i].is_removed;
      if (!event.kind.empty()) result_.checksums.remove(event.kind, result_.leaves[event.place]);
    }
    return result_;
  }

 private:
  // What an event's changes make of it.
  struct State {
    Step* last_step;
    Hash current_leaf;
    std::optional<Salts> salts;
    bool is_removed;
    bool is_stored;
  };

  void note_broken(size_t place) { result_.first_broken = std::min(result_.first_broken, place); }

  void place(int64 leaf, const Hash& hash, bool is_sound) {
    const size_t place = std::max(leaf, int64{0}) - block_.first_leaf();
    if (std::exchange(is_taken_[place], true) || leaf < 0 || !is_sound) note_broken(place);
    result_.leaves[place] = hash;
    result_.checksums.remove("", hash);
  }

  // A row with a negative leaf would pass for covered without ever being hashed. And a change is
  // found by its seq when its events are checked, so a wrong seq would hide it from them.
  void place_rows() {
    static pg::Query audit_rows(R"(
      SELECT id, at, role, action, kind, entity_id, details::text, leaf
      FROM journal_private.audit WHERE leaf >= $1 AND leaf < $2)");
    if (block_.leaves == 0) return;
    const int64 first = block_.number == 0 ? PG_INT64_MIN : block_.first_leaf();
    const int64 end = block_.first_leaf() + block_.leaves;
    MemoryContext scratch = pg::make_context("journal seal rows");
    result_.checksums.add("", {});
    pg::in_context(scratch, [&] {
      for (const pg::Row& row : audit_rows.run({first, end}, pg::Sees::caller)) {
        place(row.get<int64>(7), audit_leaf(row), true);
      }
      for (const StoredChange& stored : StoredChange::at_leaves(first, end)) {
        const std::optional<Change> change = Change::parse(stored.entry);
        place(stored.leaf, leaf_hash(stored.entry), change && change->first_seq() == stored.seq);
      }
    });
    MemoryContextDelete(scratch);
  }

  void place_events() {
    for (size_t place = 0; place < result_.leaves.size(); ++place) {
      if (is_taken_[place]) continue;
      if (result_.events.size() == block_.seqs.size()) return note_broken(place);
      result_.events.push_back({block_.seqs[result_.events.size()], place});
    }
    if (result_.events.size() < block_.seqs.size()) note_broken(result_.leaves.size() - 1);
  }

  std::optional<size_t> find(int64 seq) const {
    const std::optional<size_t> index = block_.find(seq);
    return index && *index < result_.events.size() ? index : std::nullopt;
  }

  // Each change must start from the hash that the one before it left. The first one says what the
  // event's own leaf was.
  State* add_step(const StoredChange& stored, const Change* change, int64 seq, const Hash& before) {
    const std::optional<size_t> index = find(seq);
    if (!index) {
      note_broken(0);
      return nullptr;
    }
    SealedEvent& event = result_.events[*index];
    State& state = states_[*index];
    Step* step = pg::make<Step>(stored.leaf, change, nullptr);
    if (state.last_step == nullptr) {
      event.steps = step;
      result_.leaves[event.place] = before;
    } else {
      state.last_step->next = step;
      event.is_altered |= state.is_removed || state.current_leaf != before;
    }
    state.last_step = step;
    if (!change->rewrite) event.kind = change->kind;
    if (change->rewrite)
      event.is_altered |= change->rewrite->before.header != change->rewrite->after.header;
    return &state;
  }

  void apply_changes() {
    for (const StoredChange& stored :
         StoredChange::of_events(block_.after_seq, block_.last_seq(), pg::Sees::caller)) {
      const std::optional<Change> parsed = Change::parse(stored.entry);
      if (!parsed) continue;
      const Change* change = pg::make<Change>(*parsed);
      for (const Change::Removal& removal : change->removals) {
        if (State* state = add_step(stored, change, removal.seq, removal.leaf)) {
          state->is_removed = true;
        }
      }
      if (!change->rewrite) continue;
      const auto& [before, after] = *change->rewrite;
      if (State* state = add_step(stored, change, before.seq(), before.leaf())) {
        state->current_leaf = after.leaf();
        state->salts = stored.salts.value_or(Salts{});
      }
    }
  }

  void note_unsealed(Bytes kind, int64 seq) {
    auto* unsealed = std::ranges::find(result_.unsealed, kind, &Recomputed::Unsealed::kind);
    if (unsealed == result_.unsealed.end()) unsealed = &result_.unsealed.push_back({kind, seq});
    unsealed->through_seq = seq;
  }

  void read_events() {
    pg::Vector<Bytes> names;
    for (const catalog::Kind* kind : kinds_) names.push_back(pg::in_utf8(kind->name));
    EventHasher hasher;
    MemoryContext scratch = pg::make_context("journal seal");
    store::MergedScan scan(kinds_, block_.after_seq, block_.last_seq());
    size_t index = 0;
    while (const store::Event* stored = scan.next()) {
      const int64 seq = stored->seq();
      while (index < result_.events.size() && result_.events[index].seq < seq) ++index;
      if (index == result_.events.size() || result_.events[index].seq != seq ||
          std::exchange(states_[index].is_stored, true)) {
        note_unsealed(names[scan.kind_index()], seq);
        continue;
      }
      SealedEvent& event = result_.events[index];
      const State& state = states_[index];
      const Hash leaf = pg::in_context(scratch, [&] {
        event.is_altered |= stored->is_null(store::Field::kind) ||
                            stored->kind() != kinds_[scan.kind_index()]->name;
        return hasher.entry(*stored, state.salts ? *state.salts : block_.salts_of(index)).leaf();
      });
      MemoryContextReset(scratch);
      event.kind = names[scan.kind_index()];
      if (event.steps == nullptr) {
        result_.leaves[event.place] = leaf;
      } else {
        event.is_altered |= leaf != state.current_leaf;
      }
    }
    scan.close();
    MemoryContextDelete(scratch);
  }

  const Block& block_;
  Kinds kinds_;
  Recomputed result_;
  std::span<bool> is_taken_ = pg::make_array<bool>(block_leaves);
  std::span<State> states_ = pg::make_array<State>(block_.seqs.size());
};

}  // namespace

Recomputed recompute(const Block& block, Kinds kinds) { return Recomputer(block, kinds).run(); }

}  // namespace journal::seal
