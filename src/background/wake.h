// What a session tells the background worker.
#pragma once

#include "pg/postgres.h"

namespace journal::background {

// A hash of a duty's topic and a lane's name, the same in every process. Worth caching.
enum class Lane : uint64 { none = 0 };
Lane lane_of(std::string_view topic, std::string_view name = "");

// Makes the lane due once this transaction has committed, and starts the worker if there is none.
// Cheap enough for every write. A lane that no duty lists is ignored.
void wake_at_commit(Lane lane);

// The same without waiting for a commit.
void wake_now(Lane lane);

// Has the worker list the lanes again once this transaction has committed.
void review_at_commit();

// Called on the way into every SQL function: starts the worker if the database should have one.
void note_call();

void watch_transactions();

}  // namespace journal::background
