#include "projection/cursor.h"

#include "background/duty.h"
#include "common/error.h"
#include "pg/query.h"
#include "pg/text.h"
#include "pg/transaction.h"
#include "sequence/horizon.h"
#include "sequence/waiters.h"

namespace journal::projection {
namespace {

// A batch should take much longer than its commit. But it must stay short, because a read model's
// row gets slower with each update in one transaction.
constexpr int batch_ms = 25;
constexpr int hold_ms = 200;

void set_follows(std::string_view name, bool follows) {
  static pg::Query query("UPDATE journal_private.projections SET follows = $2 WHERE name = $1");
  query.run({name, follows}, pg::Sees::latest_for_write);
}

}  // namespace

std::optional<Cursor> find_cursor(std::string_view name) {
  static pg::Query query(R"(
    SELECT after_seq, live_after, failures, coalesce(retry_at, '-infinity')
    FROM journal_private.projection_cursors WHERE name = $1)");
  const pg::Rows rows = query.run({name}, pg::Sees::latest);
  if (rows.empty()) return std::nullopt;
  return Cursor{rows[0].get<int64>(0), rows[0].get<int64>(1), rows[0].get<int32>(2),
                rows[0].get<pg::Instant>(3).microseconds};
}

Cursor cursor_of(const Projection& projection) {
  const std::optional<Cursor> cursor = find_cursor(projection.name);
  if (!cursor) {
    Error(Code::bad_definition, "%s has lost its cursor", projection.label)
        .hint("Finish the restore, or call journal.rebuild.")
        .raise();
  }
  return *cursor;
}

void move_cursor(std::string_view name, int64 after_seq, int64 live_after) {
  static pg::Query query(R"(
    INSERT INTO journal_private.projection_cursors VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE
    SET after_seq = $2, live_after = $3, failures = 0, failed_seq = NULL, error = NULL,
        retry_at = NULL)");
  query.run({name, after_seq, live_after}, pg::Sees::latest_for_write);
  sequence::wake_waiters_at_commit();
}

void record_failure(std::string_view name, const Cursor& cursor, std::optional<int64> seq,
                    const ErrorData& error) {
  static pg::Query query(R"(
    UPDATE journal_private.projection_cursors
    SET failures = $2, failed_seq = $3, error = $4, retry_at = $5 WHERE name = $1)");
  query.run({name, cursor.failures, seq, pg::error_text(error), pg::Instant{cursor.retry_at}},
            pg::Sees::latest_for_write);
}

void drop_cursor(std::string_view name) {
  static pg::Query query("DELETE FROM journal_private.projection_cursors WHERE name = $1");
  query.run({name}, pg::Sees::latest_for_write);
  sequence::wake_waiters_at_commit();
}

Replay next_batch(const Cursor& cursor) {
  return {.after = cursor.after_seq,
          .through = sequence::horizon(),
          .live_after = cursor.live_after,
          .deadline = background::due_in(batch_ms)};
}

bool advance(Projection& projection, Replay& batch) {
  const int64 before = batch.after;
  const bool finished = batch.run(projection);
  if (batch.after != before) move_cursor(projection.name, batch.after, batch.live_after);
  return finished;
}

void start_following(const Projection& projection) {
  const int64 newest = newest_event(projection.kinds, Among::committed_and_own).seq;
  move_cursor(projection.name, newest, newest);
  set_follows(projection.name, true);
}

bool stop_following(Projection& projection, TimestampTz deadline, background::Progress* progress) {
  const Cursor cursor = cursor_of(projection);
  // No writer is open, so no event can appear below one that is there: the horizon does not matter.
  Replay rest{.after = cursor.after_seq,
              .live_after = cursor.live_after,
              .deadline = deadline,
              .progress = progress};
  // Each round after the first takes what the handler appended in the one before.
  for (int round = 0; newest_event(projection.kinds, Among::committed_and_own).seq > rest.after;
       ++round) {
    if (round > 0 && GetCurrentTimestamp() >= deadline) return false;
    if (round > max_chain) refuse_runaway("a longer chain", max_chain);
    if (IsolationUsesXactSnapshot()) {
      Error(Code::bad_definition, "%s can be filled only at READ COMMITTED", projection.label)
          .hint("Begin with SET TRANSACTION ISOLATION LEVEL READ COMMITTED.")
          .raise();
    }
    pg::as_new_statement([&] { advance(projection, rest); });
  }
  drop_cursor(projection.name);
  set_follows(projection.name, false);
  return true;
}

TimestampTz brief_deadline() { return background::due_in(hold_ms); }

}  // namespace journal::projection
