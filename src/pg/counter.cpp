#include "pg/counter.h"

extern "C" {
#include <access/xloginsert.h>
#include <commands/sequence.h>
#include <storage/bufmgr.h>
}

namespace journal::pg {
namespace {

// As nextval does, one WAL record covers this many later draws. A crash skips them.
constexpr int64 logged_ahead = 32;

Form_pg_sequence_data state_of(const HeapTupleData& tuple) {
  return reinterpret_cast<Form_pg_sequence_data>(GETSTRUCT(&tuple));
}

void log_state(Relation sequence, Buffer buffer, const HeapTupleData& tuple) {
  xl_seq_rec record;
#if PG_VERSION_NUM >= 160000
  record.locator = sequence->rd_locator;
#else
  record.node = sequence->rd_node;
#endif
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

void LockedCounter::advance_to(int64 value) {
  const int64 step = value - last();
  if (step <= 0) return;
  const Form_pg_sequence_data state = state_of(tuple_);
  // First, so that a checkpoint which begins after the test below still writes this draw.
  MarkBufferDirty(buffer_);
  // Recovery starts at the last checkpoint, and would not see a record from before it.
  const bool is_covered = state->is_called && step <= state->log_cnt &&
                          PageGetLSN(BufferGetPage(buffer_)) > GetRedoRecPtr();
  const int64 spare =
      is_covered ? state->log_cnt - step : std::min(logged_ahead, PG_INT64_MAX - value);

  START_CRIT_SECTION();
  state->is_called = true;
  if (!is_covered && RelationNeedsWAL(relation_)) {
    state->last_value = value + spare;
    state->log_cnt = 0;
    log_state(relation_, buffer_, tuple_);
  }
  state->last_value = value;
  state->log_cnt = spare;
  END_CRIT_SECTION();
}

XLogRecPtr LockedCounter::logged_at() const { return PageGetLSN(BufferGetPage(buffer_)); }

void LockedCounter::release() {
  UnlockReleaseBuffer(buffer_);
  relation_close(relation_, NoLock);
}

}  // namespace journal::pg
