// What a DDL statement is about, from its tag and its parse tree.
#pragma once

#include "pg/postgres.h"

namespace journal::define {

// Whether it is an ALTER TABLE with one of these subcommands.
bool alters_table(Node* statement, std::initializer_list<AlterTableType> subcommands);

inline bool retypes_column(Node* statement) {
  return alters_table(statement, {AT_AlterColumnType});
}

// Null unless it drops or renames objects of that type.
DropStmt* as_drop(Node* statement, ObjectType type);
RenameStmt* as_rename(Node* statement, ObjectType type);

// Without its schema; null unless it is a CREATE OR REPLACE FUNCTION.
const char* replaced_function(Node* statement);

// The enum or domain that it takes values away from, or InvalidOid.
Oid narrowed_type(Node* statement);

bool alters_or_drops(CommandTag tag);

// Whether it can change what a stored expression means, or whether it parses.
bool may_touch_expressions(CommandTag tag);

// InvalidOid where PostgreSQL is about to refuse the statement by itself. Takes no lock.
Oid own_relation(RangeVar* name);

}  // namespace journal::define
