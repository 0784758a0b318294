// Saved states of a history, so that a client need not fold it from the start.
// A snapshot is read and written under the privileges and policies of the events it stands for.
#pragma once

#include "pg/value.h"

namespace journal::feed {

struct SavedState {
  int64 version;
  Jsonb* state;
};

void save_snapshot(std::string_view kind, pg::Value entity_id, int32 revision, SavedState saved);
std::optional<SavedState> load_snapshot(std::string_view kind, pg::Value entity_id, int32 revision);

}  // namespace journal::feed
