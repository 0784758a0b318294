// Users' functions, named by text and resolved by the signature that they must have.
#pragma once

#include "pg/value.h"

namespace journal::catalog {

struct Signature {
  std::span<const Oid> arguments;
  // InvalidOid takes any result.
  Oid result;
};

// Looks `name` up as SQL would, under the current role and search path. Raises BAD_DEFINITION,
// naming `definition`, if there is no such function or it does not fit.
Oid find_handler(std::string_view name, Signature signature, const char* definition);

// The qualified, quoted name that a definition stores.
const char* handler_name(Oid function);

// Calls the function as the current role, which must have EXECUTE on it. Strict functions take no
// NULL here, so all arguments are plain datums.
class Handler {
 public:
  explicit Handler(Oid function) : function_(function) {}
  NullableDatum call(std::initializer_list<Datum> arguments);
  Oid oid() const { return function_; }

 private:
  Oid function_;
};

}  // namespace journal::catalog
