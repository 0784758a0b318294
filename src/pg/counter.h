// A sequence that counts up by one, held still by its page's lock.
//
// Unlike nextval and setval, it draws many numbers in one step, never goes back, lets the caller
// act before anyone else can draw, and leaves the session's lastval alone.
#pragma once

#include "pg/postgres.h"

namespace journal::pg {

class LockedCounter {
 public:
  enum class To : uint8_t { read, advance };

  // Until `release`, do nothing that may wait. To advance it, have a transaction id first.
  LockedCounter(Oid sequence, To purpose);

  // 0 before the first draw.
  int64 last() const;
  // Does nothing unless `value` is higher than the last.
  void advance_to(int64 value);
  // Where the WAL record ends that keeps a crash from taking it back below the last.
  XLogRecPtr logged_at() const;
  void release();

 private:
  Relation relation_;
  Buffer buffer_;
  HeapTupleData tuple_{};
};

}  // namespace journal::pg
