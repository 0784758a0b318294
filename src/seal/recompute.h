// One block's leaves, computed again from the stored events, audit rows and changes.
//
// Nothing stored is trusted. A leaf that was tampered with comes out with another hash, which the
// caller notices at the root. What a hash cannot show is noted beside the leaves: an event that has
// no leaf, or one that is not what its changes say.
#pragma once

#include "seal/all_events.h"
#include "seal/block.h"

namespace journal::seal {

struct Recomputed {
  // A change to one event, in the order in which they were made.
  struct Step {
    int64 leaf;
    const Change* change;
    Step* next;
  };
  struct SealedEvent {
    int64 seq;
    // Its leaf's place in the block.
    size_t place;
    // In UTF-8. It is empty if the event is missing.
    Bytes kind;
    Step* steps;
    // It is not what its changes say, or has come back, or is in another kind's table.
    bool is_altered;
  };
  // Stored events of one kind in the block's range of seq that the block does not have.
  struct Unsealed {
    Bytes kind;
    int64 from_seq;
    int64 through_seq;
  };

  std::span<Hash> leaves;
  pg::Vector<SealedEvent> events;
  pg::Vector<Unsealed> unsealed;
  // The stored sums with the leaves taken out again, so each should be zero.
  Checksums checksums;
  // The first place where rows compete for a leaf, or that a change does not fit.
  size_t first_broken = SIZE_MAX;
};

// Under the active snapshot.
Recomputed recompute(const Block& block, Kinds kinds);

}  // namespace journal::seal
