#include "background/unfinished.h"

#include "background/origin.h"
#include "pg/query.h"

namespace journal::background {
namespace {

// The last field of an advisory lock's tag, where SQL's functions put 1 or 2.
enum class Unfinished : uint16 { prepared_transaction = 0x4a01, restore };

LOCKTAG tag_of(Unfinished what) {
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 0, 0, static_cast<uint16>(what));
  return tag;
}

// No session is open between the sections of a restore, but the guards come in the last one.
bool lacks_guards() {
  static pg::Query unguarded(R"(
    SELECT FROM journal_private.kinds JOIN pg_class c ON c.oid = events_table
    WHERE NOT EXISTS (
      SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgfoid = 'journal_private.guard'::regproc))");
  return !unguarded.run({}, pg::Sees::latest).empty();
}

}  // namespace

bool has_dump_settings() {
  if (check_function_bodies) return false;
  const std::string_view path = namespace_search_path;
  return path.empty() || path == "\"\"";
}

bool is_lock_free(const LOCKTAG& tag, LOCKMODE mode) {
  if (LockAcquire(&tag, mode, true, true) == LOCKACQUIRE_NOT_AVAIL) return false;
  LockRelease(&tag, mode, true);
  return true;
}

void note_prepare() {
  const LOCKTAG tag = tag_of(Unfinished::prepared_transaction);
  LockAcquire(&tag, ShareLock, false, false);
}

bool has_prepared_transaction() {
  return !is_lock_free(tag_of(Unfinished::prepared_transaction), ExclusiveLock);
}

void note_commit() {
  static bool was_restoring = false;
  const bool is_restoring =
      has_dump_settings() && (was_restoring || TransactionIdIsValid(GetTopTransactionIdIfAny()));
  if (!is_restoring && !was_restoring) return;
  // DISCARD ALL may have released the lock, so asking for it is the way to learn whether it is
  // held.
  const LOCKTAG tag = tag_of(Unfinished::restore);
  if (LockAcquire(&tag, ShareLock, true, false) != LOCKACQUIRE_OK) {
    LockRelease(&tag, ShareLock, true);
  }
  if (!is_restoring) LockRelease(&tag, ShareLock, true);
  was_restoring = is_restoring;
}

// A restore takes its lock before it commits the guards. So the guards are looked at first: in the
// other order, the last section of a restore could begin and commit them between the two looks.
bool is_being_restored() {
  return !is_activated() &&
         (lacks_guards() || !is_lock_free(tag_of(Unfinished::restore), ExclusiveLock));
}

}  // namespace journal::background
