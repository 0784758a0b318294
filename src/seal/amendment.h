// How erasure, purge and trim change stored events without breaking the seal.
//
//   seal::Amendment amendment(kind);
//   amendment.before_rewrite(stored, rewritten);  // or before_removal(stored), for each event
//   amendment.finish({"purge", kind.name, id.text, {{"events", count}}});
//
// A leaf never changes. Instead the event's salt is destroyed, and a change is added to the tree
// which holds the event's old hashes, its new ones, and the id of the audit row. So a checkpoint
// from before still verifies and shows the change, and one from after covers the new state.
// Without a seal, only the audit row is written.
#pragma once

#include "audit/log.h"
#include "catalog/kind.h"
#include "seal/block.h"

namespace journal::seal {

// It must be finished in the transaction that made it. With a seal, amendments wait for each other
// until commit, so make it before locking any history.
class Amendment {
 public:
  explicit Amendment(catalog::Kind& kind);

  // Only the type, data, meta and erased_at may differ.
  void before_rewrite(const store::Event& stored, const store::Event& rewritten);
  // Quickest in the order of seq.
  void before_removal(const store::Event& stored);
  // For all that is committed of one history, or of the whole kind if `id` is null.
  void before_removal_of(const catalog::EntityId* id);

  // Writes the audit row. Its action is forget, forget_meta, forget_tag, purge, purge_all or trim.
  void finish(const audit::Entry& entry);

 private:
  struct Sealed {
    Salts salts;
    EventEntry entry;
  };
  // An event whose seed is still to be destroyed.
  struct ChangedEvent {
    int64 block;
    size_t place;
    std::optional<Change::Removal> removal;
  };

  bool load_block(int64 seq);
  std::optional<Sealed> note_change(const store::Event& stored);
  int64 store(const Change& change, const Salts* salts) const;
  void flush();

  catalog::Kind& kind_;
  bool is_sealed_;
  pg_uuid_t audit_id_ = pg::new_uuid();
  MemoryContext memory_ = CurrentMemoryContext;
  MemoryContext block_memory_ = nullptr;
  MemoryContext scratch_ = nullptr;
  std::optional<Block> block_;
  uint64 saves_seen_ = 0;
  // For each of that block's events, the leaf of its newest rewrite, which has its salts.
  std::span<std::optional<std::pair<int64, Salts>>> rewrites_;
  pg::Vector<ChangedEvent> changed_;
};

}  // namespace journal::seal
