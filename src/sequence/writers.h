// Which transactions have drawn a seq that a snapshot cannot see, in memory shared by the cluster.
//
// Each backend has a slot, which holds the first seq that its open transaction drew. Later draws
// are higher, so they do not matter to the horizon. A rollback of that first draw clears the slot.
//
// A commit cannot just clear it, because a snapshot that was taken earlier still does not see the
// events, and its owner may ask for the horizon at any later time. So a commit is first added to a
// ring of the latest commits, and only then leaves its slot. Readers take no lock, and look in the
// opposite order: at the slots, then at the ring. One that finds a slot already cleared is thus
// sure to find the commit in the ring. In the other order, a writer could move between the two
// looks and be missed by both.
//
// A prepared transaction would outlive both its slot and a restart, so a writer may not prepare.
#pragma once

#include "pg/postgres.h"

namespace journal::sequence {

void watch_transactions_for_writers();

// Finds this backend's slot. It may raise, so it is called before the sequence is locked.
void prepare_to_draw();
// Fills the slot while the sequence is locked. It neither raises nor waits.
void announce_draw(int64 seq);

// Call it before drawing numbers for events whose tags are not held: see tag/locks.h.
void announce_drawing_ahead();

struct OpenTransaction {
  TransactionId transaction;
  VirtualTransactionId virtual_id;
  bool has_drawn_ahead;
};

// This database's other open transactions that have drawn a seq up to `through`.
std::span<const OpenTransaction> open_writers_through(int64 through);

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

}  // namespace journal::sequence
