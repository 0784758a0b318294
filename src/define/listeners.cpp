#include "define/listeners.h"

#include "common/error.h"
#include "pg/compat.h"

namespace journal::define {

void refuse(const char* label, const char* fault, const char* hint) {
  Error(Code::bad_definition, "%s: %s", label, fault).hint("%s", hint).raise();
}

void check_types(pg::Texts types, Kinds kinds, const char* label) {
  if (types.empty()) refuse(label, "types is empty", "Pass NULL for every type.");
  for (const std::string_view type : types) {
    const auto takes_it = [&](const catalog::Kind* kind) { return kind->has_type(type); };
    if (std::ranges::none_of(kinds, takes_it)) {
      refuse(label,
             psprintf("%s the type \"%s\"",
                      kinds.size() == 1 ? "its kind does not have" : "none of its kinds has",
                      pg::clip(type)),
             "Define the type first, with journal.define_event.");
    }
  }
}

const char* checked_function(std::string_view name, catalog::Signature signature, Kinds kinds,
                             const char* label) {
  const Oid function = catalog::find_handler(name, signature, label);
  for (const catalog::Kind* kind : kinds) {
    if (pg::function_privilege(function, kind->owner) == ACLCHECK_OK) continue;
    refuse(label,
           psprintf("the owner of %s may not call %s", kind->name.data(),
                    catalog::handler_name(function)),
           "It runs as the table's owner: grant that role EXECUTE.");
  }
  return catalog::handler_name(function);
}

}  // namespace journal::define
