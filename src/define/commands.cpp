#include "define/commands.h"

#include "catalog/definition.h"
#include "catalog/limits.h"
#include "command/definition.h"
#include "pg/error.h"

namespace journal::define {

void define_command(const CommandDefinition& command, bool replace) {
  catalog::check_name("command", command.name);
  const char* label = catalog::label("command", command.name);
  if (command.retries < 0 || command.retries > catalog::limits::command_retries) {
    pg::Error(pg::Code::bad_definition, "%s: retries must be 0 to %d", label,
              catalog::limits::command_retries)
        .raise();
  }
  const Oid handler = catalog::find_handler(command.handler, command::handler_signature, label);
  if (command.schema != nullptr) schema::compile(command.schema);
  catalog::save({.table = "commands",
                 .label = label,
                 .key = {{"name", command.name}},
                 .given = {{"handler", catalog::handler_name(handler)},
                           {"schema", command.schema},
                           {"retries", command.retries}}},
                replace);
}

void drop_command(std::string_view name, bool if_exists) {
  catalog::remove(
      {.table = "commands", .label = catalog::label("command", name), .key = {{"name", name}}},
      if_exists);
}

}  // namespace journal::define
