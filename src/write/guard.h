// The guard: a trigger on both of a kind's tables that refuses writes which go around the journal.
#pragma once

#include "pg/postgres.h"
#include "write/plain_writes.h"

namespace journal::write {

// Raises DIRECT_WRITE unless the write is the journal's own, the owner's surgery, or an update of
// none but the application's columns. On a table that takes plain writes, it records them instead.
void guard(const TriggerData& trigger);

// Whether the table's owner has switched journal.allow_direct_writes on.
bool is_surgery(Oid table);
// Writes to this table or partition are neither refused nor recorded: they are surgery or a
// restore.
bool is_exempt(Oid table, bool is_insert);

}  // namespace journal::write
