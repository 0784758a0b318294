// Counting writes and jobs, for the views journal.stats and journal.effects. Every call here needs
// the kind to be locked.
#pragma once

#include "catalog/kind.h"
#include "pg/callback.h"
#include "pg/value.h"
#include "stats/counters.h"

namespace journal::stats {

// They count once the transaction commits.
void count_events(catalog::Kind& kind, size_t events);

// Runs `write`. If it fails with a conflict or a rejection, that counts at once, for each kind.
void counting_refusals(catalog::Kind& kind, pg::Callback<void()> write);
void counting_refusals(pg::Texts kinds, pg::Callback<void()> write);

// Counts one job as done, or one attempt as failed, once the transaction commits.
void count_job(catalog::Kind& kind, int32 effect, Figure outcome);

// For a new effect, which may have been given the number of a dropped one.
void reset_jobs(catalog::Kind& kind, int32 effect);

}  // namespace journal::stats
