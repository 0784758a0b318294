// Defining and dropping commands.
#pragma once

#include "pg/value.h"

namespace journal::define {

struct CommandDefinition {
  std::string_view name;
  std::string_view handler;
  Jsonb* schema;
  int32 retries;
};

void define_command(const CommandDefinition& command, bool replace);
void drop_command(std::string_view name, bool if_exists);

}  // namespace journal::define
