#include "pg/role.h"

namespace journal::pg {

void set_local(const char* name, const char* value) {
  set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

void set_search_path(const char* path) {
  if (strcmp(namespace_search_path, path) != 0) set_local("search_path", path);
}

const char* current_search_path() {
  StringInfoData path;
  initStringInfo(&path);
  const List* schemas = fetch_search_path(false);
  for (int i = 0; i < list_length(schemas); ++i) {
    const Oid schema = list_nth_oid(schemas, i);
    if (isAnyTempNamespace(schema)) continue;
    appendStringInfo(&path, "%s, ", quote_identifier(get_namespace_name(schema)));
  }
  appendStringInfoString(&path, "pg_temp");
  return path.data;
}

void stop_deferring_triggers() {
  ConstraintsSetStmt* all_immediate = makeNode(ConstraintsSetStmt);
  AfterTriggerSetState(all_immediate);
}

Oid owner_of(Oid relation) {
  HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
  if (!HeapTupleIsValid(tuple)) {
    ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
                    errmsg("relation with OID %u does not exist", relation)));
  }
  const Oid owner = reinterpret_cast<Form_pg_class>(GETSTRUCT(tuple))->relowner;
  ReleaseSysCache(tuple);
  return owner;
}

void require_ownership(Oid relation) {
  if (!has_privs_of_role(GetUserId(), owner_of(relation))) {
    aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(relation));
  }
}

void require_privilege(Oid relation, AclMode privilege) {
  const AclResult result = pg_class_aclcheck(relation, GetUserId(), privilege);
  if (result != ACLCHECK_OK) aclcheck_error(result, OBJECT_TABLE, get_rel_name(relation));
}

}  // namespace journal::pg
