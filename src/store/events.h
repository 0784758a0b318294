// Storing events.
#pragma once

#include "store/access.h"

namespace journal::store {

// Inside store::writing, with each event's history locked.
void insert_events(catalog::Kind& kind, std::span<const Event> events, const Access& access);

}  // namespace journal::store
