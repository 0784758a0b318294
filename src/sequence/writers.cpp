#include "sequence/writers.h"

#include <atomic>

#include "pg/memory.h"
#include "pg/shared.h"
#include "sequence/waiters.h"

extern "C" {
#include <access/transam.h>
#include <storage/proc.h>
#include <storage/spin.h>
}

namespace journal::sequence {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;
constexpr auto acquire = std::memory_order_acquire;
constexpr auto release = std::memory_order_release;

// A slot fills a cache line, so that writers do not disturb one another.
struct Slot {
  std::atomic<int64> first_seq;  // 0: none
  std::atomic<TimestampTz> since;
  std::atomic<Oid> database;
  std::atomic<bool> draws_ahead;
  std::array<char, 43> padding;
};

struct Commit {
  std::atomic<int64> first_seq;
  // This commit and all before it ended before this transaction id was given out.
  std::atomic<uint64> ended_before;
  std::atomic<TransactionId> transaction;
  std::atomic<Oid> database;
};

constexpr uint64 ring_size = 32768;

// The commit at position n is in commits[n % ring_size], and `count` is the next position. Writers
// append under the spinlock. In shared memory the ring is followed by the slots, which are indexed
// like the server's own array of processes, ProcGlobal->allProcs.
struct Ring {
  std::array<Commit, ring_size> commits;
  std::atomic<uint64> count;
  uint64 latest_ended_before;
  slock_t append_lock;
  std::array<char, 64> padding;
};

Ring* attached = nullptr;

size_t shared_bytes() { return sizeof(Ring) + sizeof(Slot) * MaxBackends; }

Ring& ring() {
  if (attached == nullptr) {
    attached =
        static_cast<Ring*>(pg::attach_shared("journal writers", shared_bytes(), [](void* area) {
          memset(area, 0, shared_bytes());
          SpinLockInit(&static_cast<Ring*>(area)->append_lock);
        }));
  }
  return *attached;
}

std::span<Slot> slots() {
  return {reinterpret_cast<Slot*>(&ring() + 1), static_cast<size_t>(MaxBackends)};
}

Slot* own_slot = nullptr;

// What the open transaction has drawn, less what it has rolled back.
struct Drawn {
  int64 first_seq = 0;
  TransactionId transaction = InvalidTransactionId;
  SubTransactionId first_in = InvalidSubTransactionId;
  CommandId last_by = FirstCommandId;
} drawn;

// CommitTransaction calls back after ProcArrayEndTransaction, so new snapshots already see this
// commit, and any transaction id from `next_id` on is given out after it. Taking the maximum keeps
// ended_before from falling along the ring when two writers overtake each other here.
void remember_commit() {
  const uint64 next_id = U64FromFullTransactionId(ReadNextFullTransactionId());
  Ring& shared = *attached;
  SpinLockAcquire(&shared.append_lock);
  const uint64 position = shared.count.load(relaxed);
  Commit& commit = shared.commits[position % ring_size];
  shared.latest_ended_before = std::max(shared.latest_ended_before, next_id);
  commit.first_seq.store(drawn.first_seq, release);
  commit.ended_before.store(shared.latest_ended_before, release);
  commit.transaction.store(drawn.transaction, release);
  commit.database.store(MyDatabaseId, release);
  shared.count.store(position + 1, release);
  SpinLockRelease(&shared.append_lock);
}

void clear_slot() {
  own_slot->first_seq.store(0, release);
  own_slot->draws_ahead.store(false, release);
  drawn = {};
  wake_waiters_now();
}

void on_transaction(XactEvent event, void* /*unused*/) {
  if (drawn.first_seq == 0) return;
  if (event == XACT_EVENT_PRE_PREPARE) {
    ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("cannot PREPARE a transaction that has written journal events"),
                    errdetail("Readers of the feed could pass its events before it commits."),
                    errhint("Commit it in one phase, and reach other systems through an effect.")));
  }
  // The commit must be in the ring before it leaves the slot, or a reader could miss it in both.
  if (event == XACT_EVENT_COMMIT) remember_commit();
  if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT) clear_slot();
}

// A subtransaction's children have higher ids than it has, so this also finds a first draw in a
// child that was released. All later draws are rolled back with the first.
void on_subtransaction(SubXactEvent event, SubTransactionId ending, SubTransactionId /*parent*/,
                       void* /*unused*/) {
  if (event == SUBXACT_EVENT_ABORT_SUB && drawn.first_in >= ending) clear_slot();
}

// The snapshot's xmax with its epoch, as the server's FullXidRelativeTo finds it.
uint64 full_xmax(Snapshot snapshot) {
  const uint64 next_id = U64FromFullTransactionId(ReadNextFullTransactionId());
  return next_id - static_cast<uint32>(static_cast<uint32>(next_id) - snapshot->xmax);
}

// Walks the ring from the newest commit back to where the snapshot sees all the rest.
//
// A snapshot's xmax is one more than the highest transaction id that had ended when it was taken.
// If an entry's ended_before is below xmax, then a transaction that got its id after this commit
// had ended by that time. So this commit and all earlier ones are visible, and the walk can stop.
//
// A writer may overwrite an entry while it is read. It does so only once `count` is a whole ring
// ahead of that entry, so `count` is read again after the fields and before they are trusted.
std::optional<int64> lowest_unseen_commit(Snapshot snapshot) {
  const Ring& shared = ring();
  const uint64 xmax = full_xmax(snapshot);
  const uint64 count = shared.count.load(acquire);
  int64 lowest = PG_INT64_MAX;
  for (uint64 position = count; position-- > 0;) {
    const Commit& commit = shared.commits[position % ring_size];
    const int64 first_seq = commit.first_seq.load(acquire);
    const uint64 ended_before = commit.ended_before.load(acquire);
    const TransactionId transaction = commit.transaction.load(acquire);
    const Oid database = commit.database.load(acquire);
    if (shared.count.load(acquire) - position >= ring_size) return std::nullopt;
    if (ended_before < xmax) break;
    if (database == MyDatabaseId && first_seq < lowest &&
        XidInMVCCSnapshot(transaction, snapshot)) {
      lowest = first_seq;
    }
  }
  return lowest;
}

}  // namespace

void watch_transactions_for_writers() {
  RegisterXactCallback(on_transaction, nullptr);
  RegisterSubXactCallback(on_subtransaction, nullptr);
}

void prepare_to_draw() {
  if (own_slot != nullptr) return;
  prepare_to_wake();
  own_slot = &slots()[MyProc - ProcGlobal->allProcs];
  own_slot->database.store(MyDatabaseId, release);
}

void announce_draw(int64 seq) {
  drawn.last_by = GetCurrentCommandId(false);
  if (drawn.first_seq != 0) return;
  drawn.first_seq = seq;
  drawn.transaction = GetTopTransactionIdIfAny();
  drawn.first_in = GetCurrentSubTransactionId();
  // The later of the two, because a procedure's statement spans many transactions.
  own_slot->since.store(
      std::max(GetCurrentStatementStartTimestamp(), GetCurrentTransactionStartTimestamp()),
      relaxed);
  own_slot->first_seq.store(seq, release);
}

void announce_drawing_ahead() {
  prepare_to_draw();
  own_slot->draws_ahead.store(true, release);
}

// A process's ids are read without a lock, so its slot is read again afterwards: if that is still
// the same, they belong to the transaction that drew. One that has no id any more has ended.
std::span<const OpenTransaction> open_writers_through(int64 through) {
  pg::Vector<OpenTransaction> writers;
  const std::span<Slot> all = slots();
  for (const Slot& slot : all) {
    const int64 first_seq = slot.first_seq.load(acquire);
    if (first_seq == 0 || first_seq > through || &slot == own_slot) continue;
    if (slot.database.load(acquire) != MyDatabaseId) continue;
    const volatile PGPROC& process = ProcGlobal->allProcs[&slot - all.data()];
    OpenTransaction writer{.has_drawn_ahead = slot.draws_ahead.load(acquire)};
    GET_VXID_FROM_PGPROC(writer.virtual_id, process);
    pg_read_barrier();
    writer.transaction = process.xid;
    pg_read_barrier();
    if (TransactionIdIsValid(writer.transaction) && slot.first_seq.load(acquire) == first_seq) {
      writers.push_back(writer);
    }
  }
  return std::span(writers);
}

std::optional<OpenWriter> oldest_open_writer() {
  std::optional<OpenWriter> oldest;
  const std::span<Slot> all = slots();
  for (const Slot& slot : all) {
    const int64 first_seq = slot.first_seq.load(acquire);
    if (first_seq == 0 || &slot == own_slot || slot.database.load(acquire) != MyDatabaseId)
      continue;
    if (!oldest || first_seq < oldest->first_seq) {
      oldest = {first_seq, ProcGlobal->allProcs[&slot - all.data()].pid, slot.since.load(relaxed)};
    }
  }
  return oldest;
}

std::optional<int64> lowest_unseen_seq(Snapshot snapshot) {
  // The slots are read before the ring, since a commit moves from the one to the other.
  const std::optional<OpenWriter> open = oldest_open_writer();
  std::optional<int64> lowest = lowest_unseen_commit(snapshot);
  if (!lowest) return std::nullopt;
  if (open) lowest = std::min(*lowest, open->first_seq);
  // A snapshot sees its own transaction's events only if earlier commands wrote them.
  if (drawn.first_seq != 0 && drawn.last_by >= snapshot->curcid) {
    lowest = std::min(*lowest, drawn.first_seq);
  }
  return lowest;
}

}  // namespace journal::sequence
