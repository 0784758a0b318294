#include "catalog/cache.h"

extern "C" {
#include <utils/catcache.h>
}

namespace journal::catalog {
namespace {

uint64 current_generation = 1;
uint64 relation_change_count = 0;
Oid kinds_table = InvalidOid;

void on_relation_change(Datum /*unused*/, Oid relation) {
  ++relation_change_count;
  if (!OidIsValid(relation) || relation == kinds_table) ++current_generation;
}

void on_catalog_change(Datum /*unused*/, int /*cache*/, uint32 /*hash*/) { ++current_generation; }

Oid found(Oid object, const char* name) {
  if (!OidIsValid(object)) {
    ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
                    errmsg("the journal extension's object \"%s\" does not exist", name)));
  }
  return object;
}

// By the catalogs alone, because callers have no USAGE on the private schema.
Oid relation_in(const char* schema, const char* name) {
  return found(get_relname_relid(name, get_namespace_oid(schema, true)), name);
}

Oid function_in(const char* schema_name, const char* name) {
  const Oid schema = get_namespace_oid(schema_name, true);
  Oid result = InvalidOid;
  CatCList* candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
  for (int i = 0; i < candidates->n_members; ++i) {
    const auto* function =
        reinterpret_cast<Form_pg_proc>(GETSTRUCT(&candidates->members[i]->tuple));
    if (function->pronamespace == schema) result = function->oid;
  }
  ReleaseSysCacheList(candidates);
  return found(result, name);
}

// The current generation, once the table whose invalidation starts the next one is known.
uint64 watched_generation() {
  static uint64 found_in = 0;
  const uint64 now = current_generation;
  if (found_in != now) {
    kinds_table = private_relation("kinds");
    found_in = now;
  }
  return current_generation;
}

}  // namespace

void watch_invalidations() {
  CacheRegisterRelcacheCallback(on_relation_change, 0);
  // Compiled expressions hold inlined functions and the outcome of privilege checks.
  for (const int cache : {PROCOID, OPEROID, NAMESPACEOID, AUTHOID, AUTHMEMROLEMEM}) {
    CacheRegisterSyscacheCallback(cache, on_catalog_change, 0);
  }
}

Oid PrivateRelation::oid() {
  const uint64 now = watched_generation();
  if (found_in_ != now) {
    oid_ = private_relation(name_);
    found_in_ = now;
  }
  return oid_;
}

uint64 generation() {
  const uint64 now = watched_generation();
  pg::pin_generation(now);
  return now;
}

uint64 relation_changes() { return relation_change_count; }

void announce_change() { CacheInvalidateRelcacheByRelid(private_relation("kinds")); }

Oid private_relation(const char* name) { return relation_in("journal_private", name); }
Oid private_function(const char* name) { return function_in("journal_private", name); }
Oid public_function(const char* name) { return function_in("journal", name); }

Oid event_type() {
  static Cached<Oid> type;
  return type.get([] { return get_rel_type_id(relation_in("journal", "event")); });
}

}  // namespace journal::catalog
