#include "projection/locks.h"

#include "catalog/cache.h"
#include "pg/transaction.h"
#include "projection/projection.h"

extern "C" {
#include <common/hashfn.h>
#include <storage/latch.h>
#include <storage/proc.h>
#include <utils/wait_event.h>
}

namespace journal::projection {
namespace {

// Past the default deadlock_timeout, which is when autovacuum gives way.
constexpr int max_patience_ms = 1600;

LOCKTAG turn_of(std::string_view name) {
  static catalog::PrivateRelation projections("projections");
  const uint64 hash = hash_bytes_extended(reinterpret_cast<const unsigned char*>(name.data()),
                                          static_cast<int>(name.size()), 0);
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, MyDatabaseId, projections.oid(), static_cast<uint32>(hash),
                     static_cast<uint16>(hash >> 32));
  return tag;
}

bool acquire(std::string_view name, bool past_commit, bool only_if_free) {
  const LOCKTAG tag = turn_of(name);
  return LockAcquire(&tag, ExclusiveLock, past_commit, only_if_free) != LOCKACQUIRE_NOT_AVAIL;
}

}  // namespace

void take_turn(std::string_view name) { acquire(name, false, false); }
bool try_turn(std::string_view name) { return acquire(name, false, true); }
void keep_turn(std::string_view name) { acquire(name, true, false); }

void release_turn(std::string_view name) {
  const LOCKTAG tag = turn_of(name);
  LockRelease(&tag, ExclusiveLock, true);
}

bool WriterHold::try_to_take(pg::Texts kinds) {
  size_t locked = 0;
  const auto lock_all = [&] {
    for (; locked < kinds.size(); ++locked) {
      catalog::lock_kind(kinds[(first_ + locked) % kinds.size()], catalog::Intent::define);
    }
  };
  // The session's own lock_timeout has the last word.
  if (LockTimeout > 0 && LockTimeout <= patience_ms_) {
    lock_all();
    return true;
  }
  ErrorData* error = pg::attempt([&] {
    pg::with_local_settings([&] {
      pg::set_local("lock_timeout", psprintf("%d", patience_ms_));
      lock_all();
    });
  });
  if (error == nullptr) return true;
  if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
      error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED) {
    pg::raise_again(error);
  }
  first_ += locked;
  (void)WaitLatch(nullptr, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, std::min(patience_ms_, 500),
                  PG_WAIT_EXTENSION);
  CHECK_FOR_INTERRUPTS();
  patience_ms_ = std::min(2 * patience_ms_, std::max(max_patience_ms, LockTimeout));
  return false;
}

void WriterHold::take(pg::Texts kinds) {
  while (!try_to_take(kinds)) {
  }
}

}  // namespace journal::projection
