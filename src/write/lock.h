// Holding histories until the transaction ends, without writing.
#pragma once

#include "pg/value.h"

namespace journal::write {

// Returns the current version.
int64 lock(std::string_view kind, pg::Value entity_id);

// In the byte order of the ids as the key spells them, whatever order they come in.
void lock_all(std::string_view kind, std::span<const pg::Value> entity_ids);

}  // namespace journal::write
