#include "ddl/grants.h"

#include "pg/query.h"

extern "C" {
#include <catalog/pg_policy.h>
}

namespace journal::ddl {

void wait_for_other_grants(const catalog::StoredKind& kind) {
  static pg::Query surplus(R"(
    SELECT ARRAY(SELECT s FROM journal_private.surplus_grants($1, $2) s ORDER BY 1)::text)");
  if (!OidIsValid(kind.table)) return;
  // No policy has a table's oid and a part's number, so nothing else takes the lock.
  LockDatabaseObject(PolicyRelationId, kind.events, 1, ExclusiveLock);
  if (!IsolationUsesXactSnapshot()) return;
  const auto seen = [&](pg::Sees sees) {
    return surplus.run({pg::Regclass{kind.events}, pg::Regclass{kind.table}}, sees)[0]
        .get<std::string_view>(0);
  };
  if (seen(pg::Sees::new_statement) == seen(pg::Sees::latest)) return;
  ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                  errmsg("could not serialize access: the grants on the tables of kind \"%s\" "
                         "changed after this transaction's snapshot",
                         pg::c_string(kind.name)),
                  errhint("Retry the transaction.")));
}

}  // namespace journal::ddl
