// The three kinds of background process. None of these returns.
#pragma once

#include "pg/postgres.h"

namespace journal::worker {

// One at boot, if the library is preloaded: starts each database's supervisor and leaves.
void launch_all();
// One in each database that has work: does the short duties and keeps the runners.
void supervise(Oid database);
// Runs the duties that run users' code.
void run_lanes(Oid database);

}  // namespace journal::worker
