// Storing an entity's row as the current role: directly where the table allows it, else through
// the executor. The history must be locked, and the caller checks the privilege.
#pragma once

#include "store/history.h"

namespace journal::store {

// Gives the columns that are not `managed` their defaults.
void fill_defaults(catalog::Kind& kind, const Row& row, std::span<const bool> managed);

// Inside store::writing. These leave the row as stored in `history.row`, and raise
// VERSION_MISMATCH if a trigger skipped the write or changed a `managed` column.
void store_row(History& history, const Row& row, std::span<const bool> managed,
               const Access& access);
void delete_row(History& history, const Access& access);

// What a role gets for a write that the policies do not allow.
[[noreturn]] void deny_by_policy(const catalog::Kind& kind);

}  // namespace journal::store
