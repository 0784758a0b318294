// Projections that follow a cursor: the worker's duty, and waiting for it.
#pragma once

#include "background/duty.h"
#include "pg/value.h"

namespace journal::projection {

// One task for each async projection, and for each inline one whose rebuild is not finished.
background::Duty duty();

struct CatchUp {
  int64 after_seq;
  bool has_moved;
  bool has_failed;
};
// With the projection's lock: handles all that the active snapshot shows, past the horizon too. A
// failure is recorded as the worker would record it.
CatchUp catch_up(std::string_view name);

// True once the projection has all that is committed now.
bool wait_for(std::string_view name, TimestampTz deadline);

// How many committed events it has yet to handle. Nothing if there is no such projection.
std::optional<int64> lag(std::string_view name);
// When the first event past its cursor was recorded, whatever its type. Nothing if there is none.
std::optional<pg::Instant> oldest_due(std::string_view name);

}  // namespace journal::projection
