#include "ddl/archived_tables.h"

#include "common/error.h"
#include "ddl/statement.h"
#include "pg/query.h"

namespace journal::ddl {
namespace {

bool may_add_constraint(Node* statement) {
  if (IsA(statement, IndexStmt)) return castNode(IndexStmt, statement)->unique;
  return IsA(statement, CreateStmt) || IsA(statement, CreateSchemaStmt) ||
         alters_table(statement, {AT_AddColumn, AT_AddConstraint});
}

}  // namespace

// No batch is moving events meanwhile, or else it will find the constraint: each one begins by
// looking for them, under a lock that these statements wait for.
void refuse_blind_constraints(Node* statement, const catalog::StoredKind& kind) {
  static pg::Query blind(R"(
    SELECT fault FROM journal_private.blind_constraints($2)
    WHERE EXISTS (SELECT FROM journal_private.retentions WHERE kind = $1)
       OR EXISTS (SELECT FROM journal_private.archives
                  JOIN journal_private.archive_blocks ON archive = number WHERE kind = $1))");
  if (!may_add_constraint(statement)) return;
  for (const pg::Row& row : blind.run({kind.name, pg::Regclass{kind.events}}, pg::Sees::latest)) {
    Error(Code::bad_definition, "%s", row.get<const char*>(0))
        .about(kind.name)
        .hint("Put the constraint on a read model, or keep the rule with an exclusive tag.")
        .raise();
  }
}

}  // namespace journal::ddl
