// The worker's part of journal.status.
#pragma once

#include "pg/postgres.h"

namespace journal::background {

struct Status {
  // running, starting, waiting, stopped or off
  const char* state;
  // Why work waits, or null.
  const char* problem;
  std::optional<int32> pid;
  int32 runners;
  // The last error that escaped a duty, or null.
  const char* error;
  TimestampTz failed_at;
};

Status status();

}  // namespace journal::background
