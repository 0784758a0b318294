// What the policies of an events table read of an event.
#pragma once

#include "pg/memory.h"
#include "store/event.h"

namespace journal::store {

struct PolicyInput {
  Field field;
  // Of data or meta. Unset if the policy may read all of the field.
  std::optional<std::string_view> member;

  // Such as "type" or "meta.tenant".
  const char* name() const;
};

// From conditions as pg/row_security.h gives them. An input may be listed more than once.
pg::Vector<PolicyInput> inputs_of(Node* conditions);

}  // namespace journal::store
