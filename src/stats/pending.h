// What a transaction will add to the counters if it commits.
#pragma once

#include "stats/counters.h"

namespace journal::stats {

// Rolling back the current subtransaction takes it back. A commit writes to each counter once.
void add_at_commit(Counter& counter, int64 amount);

// Takes back all that has been counted so far, by this transaction too.
void reset_at_commit(Counter& counter);

}  // namespace journal::stats
