#include "catalog/meta.h"

#include "catalog/cache.h"
#include "pg/query.h"

namespace journal::catalog {

const MetaDefinition& meta_definition() {
  static Cached<MetaDefinition> definition;
  return definition.get([]() -> MetaDefinition {
    static pg::Query query(
        "SELECT schema, erased_sql, search_path, per_attempt FROM journal_private.meta");
    const pg::Rows rows = query.run({}, pg::Sees::latest);
    if (rows.empty()) return {};
    Jsonb* schema = rows[0].maybe<Jsonb*>(0);
    return {schema != nullptr ? schema::compile(schema) : nullptr, rows[0].maybe<const char*>(1),
            rows[0].get<const char*>(2), rows[0].maybe<pg::Texts>(3).value_or(pg::Texts{})};
  });
}

}  // namespace journal::catalog
