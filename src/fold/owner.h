// Where a definition's expressions run: as the table's owner, under settings that no caller can
// change. Changing a setting costs as much as an index lookup, so an expression names what it
// needs.
#pragma once

#include "catalog/kind.h"
#include "pg/role.h"

namespace journal::fold {

struct Needs {
  // Time zone, date style and the other settings of input and output.
  bool formats = false;
  bool locale = false;
  // It runs code of a user's, which may look names up and may call back into the journal.
  bool user_code = false;
};

// Proof of being inside as_owner.
class Owner {
 public:
  void meet(Needs needs, const char* search_path) {
    if (needs.formats && !formats_fixed_) fix_formats();
    if (needs.locale) fix_locale();
    if (needs.user_code) pg::set_search_path(search_path);
  }

 private:
  template <class Body>
  friend void as_owner(Oid role, Body&& body);
  Owner() = default;
  void fix_formats();
  static void fix_locale();

  bool formats_fixed_ = false;
};

template <class Body>
void as_owner(Oid role, Body&& body) {
  pg::as_role(role, pg::Sandbox::restricted, [&] {
    Owner owner;
    body(owner);
  });
}

template <class Body>
void as_owner(const catalog::Kind& kind, Body&& body) {
  as_owner(kind.owner, body);
}

}  // namespace journal::fold
