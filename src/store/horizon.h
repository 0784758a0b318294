// The horizon of a snapshot: a seq such that every event up to it is visible or never will be.
//
// It lies just under the first seq of any writer that the snapshot does not see. A standby knows
// no writers, and the ring of past ones is finite: then it is the mark, a horizon that the worker
// stored, plus the unbroken run of visible events above that.
#pragma once

#include "store/sequence.h"

namespace journal::store {

// For the active snapshot. This transaction's earlier commands count as visible. To wait for all
// that is committed now, wait until a later horizon reaches last_drawn_seq().
int64 horizon();

// Stores the horizon as the mark, in a transaction that writes no event. False if that is no
// higher.
bool advance_mark();

}  // namespace journal::store
