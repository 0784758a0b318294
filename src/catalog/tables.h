// What a kind needs of its tables. The write path reads and writes tuples directly, so a table of
// another shape is refused here, with BAD_DEFINITION, before any is touched.
#pragma once

#include "catalog/kind.h"

namespace journal::catalog {

void describe_events_table(Kind& kind, Oid table);
void describe_entity_table(Kind& kind, const StoredKind& stored);

// Of an open partition of an entity table.
Table describe_partition(const Kind& kind, Relation partition);

// BAD_DEFINITION: the table's name, then the fault.
[[noreturn]] void refuse_table(std::string_view kind, Relation table, const char* fault,
                               const char* hint);

struct IndexColumn {
  int column;
  Oid family;
};
struct UniqueIndex {
  Oid oid = InvalidOid;
  Oid first_collation = InvalidOid;
};
// A B-tree that keeps exactly these columns unique at all times.
UniqueIndex find_unique_index(Relation table, std::span<const IndexColumn> wanted,
                              Oid except = InvalidOid);
// For an index that is about to be dropped, when no other could take its place.
[[noreturn]] void refuse_losing_index(std::string_view kind, Relation table, Oid index);

bool has_before_row_trigger(Relation table);

// Raises unless both tables have their guards, as they may not in a restore.
void require_guards(const Kind& kind);

// One of the triggers that refuse direct writes.
bool is_guard(const Trigger& trigger);

}  // namespace journal::catalog
