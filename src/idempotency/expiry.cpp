#include "idempotency/expiry.h"

#include "background/wake.h"
#include "background/work.h"
#include "catalog/private_table.h"
#include "pg/index_scan.h"
#include "pg/query.h"

namespace journal::idempotency {
namespace {

int ttl_seconds = 7 * SECS_PER_DAY;

// Removes the expired rows of one table.
class Sweeper {
 public:
  constexpr Sweeper(const char* table, const char* index) : table_(table), index_(index) {}

  // Removes up to `limit` without waiting for anyone, and says whether more are left.
  bool sweep(int limit, TimestampTz now) {
    // Until vacuum, the index begins with entries of removed rows. So a sweep starts where the last
    // one ended, and only once a minute from the beginning, for rows whose removal was rolled back.
    if (now >= restart_at_) {
      reached_ = DT_NOBEGIN;
      restart_at_ = now + USECS_PER_MINUTE;
    }

    std::array<ScanKeyData, 2> keys;
    ScanKeyInit(keys.data(), 1, BTGreaterEqualStrategyNumber, F_TIMESTAMPTZ_GE,
                TimestampTzGetDatum(reached_));
    ScanKeyInit(&keys[1], 1, BTLessStrategyNumber, F_TIMESTAMPTZ_LT, TimestampTzGetDatum(now));
    int removed = 0;
    TimestampTz next = now;
    catalog::PrivateTable::Opened table(table_);
    // The index is found by name each time, because REINDEX CONCURRENTLY gives it another oid.
    pg::IndexScan scan(table.relation(), catalog::private_relation(index_));
    // SnapshotSelf takes no predicate locks, which would make serializable writers fail each other.
    scan.start(keys, SnapshotSelf);
    while (TupleTableSlot* slot = scan.next()) {
      if (removed == limit) {
        bool is_null = false;
        next = DatumGetTimestampTz(slot_getattr(slot, expires_at_number, &is_null));
        break;
      }
      removed += table.writer().remove(slot->tts_tid, LockWaitSkip) == TM_Ok;
    }
    scan.close();
    table.close();
    reached_ = next;
    return next != now;
  }

 private:
  // The same in both tables.
  static constexpr AttrNumber expires_at_number = 3;

  catalog::PrivateTable table_;
  const char* index_;
  TimestampTz reached_ = DT_NOBEGIN;
  TimestampTz restart_at_ = DT_NOBEGIN;
};

bool sweep(int limit, TimestampTz now) {
  static Sweeper answers("answers", "answers_expiry");
  static Sweeper write_keys("write_keys", "write_keys_expiry");
  const bool has_more = answers.sweep(limit, now);
  return write_keys.sweep(limit, now) || has_more;
}

// A B-tree stores equal values once, which saves two thirds of the index on the time. So a
// session's keys share their time in small groups, each of which may outlive the setting by a
// thousandth of it, and a minute at most. A sweep goes back to the start of the group in which it
// stopped, which is why groups are small.
TimestampTz shared_expiry(TimestampTz now) {
  constexpr int keys_per_group = 64;
  static TimestampTz shared = DT_NOBEGIN;
  static int keys_in_group = 0;
  const int64 ttl = ttl_seconds * USECS_PER_SEC;
  const TimestampTz latest = now + ttl + std::min<int64>(ttl / 1000, USECS_PER_MINUTE);
  if (keys_in_group == keys_per_group || shared < now + ttl || shared > latest) {
    shared = latest;
    keys_in_group = 0;
  }
  ++keys_in_group;
  return shared;
}

std::optional<TimestampTz> next_expiry() {
  static pg::Query query(R"(
    SELECT least((SELECT min(expires_at) FROM journal_private.answers),
                 (SELECT min(expires_at) FROM journal_private.write_keys)))");
  const auto next = query.run()[0].maybe<pg::Instant>(0);
  return next ? std::optional(next->microseconds) : std::nullopt;
}

pg::Texts tasks() { return background::one_task_if(next_expiry().has_value()); }

background::Due remove_expired(std::string_view /*task*/) {
  constexpr int batch = 1000;
  background::Due due = background::at_once;
  background::transact([&] {
    if (sweep(batch, GetCurrentTimestamp())) return;
    const std::optional<TimestampTz> next = next_expiry();
    if (!next) background::review_at_commit();
    due = std::max(next.value_or(background::when_woken), background::due_in(1000));
  });
  return due;
}

}  // namespace

pg::Instant expiry_of_new_key(Expiry expiry) {
  const TimestampTz now = GetCurrentTimestamp();

  // A session's first key counts, so that short sessions do their share.
  constexpr int keys_per_sweep = 16;
  static uint64 keys = 0;
  if (keys++ % keys_per_sweep == 0) sweep(4 * keys_per_sweep, now);

  // The worker removes the last ones, and may not know yet that there are any.
  static TimestampTz told_worker_at = 0;
  if (now - told_worker_at >= USECS_PER_MINUTE) {
    background::review_at_commit();
    told_worker_at = now;
  }
  return {expiry == Expiry::shared ? shared_expiry(now) : now + ttl_seconds * USECS_PER_SEC};
}

const background::Duty expiry_duty{.topic = "idempotency keys",
                                   .process = background::Process::supervisor,
                                   .tasks = tasks,
                                   .run = remove_expired};

void define_expiry_settings() {
  DefineCustomIntVariable("journal.idempotency_ttl", "How long a new idempotency key is kept.",
                          nullptr, &ttl_seconds, ttl_seconds, 1, PG_INT32_MAX, PGC_USERSET,
                          GUC_UNIT_S, nullptr, nullptr, nullptr);
}

}  // namespace journal::idempotency
