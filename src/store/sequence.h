// The one sequence that orders all events of a database.
#pragma once

#include "pg/postgres.h"

namespace journal::store {

// Draws `count` consecutive numbers and returns the first. Call it only while the history is
// locked, so that seq order is version order. From here until this transaction or subtransaction
// ends, the horizon of others stays below them.
int64 next_seq(int64 count = 1);

// No event has a higher seq, committed or not. On a standby it may be 32 ahead of the primary's.
int64 last_drawn_seq();

// Keeps a crash from giving out again what has been drawn so far. A commit does that by itself.
void flush_draws();

// Makes every later seq higher than `seq`. Safe beside writers, and not undone by a rollback.
void raise_sequence(int64 seq);

}  // namespace journal::store
