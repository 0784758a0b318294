// How far a projection has come that is async or being rebuilt. The cursor moves in the transaction
// that runs the handler, so each event applies once. Changing it takes the projection's lock.
#pragma once

#include "background/wake.h"
#include "projection/replay.h"

namespace journal::projection {

struct Cursor {
  int64 after_seq;
  // Events up to here are replayed, and not new to the projection: its handler may not append for
  // them.
  int64 live_after;
  int32 failures = 0;
  TimestampTz retry_at = DT_NOBEGIN;
};

constexpr const char* task_topic = "projection";
inline background::TaskId task_id(std::string_view name) {
  return background::task_id(task_topic, name);
}

// As of now, at any isolation level.
std::optional<Cursor> find_cursor(std::string_view name);
// Raises if it is missing.
Cursor cursor_of(const Projection& projection);

// Also forgets failures.
void move_cursor(std::string_view name, int64 after_seq, int64 live_after);
void record_failure(std::string_view name, const Cursor& cursor, std::optional<int64> seq,
                    const ErrorData& error);
void drop_cursor(std::string_view name);

// One batch from the cursor up to the horizon of the active snapshot.
Replay next_batch(const Cursor& cursor);
// Runs it and moves the cursor. True if no event of the batch is left.
bool advance(Projection& projection, Replay& batch);

// With the writers held: from here on they leave the projection to a cursor.
void start_following(const Projection& projection);
// With the writers held: handles all that is left, and hands the projection back to the writers.
// False if the deadline came first.
bool stop_following(Projection& projection, TimestampTz deadline,
                    background::Progress* progress = nullptr);
// How long writers are held for that, besides one call of the handler.
TimestampTz brief_deadline();

}  // namespace journal::projection
