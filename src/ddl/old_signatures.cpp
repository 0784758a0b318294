#include "ddl/old_signatures.h"

#include "pg/memory.h"
#include "pg/tree.h"

extern "C" {
#include <parser/parse_type.h>
}

namespace journal::ddl {
namespace {

bool is_old_signature(const ObjectWithArgs& named) {
  if (list_length(named.objname) != 2 || strcmp(strVal(linitial(named.objname)), "journal") != 0)
    return false;
  FuncCandidateList only = FuncnameGetCandidates(named.objname, -1, NIL, false, false, false, true);
  const int count = list_length(named.objargs);
  if (only == nullptr || only->next != nullptr || count >= only->nargs) return false;
  for (int i = 0; i < count; ++i) {
    if (LookupTypeNameOid(nullptr, list_nth_node(TypeName, named.objargs, i), true) !=
        only->args[i])
      return false;
  }
  return true;
}

// The update script gives the defining functions that it brings to whoever may call define_entity.
// A dump of 0.1.0 cannot name them, so they follow its statement about that function.
void add_newer_defining_functions(GrantStmt& grant) {
  for (const char* name : {"define_tag", "drop_tag", "define_retention", "drop_retention",
                           "define_seal", "drop_seal", "track", "untrack"}) {
    ObjectWithArgs* function = makeNode(ObjectWithArgs);
    function->objname = pg::list_of(makeString(pstrdup("journal")), makeString(pstrdup(name)));
    function->args_unspecified = true;
    if (FuncnameGetCandidates(function->objname, -1, NIL, false, false, false, true) != nullptr)
      grant.objects = lappend(grant.objects, function);
  }
}

}  // namespace

void accept_old_signatures(Node* statement) {
  if (!IsA(statement, GrantStmt)) return;
  GrantStmt& grant = *castNode(GrantStmt, statement);
  for (int i = 0, count = list_length(grant.objects); i < count; ++i) {
    auto* named = static_cast<ObjectWithArgs*>(list_nth(grant.objects, i));
    if (!IsA(named, ObjectWithArgs) || !is_old_signature(*named)) continue;
    // The name alone finds the function, since it is the only one.
    named->objargs = named->objfuncargs = NIL;
    named->args_unspecified = true;
    if (strcmp(strVal(llast(named->objname)), "define_entity") != 0) continue;
    // An event trigger's own memory is freed before the statement runs.
    pg::in_context(GetMemoryChunkContext(statement), [&] { add_newer_defining_functions(grant); });
  }
}

}  // namespace journal::ddl
