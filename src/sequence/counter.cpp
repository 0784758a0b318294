#include "sequence/counter.h"

#include <atomic>

#include "pg/compat.h"
#include "pg/shared.h"

extern "C" {
#include <access/xloginsert.h>
#include <commands/sequence.h>
#include <common/hashfn.h>
#include <storage/bufmgr.h>
#include <storage/fd.h>
}

namespace journal::sequence {
namespace {

// What all counters share from one start of the server to the next.
struct Shared {
  uint64 backup_label_hash;
  // Where the last record that advance_to wrote ends, by database. Databases that share an element
  // only make each other log more often.
  std::array<std::atomic<XLogRecPtr>, 1021> record_ends;
};

Shared* shared = nullptr;

// A base backup that is started without recovery.signal stays on its timeline. All that tells it
// from a crash is its label, which StartupXLOG renames and leaves in the data directory.
uint64 hash_backup_label() {
  FILE* file = AllocateFile(BACKUP_LABEL_OLD, PG_BINARY_R);
  if (file == nullptr) return 0;
  std::array<unsigned char, 1024> label{};
  const size_t length = fread(label.data(), 1, label.size(), file);
  FreeFile(file);
  return hash_bytes_extended(label.data(), static_cast<int>(length), 0);
}

void attach() {
  if (shared != nullptr) return;
  shared =
      static_cast<Shared*>(pg::attach_shared("journal counters", sizeof(Shared), [](void* area) {
        new (area) Shared{.backup_label_hash = hash_backup_label()};
      }));
}

std::atomic<XLogRecPtr>& own_record_end() {
  return shared->record_ends[MyDatabaseId % shared->record_ends.size()];
}

int64 stamp_of(Oid database) {
  const std::array<uint64, 4> parts{GetSystemIdentifier(), GetWALInsertionTimeLine(),
                                    shared->backup_label_hash, database};
  const auto* bytes = reinterpret_cast<const unsigned char*>(parts.data());
  return static_cast<int64>(hash_bytes_extended(bytes, sizeof(parts), 0)) | PG_INT64_MIN;
}

// Before the first draw the stamp names no database, so that a template which merely has the
// extension gives fresh databases.
int64 stamp_at(int64 value) {
  static const int64 unused = stamp_of(InvalidOid);
  static const int64 used = stamp_of(MyDatabaseId);
  return value == 0 ? unused : used;
}

// As with nextval, one WAL record covers several draws, which a crash then skips. Here it covers
// the rest of a block of 32, so the value itself says how far the log reaches.
int64 end_of_block(int64 value) { return value | 31; }

Form_pg_sequence_data state_of(const HeapTupleData& tuple) {
  return reinterpret_cast<Form_pg_sequence_data>(GETSTRUCT(&tuple));
}

void log_state(Relation sequence, Buffer buffer, const HeapTupleData& tuple) {
  xl_seq_rec record;
  pg::set_relation_file(record, sequence);
  XLogBeginInsert();
  XLogRegisterBuffer(0, buffer, REGBUF_WILL_INIT);
  XLogRegisterData(reinterpret_cast<char*>(&record), sizeof(record));
  XLogRegisterData(reinterpret_cast<char*>(tuple.t_data), tuple.t_len);
  const XLogRecPtr end = XLogInsert(RM_SEQ_ID, XLOG_SEQ_LOG);
  PageSetLSN(BufferGetPage(buffer), end);
}

}  // namespace

LockedCounter::LockedCounter(Oid sequence, To purpose)
    : relation_(relation_open(sequence, purpose == To::read ? AccessShareLock : RowExclusiveLock)),
      buffer_(ReadBuffer(relation_, 0)) {
  attach();
  LockBuffer(buffer_, purpose == To::read ? BUFFER_LOCK_SHARE : BUFFER_LOCK_EXCLUSIVE);
  Page page = BufferGetPage(buffer_);
  ItemId item = PageGetItemId(page, FirstOffsetNumber);
  tuple_.t_data = reinterpret_cast<HeapTupleHeader>(PageGetItem(page, item));
  tuple_.t_len = ItemIdGetLength(item);
}

int64 LockedCounter::last() const {
  const Form_pg_sequence_data state = state_of(tuple_);
  return state->is_called ? state->last_value : state->last_value - 1;
}

bool LockedCounter::is_copied() const {
  return !RecoveryInProgress() && state_of(tuple_)->log_cnt != stamp_at(last());
}

// Whether recovery would bring the counter to `value` or beyond.
//
// Recovery starts at the last checkpoint, so the page's record must be younger than that. This is
// all that nextval asks, but it is not enough: the record may be an image of the page, as CREATE
// DATABASE logs it, and replaying that gives the value of that moment and not the end of its block.
// So the record must also be the one that advance_to wrote.
bool LockedCounter::is_logged_through(int64 value) const {
  return value <= end_of_block(last()) && logged_at() > GetRedoRecPtr() &&
         logged_at() == own_record_end().load(std::memory_order_relaxed);
}

void LockedCounter::advance_to(int64 value) {
  value = std::max(value, last());
  const Form_pg_sequence_data state = state_of(tuple_);
  const int64 stamp = stamp_at(value);
  // The page is dirtied first, so that a checkpoint which begins after the test below still writes
  // this draw to disk.
  MarkBufferDirty(buffer_);
  const bool must_log =
      RelationNeedsWAL(relation_) && (state->log_cnt != stamp || !is_logged_through(value));

  START_CRIT_SECTION();
  state->log_cnt = stamp;
  // A sequence cannot hold 0. It spells that as 1, not yet called.
  state->is_called = value > 0;
  if (must_log) {
    state->last_value = value > 0 ? end_of_block(value) : 1;
    log_state(relation_, buffer_, tuple_);
    own_record_end().store(logged_at(), std::memory_order_relaxed);
  }
  state->last_value = std::max<int64>(value, 1);
  END_CRIT_SECTION();
}

XLogRecPtr LockedCounter::logged_at() const { return PageGetLSN(BufferGetPage(buffer_)); }

void LockedCounter::release() {
  UnlockReleaseBuffer(buffer_);
  relation_close(relation_, NoLock);
}

}  // namespace journal::sequence
