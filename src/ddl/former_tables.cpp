#include "ddl/former_tables.h"

#include "pg/query.h"

namespace journal::ddl {

void note_former_tables(RunningCommand& command) {
  static pg::Query query(R"(
    SELECT DISTINCT name, to_regclass(name) FROM journal_private.former_tables
    WHERE to_regclass(name) IS NOT NULL)");
  Node* statement = command.statement;
  const bool may_change_name = IsA(statement, RenameStmt) ||
                               IsA(statement, AlterObjectSchemaStmt) || IsA(statement, DropStmt) ||
                               IsA(statement, DropOwnedStmt);
  if (command.kinds.empty() || !may_change_name) return;
  const pg::Rows rows = query.run({}, pg::Sees::latest);
  pg::in_context(command.memory, [&] {
    command.former_tables = pg::make_array<NamedTable>(rows.size());
    std::ranges::transform(rows, command.former_tables.begin(), [](const pg::Row& row) {
      return NamedTable{pstrdup(row.get<const char*>(0)), row.get<pg::Regclass>(1).oid};
    });
  });
}

void follow_former_tables(const RunningCommand& command) {
  static pg::Query drop("DELETE FROM journal_private.former_tables WHERE name = $1");
  static pg::Query rename(R"(
    WITH old AS (DELETE FROM journal_private.former_tables WHERE name = $1 RETURNING kind)
    INSERT INTO journal_private.former_tables SELECT kind, $2 FROM old ON CONFLICT DO NOTHING)");
  for (const NamedTable& before : command.former_tables) {
    if (get_rel_name(before.table) == nullptr) {
      drop.run({before.name}, pg::Sees::latest_for_write);
    } else if (const char* name = pg::qualified_name(before.table);
               strcmp(name, before.name) != 0) {
      rename.run({before.name, name}, pg::Sees::latest_for_write);
    }
  }
}

}  // namespace journal::ddl
