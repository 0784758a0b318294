#include "worker/activate.h"

#include "audit/log.h"
#include "background/origin.h"
#include "catalog/replica.h"
#include "define/soundness.h"
#include "pg/error.h"
#include "pg/query.h"
#include "pg/transaction.h"
#include "sequence/sequence.h"
#include "store/merge.h"
#include "tag/definition.h"
#include "tag/reindex.h"

namespace journal::worker {
namespace {

// Through the index, because even planning a query on an events table can run its owner's code.
int64 highest_stored_seq() {
  int64 highest = 0;
  pg::with_latest_snapshot([&] {
    highest =
        store::first_merged_seq(store::lock_every_kind(), 0, PG_INT64_MAX, BackwardScanDirection);
  });
  return highest;
}

// A cursor stands above the last event when the numbers before it were rolled back.
int64 highest_cursor() {
  static pg::Query highest(R"(
    SELECT greatest(0, (SELECT max(greatest(checkpoint, passed)) FROM journal_private.cursors),
      (SELECT max(greatest(after_seq, live_after)) FROM journal_private.projection_cursors),
      (SELECT seq FROM journal_private.mark)))");
  return highest.run({}, pg::Sees::latest)[0].get<int64>(0);
}

}  // namespace

void activate() {
  PreventCommandIfReadOnly("journal.activate()");
  if (!has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER)) {
    pg::deny("must be owner of the database to activate it");
  }
  const bool was_replica = catalog::is_replica();
  catalog::end_replica();
  // Logical replication brings the events but not the sequence, and so does a dump of some tables.
  const int64 highest = std::max(highest_stored_seq(), highest_cursor());
  if (was_replica || highest > sequence::last_drawn_seq()) sequence::jump_sequence(highest);
  // A restore with several jobs may have loaded a kind's definition after it made the kind's
  // tables.
  static pg::Query protect(
      "SELECT journal_private.protect_events(events_table, false) FROM journal_private.kinds");
  define::as_own_ddl([] { protect.run(); });
  // A publication of some tables brings events without their tags.
  for (const catalog::StoredKind& kind : catalog::stored_kinds()) {
    if (!was_replica || !tag::has_tags(kind.name)) continue;
    catalog::Kind* found = catalog::find_kind(kind.name, catalog::Intent::write);
    if (found != nullptr) catalog::with_kind(*found, tag::reindex_kind);
  }
  background::record_as_original();
  audit::record({"activate", {}, {}, {{"was_replica", was_replica}}});
}

}  // namespace journal::worker
