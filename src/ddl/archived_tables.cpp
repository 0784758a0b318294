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

bool has_archive_or_retention(std::string_view kind) {
  static pg::Query query(R"(
    SELECT FROM journal_private.retentions WHERE kind = $1
    UNION ALL
    SELECT FROM journal_private.archives JOIN journal_private.archive_blocks ON archive = number
    WHERE kind = $1 LIMIT 1)");
  return !query.run({kind}, pg::Sees::latest).empty();
}

// The rule of journal_private.blind_constraints, for an index that does not exist yet.
bool holds_for_archived_events(const IndexStmt& index) {
  const auto has = [&](std::string_view column) {
    for (int i = 0; i < list_length(index.indexParams); ++i) {
      const char* name = list_nth_node(IndexElem, index.indexParams, i)->name;
      if (name != nullptr && name == column) return true;
    }
    return false;
  };
  return has("raw_seq") || (has("entity_id") && has("version"));
}

[[noreturn]] void refuse(const char* fault, std::string_view kind) {
  Error(Code::bad_definition, "%s", fault)
      .about(kind)
      .hint("Put the constraint on a read model, or keep the rule with an exclusive tag.")
      .raise();
}

}  // namespace

void refuse_blind_concurrent_index(const RunningCommand& command) {
  if (!IsA(command.statement, IndexStmt)) return;
  const IndexStmt& index = *castNode(IndexStmt, command.statement);
  if (!index.unique || !index.concurrent || holds_for_archived_events(index)) return;
  const Oid table = own_relation(index.relation);
  for (const catalog::StoredKind& kind : catalog::stored_kinds()) {
    if (kind.events == table && !command.is_restoring(table) && has_archive_or_retention(kind.name))
      refuse("this unique index could not see archived events", kind.name);
  }
}

// No batch is moving events meanwhile, or else it will find the constraint: each one begins by
// looking for them, under a lock that these statements wait for.
void refuse_blind_constraints(Node* statement, const catalog::StoredKind& kind) {
  static pg::Query blind("SELECT fault FROM journal_private.blind_constraints($1)");
  if (!may_add_constraint(statement) || !has_archive_or_retention(kind.name)) return;
  for (const pg::Row& row : blind.run({pg::Regclass{kind.events}}, pg::Sees::latest)) {
    refuse(row.get<const char*>(0), kind.name);
  }
}

}  // namespace journal::ddl
