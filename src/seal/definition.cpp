#include "seal/definition.h"

#include "catalog/cache.h"
#include "catalog/definition.h"
#include "catalog/definition_rows.h"
#include "catalog/kind.h"
#include "common/error.h"
#include "pg/role.h"

namespace journal::seal {
namespace {

// This locks the table's oid as an object and not as a relation. The server takes no such lock, so
// it conflicts with neither queries nor autovacuum.
void lock(const char* table, LOCKMODE mode) {
  LockDatabaseObject(RelationRelationId, catalog::private_relation(table), 0, mode);
}

void require_database_owner() {
  if (!has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER)) {
    pg::deny("must be owner of the database to change or drop its seal");
  }
}

}  // namespace

void define_seal(std::string_view origin, bool replace) {
  catalog::check_name("origin", origin);
  if (std::ranges::any_of(origin, [](unsigned char byte) { return byte < ' '; })) {
    Error(Code::bad_definition, "the origin has a control character")
        .hint("Choose one line that names this database, such as example.com/ledger.")
        .raise();
  }
  PreventCommandIfReadOnly("a journal definition");
  if (find_origin() == origin) return;
  lock("seal", ExclusiveLock);
  if (replace && find_origin().value_or(origin) != origin) require_database_owner();
  catalog::save({.table = "seal",
                 .label = "the seal",
                 .key = {{"only_row", true}},
                 .given = {{"origin", origin}}},
                replace);
}

// The tree goes too: no erasure would look after its salts any more.
void drop_seal(bool if_exists) {
  static pg::Query delete_tree(R"(
    WITH blocks AS (DELETE FROM journal_private.seal_blocks),
         changes AS (DELETE FROM journal_private.seal_changes)
    UPDATE journal_private.audit SET leaf = NULL WHERE leaf IS NOT NULL)");
  require_database_owner();
  lock("seal", ExclusiveLock);
  catalog::remove({.table = "seal", .label = "seal", .key = {{"only_row", true}}}, if_exists);
  delete_tree.run({}, pg::Sees::latest_for_write);
}

std::optional<std::string_view> find_origin() {
  const auto rows = catalog::definition_rows({"seal", {"origin"}});
  if (rows.empty()) return std::nullopt;
  return rows[0].get<std::string_view>(0);
}

std::string_view origin() {
  if (const auto found = find_origin()) return *found;
  Error(Code::not_defined, "there is no seal").hint("Call journal.define_seal.").raise();
}

void require_auditor() {
  const auto has = [](Oid role) { return has_privs_of_role(GetUserId(), role); };
  if (has(ROLE_PG_DATABASE_OWNER) || has(ROLE_PG_READ_ALL_DATA)) return;
  for (const catalog::StoredKind& kind : catalog::stored_kinds()) {
    if (has(pg::owner_of(kind.events))) return;
  }
  pg::deny("must own the database or a kind, or have pg_read_all_data, to use the seal");
}

bool lock_tree() {
  lock("seal", RowShareLock);
  if (!find_origin()) return false;
  lock("seal_blocks", ExclusiveLock);
  return true;
}

}  // namespace journal::seal
