// Running a projection over its history again, in batches beside live writers.
#pragma once

#include "pg/procedure.h"

namespace journal::projection {

// Returns how many events the handler was given.
int64 rerun(pg::Batches& batches, const char* name, int64 after_seq, int64 batch_size);

// An inline projection follows a cursor meanwhile, as an async one does. Every commit on the way
// leaves a state from which the worker reaches the exact result, should this call not.
void rebuild(pg::Batches& batches, const char* name);

}  // namespace journal::projection
