#include "store/horizon.h"

#include "catalog/replica.h"
#include "pg/query.h"
#include "store/merge.h"
#include "store/writers.h"

namespace journal::store {
namespace {

// Below one xmax transactions only end, so snapshots that agree in these see the same commits.
struct View {
  TimestampTz transaction_start;
  TransactionId xmin;
  TransactionId xmax;
  uint32 running;

  bool operator==(const View&) const = default;
};

// Keeps the horizon of one snapshot from falling when the ring moves past it.
struct {
  View view;
  int64 horizon;
} latest{};

int64 stored_mark() {
  static pg::Query query("SELECT seq FROM journal_private.mark");
  const pg::Rows rows = query.run({}, pg::Sees::caller);
  return rows.empty() ? 0 : rows[0].get<int64>(0);
}

int64 end_of_run(int64 seq) {
  each_merged_event(lock_every_kind(), seq, PG_INT64_MAX, [&](catalog::Kind&, const Event& event) {
    if (event.seq() != seq + 1) return false;
    ++seq;
    return true;
  });
  return seq;
}

std::optional<int64> horizon_by_writers(Snapshot snapshot) {
  // Also after a promotion: this server never knew the writers that such a snapshot misses.
  if (snapshot->takenDuringRecovery) return std::nullopt;
  // First, because a writer that draws during the look at the others may be overlooked.
  const int64 last_drawn = last_drawn_seq();
  const std::optional<int64> unseen = lowest_unseen_seq(snapshot);
  if (!unseen) return std::nullopt;
  return std::min(last_drawn, *unseen - 1);
}

}  // namespace

int64 horizon() {
  if (catalog::is_replica()) return 0;
  Snapshot snapshot = GetActiveSnapshot();
  const std::optional<int64> exact = horizon_by_writers(snapshot);
  const View view{GetCurrentTransactionStartTimestamp(), snapshot->xmin, snapshot->xmax,
                  snapshot->xcnt};
  const bool is_same = !snapshot->takenDuringRecovery && latest.view == view;
  const int64 floor = is_same ? latest.horizon : 0;
  const int64 result = exact ? *exact : end_of_run(std::max(floor, stored_mark()));
  latest = {view, result};
  return result;
}

bool advance_mark() {
  static pg::Query store(R"(
    INSERT INTO journal_private.mark VALUES (true, $1)
    ON CONFLICT (only_row) DO UPDATE SET seq = $1 WHERE mark.seq < $1)");
  const int64 seq = horizon();
  return seq > stored_mark() && store.run({seq}).processed > 0;
}

}  // namespace journal::store
