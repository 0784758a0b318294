// What defining a projection and defining an effect both check. `label` names the definition.
#pragma once

#include "catalog/handler.h"
#include "catalog/kind.h"

namespace journal::define {

using Kinds = std::span<catalog::Kind* const>;

// BAD_DEFINITION
[[noreturn]] void refuse(const char* label, const char* fault, const char* hint);

void check_types(pg::Texts types, Kinds kinds, const char* label);

// The name to store, of a function that each kind's owner may call.
const char* checked_function(std::string_view name, catalog::Signature signature, Kinds kinds,
                             const char* label);

}  // namespace journal::define
