// Whether all that is defined on a kind still fits its tables, functions and types.
#pragma once

#include "catalog/kind.h"

namespace journal::define {

// After a definition has changed: checks the kind, and notes the defaults its reducers now rely on.
void settle(std::string_view name);

// After a migration: raises BAD_DEFINITION, naming the definition that no longer holds.
void recheck(const catalog::StoredKind& stored);

// Puts missing guards on the kind's tables and partitions, and gives its events the table's owner.
void protect_tables(std::string_view kind);

}  // namespace journal::define
