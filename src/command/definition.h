// The commands, as one backend caches them.
#pragma once

#include "catalog/handler.h"
#include "schema/schema.h"

namespace journal::command {

inline constexpr std::array<Oid, 1> handler_arguments{JSONBOID};
inline constexpr catalog::Signature handler_signature{handler_arguments, JSONBOID};

struct Command {
  std::string_view name;
  catalog::Handler handler;
  const schema::Schema* schema;
  int retries;
};

// Good until the transaction ends. Raises NOT_DEFINED.
Command& find_command(std::string_view name);

}  // namespace journal::command
