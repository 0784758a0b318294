// Which transactions have drawn a seq that a snapshot cannot see, in memory shared by the cluster.
//
// Each backend has a slot for the first seq that its open transaction drew. An abort clears it. A
// commit moves it to a ring, for the snapshots that were taken before. Readers take no lock.
#pragma once

#include "pg/postgres.h"

namespace journal::store {

void watch_transactions_for_writers();

// For next_seq. The first may raise; the second neither raises nor waits.
void prepare_to_draw();
void announce_draw(int64 seq);

struct OpenWriter {
  int64 first_seq;
  int pid;
  TimestampTz since;
};

// Of this database's other open transactions, the one that drew first.
std::optional<OpenWriter> oldest_open_writer();

// The lowest seq of a writer that is open or that the snapshot does not see, PG_INT64_MAX if there
// is none, and nothing if the ring no longer reaches back to the snapshot.
std::optional<int64> lowest_unseen_seq(Snapshot snapshot);

}  // namespace journal::store
