#include "api/call.h"
#include "history/access.h"

namespace journal::api {
namespace {

// By the events table's own list of privileges, which leaves out pg_read_all_data.
bool is_granted_select(const catalog::Kind& kind) {
  HeapTuple table = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(kind.events.oid));
  bool is_null = false;
  const Datum list = SysCacheGetAttr(RELOID, table, Anum_pg_class_relacl, &is_null);
  return !is_null &&
         aclmask(DatumGetAclP(list), GetUserId(), kind.owner, ACL_SELECT, ACLMASK_ANY) != 0;
}

}  // namespace

// The policy of an entity's events table. It passes no payload, which would have to be detoasted.
Datum shows_event(Call call) {
  using store::Field;
  store::Event event{};
  event.nulls.fill(true);
  int position = 0;
  for (const Field field : {Field::kind, Field::entity_id, Field::version, Field::seq}) {
    event.set(field, call.required<Datum>(position++));
  }
  catalog::Kind* found = catalog::find_kind(event.kind(), catalog::Intent::read);
  bool is_shown = false;
  if (found != nullptr && !found->has_table()) {
    // The events have outlived the policies, so only a grant that their owner has made since
    // counts.
    is_shown = is_granted_select(*found);
  } else if (found != nullptr) {
    catalog::with_kind(*found, [&](catalog::Kind& kind) {
      const history::Access access(kind);
      is_shown = access.has_any(ACL_SELECT) && access.shows(event);
    });
  }
  return call.result(is_shown);
}

}  // namespace journal::api
