// Users' functions, named by text and resolved by the signature that they must have.
#pragma once

#include "pg/role.h"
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

// The qualified, quoted name that a definition stores. Null if the function is gone.
const char* handler_name(Oid function);

// The function behind a stored name, whatever the role may see. InvalidOid if none fits.
Oid stored_handler(const char* name, Signature signature);

// A function, ready to be called again and again. Keep it with the cached definition: it lives in
// the memory context that is current when it is made. It may be called from inside itself and
// after an error.
class Handler {
 public:
  // Looks the stored name up at first use, so that a missing function fails only its own calls,
  // with BAD_DEFINITION naming `definition`.
  Handler(const char* stored_name, Signature signature, const char* definition);
  explicit Handler(Oid function) : function_(function) {}

  // As the current role, which must have EXECUTE on it, and under the active snapshot. The result
  // and any garbage are in the current memory context. No argument is NULL.
  NullableDatum call(std::initializer_list<Datum> arguments);
  Oid oid();
  // Raises 42501 unless the current role may call it.
  void require_execute();

 private:
  struct Prepared;
  Prepared* take_prepared();

  MemoryContext memory_ = CurrentMemoryContext;
  const char* name_ = nullptr;
  Signature signature_{};
  const char* definition_ = nullptr;

  uint64 generation_ = 0;
  Oid function_ = InvalidOid;
  Oid allowed_role_ = InvalidOid;
  Prepared* idle_ = nullptr;
};

// Around handlers that an operator's call or the worker runs. Nothing of the owner's is left to
// run at commit, and a policy that would hide rows raises an error instead.
template <class Body>
void as_owner_for_operator(Oid owner, const char* search_path, Body&& body) {
  pg::as_unforced_owner(owner, [&] {
    pg::set_search_path(search_path);
    pg::set_local("row_security", "off");
    body();
  });
}

}  // namespace journal::catalog
