// Giving a row that is older than its journal the first event of its history.
#pragma once

#include "write/append.h"

namespace journal::recovery {

// The event must rebuild the row's managed columns exactly. Projections run; rules and effects do
// not, because the event records what is already so. Returns the version, 1.
int64 adopt(std::string_view kind, pg::Value entity_id, const write::Draft& draft, Jsonb* meta);

}  // namespace journal::recovery
