// journal.bind.
#pragma once

#include "pg/postgres.h"

namespace journal::write {

// Replaces the meta in force. With a cause, later events also join that event's chain.
void bind(Jsonb* meta, std::optional<int64> cause_seq);

}  // namespace journal::write
