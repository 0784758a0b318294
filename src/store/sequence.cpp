#include "store/sequence.h"

#include "catalog/cache.h"
#include "catalog/replica.h"
#include "pg/counter.h"
#include "store/writers.h"

extern "C" {
#include <common/int.h>
}

namespace journal::store {
namespace {

using pg::LockedCounter;

catalog::PrivateRelation sequence("seq");

LockedCounter lock_to_advance() {
  PreventCommandIfReadOnly("a journal write");
  PreventCommandIfParallelMode("a journal write");
  GetTopTransactionId();
  return {sequence.oid(), LockedCounter::To::advance};
}

}  // namespace

int64 next_seq(int64 count) {
  catalog::refuse_on_replica();
  prepare_to_draw();
  LockedCounter counter = lock_to_advance();
  int64 last = 0;
  if (pg_add_s64_overflow(counter.last(), count, &last)) {
    ereport(ERROR, (errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
                    errmsg("the journal's sequence has reached its maximum")));
  }
  const int64 first = counter.last() + 1;
  // Under the lock, so that whoever sees the new last value also sees who holds it.
  announce_draw(first);
  counter.advance_to(last);
  counter.release();
  return first;
}

int64 last_drawn_seq() {
  LockedCounter counter(sequence.oid(), LockedCounter::To::read);
  const int64 last = counter.last();
  counter.release();
  return last;
}

void flush_draws() {
  if (RecoveryInProgress()) return;
  LockedCounter counter(sequence.oid(), LockedCounter::To::read);
  const XLogRecPtr end = counter.logged_at();
  counter.release();
  XLogFlush(end);
}

void raise_sequence(int64 seq) {
  LockedCounter counter = lock_to_advance();
  counter.advance_to(seq);
  counter.release();
}

}  // namespace journal::store
