#include "pg/role.h"

extern "C" {
#include <catalog/pg_database.h>
#include <storage/sinval.h>
}

namespace journal::pg {
namespace {

bool others_may_create_schemas() {
  HeapTuple database = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
  const Oid owner = reinterpret_cast<Form_pg_database>(GETSTRUCT(database))->datdba;
  bool is_default = false;
  const Datum acl = SysCacheGetAttr(DATABASEOID, database, Anum_pg_database_datacl, &is_default);
  bool may = false;
  if (!is_default) {
    const Acl* grants = DatumGetAclP(acl);
    may = std::ranges::any_of(std::span(ACL_DAT(grants), ACL_NUM(grants)), [&](AclItem grant) {
      return grant.ai_grantee != owner && (ACLITEM_GET_PRIVS(grant) & ACL_CREATE) != 0;
    });
  }
  ReleaseSysCache(database);
  return may;
}

// Whether "$user" names no schema, and only the database's owner could make one. The answer is
// remembered until a schema, a role or the database changes. The lookups themselves can take such
// an invalidation in, and an answer from before it would then be remembered after it. So it is kept
// only if no message came meanwhile.
bool has_no_user_schema() {
  static Oid known_for = InvalidOid;
  static bool is_watching = false;
  if (known_for == GetUserId()) return true;
  if (!std::exchange(is_watching, true)) {
    for (const int cache : {NAMESPACEOID, AUTHOID, DATABASEOID}) {
      CacheRegisterSyscacheCallback(
          cache, [](Datum /*unused*/, int /*cache*/, uint32 /*hash*/) { known_for = InvalidOid; },
          0);
    }
  }
  const uint64 messages_before = SharedInvalidMessageCounter;
  if (OidIsValid(get_namespace_oid(GetUserNameFromId(GetUserId(), false), true)) ||
      others_may_create_schemas()) {
    return false;
  }
  if (SharedInvalidMessageCounter == messages_before) known_for = GetUserId();
  return true;
}

// Setting search_path is costly, so this tells whether the path in force names the same schemas as
// the wanted one, and no other role can change that meanwhile. The path in force may lack pg_temp
// while there is no temporary schema, and start with a "$user" that is no schema.
bool is_same_as_active_path(std::string_view wanted) {
  constexpr std::string_view user = "\"$user\", ";
  constexpr std::string_view temporary = ", pg_temp";
  std::string_view active = namespace_search_path;
  if (active == wanted) return true;

  const bool names_user = active.starts_with(user);
  // The database's owner can make that schema at any time, but can as well add to `public`.
  if (names_user && !wanted.starts_with("public, ")) return false;
  if (names_user) active.remove_prefix(user.size());
  if (!wanted.starts_with(active) || wanted.substr(active.size()) != temporary) return false;

  Oid temporary_schema = InvalidOid;
  Oid its_toast_schema = InvalidOid;
  GetTempNamespaceState(&temporary_schema, &its_toast_schema);
  if (OidIsValid(temporary_schema)) return false;
  return !names_user || has_no_user_schema();
}

}  // namespace

void set_local(const char* name, const char* value) {
  set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

void set_search_path(const char* path) {
  if (!is_same_as_active_path(path)) set_local("search_path", path);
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
