// Recording plain INSERT, UPDATE, DELETE and TRUNCATE on a table whose kind takes them.
//
// An AFTER trigger alone would see the changes in the wrong order. It fires when the statement
// ends, and by then another trigger, or a function in the statement, may have changed the same row
// again in a statement of its own, whose triggers have fired already.
//
// A trigger's WHEN clause, however, is evaluated the moment the row is written. So the guards of
// such a table have one that notes where the old and the new tuple are, in one list for the
// transaction. It is true only for a statement's first row, which keeps PostgreSQL's own queue of
// triggers empty. When that one trigger fires, the whole list is recorded, in order and in batches.
// So is it before any other call that writes, which must find the histories up to date.
#pragma once

#include "catalog/kind.h"
#include "store/statement.h"

namespace journal::write {

// The WHEN clause. One of the two tuples may be null. Returns false if it has noted nothing.
bool note_plain_write(FunctionCallInfo call, Oid table, ItemPointer before, ItemPointer after);
// Takes back the note of a write that the journal has just made itself, through the executor.
void forget_own_write(TriggerEvent operation, store::RowLocation version);

bool has_plain_writes();
void record_plain_writes();
// Before a TRUNCATE: records a delete for each row of the table or partition.
void record_truncate(Relation table);
// Records each row of a partition that has just been attached, or is about to be detached or
// dropped.
enum class Migrated : bool { in, out };
void record_migrated_partition(Relation table, Migrated migrated);

void watch_transactions_for_plain_writes();

}  // namespace journal::write
