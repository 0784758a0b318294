// What the extension holds of a history outside its events and its row.
#pragma once

#include "catalog/entity_id.h"

namespace journal::erasure {

// Clears snapshots, stored answers and error texts. The history must be locked.
void clear_copies(const catalog::Kind& kind, const catalog::EntityId& id);

}  // namespace journal::erasure
