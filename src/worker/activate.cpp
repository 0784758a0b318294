#include "worker/activate.h"

#include "background/origin.h"
#include "catalog/kind.h"
#include "pg/error.h"
#include "store/scan.h"
#include "store/sequence.h"

namespace journal::worker {
namespace {

// Through the index, because even planning a query on an events table can run its owner's code.
int64 highest_stored_seq() {
  int64 highest = 0;
  for (const catalog::StoredKind& stored : catalog::stored_kinds()) {
    catalog::Kind* found = catalog::find_kind(stored.name, catalog::Intent::read);
    if (found == nullptr) continue;
    catalog::with_kind(*found, [&](const catalog::Kind& kind) {
      store::each_event(
          store::scan_seq(kind, highest, PG_INT64_MAX),
          [&](const store::Event& event) {
            highest = event.seq();
            return false;
          },
          BackwardScanDirection);
    });
  }
  return highest;
}

}  // namespace

void activate() {
  PreventCommandIfReadOnly("journal.activate()");
  if (!has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER)) {
    pg::deny("must be owner of the database to activate it");
  }
  PushActiveSnapshot(GetLatestSnapshot());
  const int64 highest = highest_stored_seq();
  PopActiveSnapshot();
  // Logical replication brings the events but not the sequence.
  store::raise_sequence(highest);
  background::mark_as_original();
}

}  // namespace journal::worker
