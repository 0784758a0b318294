// Repairing every damaged row of a kind while writers go on.
//
// An audit under one snapshot lists the damage. Each row is then locked, replayed afresh and mended
// in a short transaction. A batch that holds rows never waits for another, so it cannot deadlock
// with writers: it commits, and the next batch waits with nothing in hand.
#pragma once

#include "pg/procedure.h"

namespace journal::recovery {

struct RepairReport {
  int64 repaired;
  int64 unrepaired;
  // {repaired: [...], unrepaired: [...]}: the first hundred of each.
  Jsonb* details;
};

RepairReport repair_all(std::string_view kind, int batch_size, pg::Batches& batches);

}  // namespace journal::recovery
