#include "projection/locks.h"

#include "catalog/cache.h"
#include "pg/transaction.h"
#include "projection/projection.h"

extern "C" {
#include <storage/proc.h>
}

namespace journal::projection {
namespace {

// Past the default deadlock_timeout, which is when autovacuum gives way.
constexpr int max_patience_ms = 1600;

LOCKTAG lock_tag(std::string_view name) {
  static catalog::PrivateRelation projections("projections");
  const uint64 hash = pg::hash(name);
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, MyDatabaseId, projections.oid(), static_cast<uint32>(hash),
                     static_cast<uint16>(hash >> 32));
  return tag;
}

bool acquire(std::string_view name, bool past_commit, bool only_if_free) {
  const LOCKTAG tag = lock_tag(name);
  return LockAcquire(&tag, ExclusiveLock, past_commit, only_if_free) != LOCKACQUIRE_NOT_AVAIL;
}

// Waits for their transactions and not for a lock, so nobody queues behind it.
void wait_for_open_writers(std::span<catalog::Kind* const> kinds) {
  for (const catalog::Kind* kind : kinds) {
    LOCKTAG table;
    SET_LOCKTAG_RELATION(table, MyDatabaseId, kind->events.oid);
    WaitForLockers(table, static_cast<LOCKMODE>(catalog::Intent::define), false);
  }
}

}  // namespace

void lock_projection(std::string_view name) { acquire(name, false, false); }
bool try_lock_projection(std::string_view name) { return acquire(name, false, true); }
void lock_projection_for_session(std::string_view name) { acquire(name, true, false); }

void unlock_projection_for_session(std::string_view name) {
  const LOCKTAG tag = lock_tag(name);
  LockRelease(&tag, ExclusiveLock, true);
}

bool WriterHold::try_to_take(pg::Texts names) {
  const std::span<catalog::Kind*> kinds = lock_kinds(names);
  const int session_timeout_ms = LockTimeout;
  const auto waiting_at_most = [&](int milliseconds, auto&& wait) {
    if (session_timeout_ms > 0) milliseconds = std::min(milliseconds, session_timeout_ms);
    ErrorData* error = pg::attempt([&] {
      pg::with_local_settings([&] {
        pg::set_local("lock_timeout", psprintf("%d", milliseconds));
        wait();
      });
    });
    if (error != nullptr && session_timeout_ms > 0 &&
        TimestampDifferenceExceeds(began_at_, GetCurrentTimestamp(), session_timeout_ms)) {
      pg::raise_again(error);
    }
    return error;
  };

  if (has_tried_) {
    ErrorData* error = waiting_at_most(max_patience_ms, [&] { wait_for_open_writers(kinds); });
    if (error != nullptr && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE) pg::raise_again(error);
    if (error != nullptr) return false;
  }
  has_tried_ = true;

  size_t locked = 0;
  ErrorData* error = waiting_at_most(patience_ms_, [&] {
    for (; locked < names.size(); ++locked) {
      catalog::lock_kind(names[(first_ + locked) % names.size()], catalog::Intent::define);
    }
  });
  if (error == nullptr) return true;
  if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
      error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED) {
    pg::raise_again(error);
  }
  first_ += locked;
  patience_ms_ = std::min(2 * patience_ms_, max_patience_ms);
  return false;
}

void WriterHold::take(pg::Texts kinds) {
  while (!try_to_take(kinds)) {
  }
}

}  // namespace journal::projection
