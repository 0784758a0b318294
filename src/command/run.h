// Running a command: check, then the handler under the command's trace, at most once for a key.
// Only a command that has retries uses a subtransaction.
#pragma once

#include "pg/value.h"

namespace journal::command {

struct Request {
  std::string_view command;
  Jsonb* input;
  Jsonb* meta;
  std::optional<std::string_view> idempotency_key;
};

// Null if the handler returns NULL.
Jsonb* run(const Request& request);

}  // namespace journal::command
