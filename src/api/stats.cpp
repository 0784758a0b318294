#include "api/call.h"
#include "catalog/kind.h"
#include "effect/effect.h"
#include "stats/counters.h"

extern "C" {
#include <utils/rls.h>
}

namespace journal::api {
namespace {

using stats::Figure;

// A total would tell a role that policies bind about the histories that they hide. No lock is
// taken, so that monitoring never waits for a migration.
bool may_see_counts(const catalog::StoredKind& kind) {
  if (has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS)) return true;
  const Oid table = OidIsValid(kind.table) ? kind.table : kind.events;
  bool is_gone = false;
  return pg_class_aclcheck_ext(table, GetUserId(), ACL_SELECT, &is_gone) == ACLCHECK_OK &&
         check_enable_rls(table, InvalidOid, true) != RLS_ENABLED;
}

}  // namespace

Datum kind_stats(Call call) {
  const pg::ResultSet result = call.result_set();
  for (const catalog::StoredKind& kind : catalog::stored_kinds()) {
    if (!kind.is_defined || !may_see_counts(kind)) continue;
    stats::Figures<int64> counts = stats::read({kind.events});
    result.add(
        {kind.name, counts[Figure::events], counts[Figure::conflicts], counts[Figure::rejections]});
  }
  return Call::done;
}

Datum effect_stats(Call call) {
  const pg::ResultSet result = call.result_set();
  const std::span<const catalog::StoredKind> kinds = catalog::stored_kinds();
  for (const effect::Effect& effect : effect::all_effects()) {
    const auto kind = pg::equal_range(kinds, effect.kind, &catalog::StoredKind::name);
    if (kind.empty() || !may_see_counts(kind[0])) continue;
    stats::Figures<int64> counts = stats::read({kind[0].events, effect.number});
    result.add({effect.name, counts[Figure::done], counts[Figure::failed]});
  }
  return Call::done;
}

}  // namespace journal::api
