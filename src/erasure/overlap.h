// Keeps an erased value out of the answer of a command that runs beside the erasure.
//
// A command that reads by plain SELECT takes no lock that an erasure would wait for. It can read a
// value while the erasure is open, or from a snapshot that is older than the erasure's commit, and
// store it after the erasure has searched the answers. So each side first writes and then looks at
// what the other has written, committed or not: the erasure announces its removed values and then
// searches the answers, and the command stores its answer and then reads the announced values.
// Whichever looks last finds the other. An erasure that finds an open command waits for it. A
// command never waits, or the two could wait for each other: it empties its own stored answer, even
// though the erasure may yet be rolled back. Nobody is held up unless an answer contains a value.
//
// The values are rows of an unlogged table, inserted and deleted at once. No query, dump or replica
// ever sees them. Vacuum keeps them for exactly as long as it keeps the old versions of the erased
// events and rows, which is while some snapshot could still read those.
#pragma once

#include "erasure/removed.h"

namespace journal::erasure {

// Call it before searching the answers.
void announce(const RemovedValues& removed);

// Make it before the command reads anything. The active snapshot must stay active meanwhile.
class Overlap {
 public:
  Overlap();

  // Whether an erasure whose work the command may not have seen has removed a value that this
  // contains. Ask only once the answer is stored.
  bool has_removed_value_in(Jsonb* answer) const;

 private:
  bool may_have_missed(HeapTupleHeader announcement) const;

  Snapshot snapshot_ = GetActiveSnapshot();
  CommandId first_command_;
};

}  // namespace journal::erasure
