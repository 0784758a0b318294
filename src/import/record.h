// One row of a source, and naming it in errors.
#pragma once

#include "common/error.h"
#include "pg/value.h"

namespace journal::importing {

// The row of the source that a record's cause_seq names.
struct Cause {
  int64 rank;
  int64 version;
  std::string_view kind;
  std::string_view entity_id;
};

struct Record {
  int64 position;
  // How many rows come before it in position order.
  int64 rank;
  // Its index in the list of the source's kinds.
  uint32 kind;
  // As the key's type spells it.
  std::string_view entity_id;
  std::string_view type;
  Jsonb* data;
  Jsonb* meta;
  std::optional<int64> version;
  std::optional<TimestampTz> recorded_at;
  std::optional<pg_uuid_t> id;
  std::optional<pg_uuid_t> command_id;
  std::optional<pg_uuid_t> correlation_id;
  std::optional<TimestampTz> erased_at;
  std::optional<Cause> cause;
};

[[noreturn]] void raise_at(ErrorData* error, int64 position);

// An error of `body` keeps its SQLSTATE and gains the position that `position_of_error()` then
// gives.
template <class Body, class PositionOfError>
void with_position_in_errors(Body&& body, PositionOfError&& position_of_error) {
  ErrorData* error = pg::intercept(body);
  if (error == nullptr) return;
  const std::optional<int64> position = position_of_error();
  if (position && !pg::is_transient(*error)) raise_at(error, *position);
  pg::raise_again(error);
}

}  // namespace journal::importing
