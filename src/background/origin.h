// Telling the original database from a restored or copied one, which must run no job unasked.
#pragma once

#include "pg/postgres.h"

namespace journal::background {

// Cached, so cheap enough for every write.
bool is_activated();

// For a write that queues a job: one WARNING a transaction, unless the database is activated.
void warn_unless_activated();

// From here on this database counts as the original.
void record_as_original();

}  // namespace journal::background
