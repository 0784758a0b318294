#include "define/handlers.h"

#include "catalog/cache.h"
#include "catalog/definition.h"
#include "catalog/handler.h"
#include "command/definition.h"
#include "effect/effect.h"
#include "pg/error.h"
#include "pg/query.h"
#include "projection/projection.h"

namespace journal::define {
namespace {

// A column of a table in journal_private that holds what catalog::handler_name gave. The table's
// key is `name`.
struct HandlerColumn {
  const char* what;
  const char* table;
  const char* column;
  catalog::Signature (*signature)();
};

constexpr auto handler_columns = std::to_array<HandlerColumn>({
    {"projection", "projections", "handler", projection::handler_signature},
    {"projection", "projections", "reset", projection::reset_signature},
    {"effect", "effects", "handler", effect::handler_signature},
    {"command", "commands", "handler", [] { return command::handler_signature; }},
});

struct Known {
  const HandlerColumn* column;
  const char* name;
  Oid function;
};

// The handlers as a running statement found them. Statements nest.
struct Noted {
  const Node* statement;
  std::span<const Known> handlers;
  Noted* outer;
  MemoryContextCallback on_end;
};
Noted* innermost = nullptr;

void unlink(void* noted) {
  for (Noted** link = &innermost; *link != nullptr; link = &(*link)->outer) {
    if (*link != noted) continue;
    *link = (*link)->outer;
    return;
  }
}

// One that is already missing must not block every later migration.
std::span<const Known> existing_handlers() {
  static catalog::Cached<pg::Vector<Known>> cached;
  return cached.get([] {
    pg::Vector<Known> handlers;
    for (const HandlerColumn& column : handler_columns) {
      const char* sql =
          psprintf("SELECT DISTINCT %s FROM journal_private.%s", column.column, column.table);
      for (const pg::Row& row : pg::execute_as_extension(sql, {}, pg::Sees::latest)) {
        const char* name = row.maybe<const char*>(0);
        if (name == nullptr) continue;
        const Oid function = catalog::stored_handler(name, column.signature());
        if (OidIsValid(function)) handlers.push_back({&column, name, function});
      }
    }
    return handlers;
  });
}

void refuse_if_used(const Known& dropped) {
  const HandlerColumn& column = *dropped.column;
  const pg::Rows users = pg::execute_as_extension(
      psprintf("SELECT name FROM journal_private.%s WHERE %s = $1 ORDER BY 1", column.table,
               column.column),
      {dropped.name}, pg::Sees::latest);
  if (users.empty()) return;
  pg::Error(pg::Code::bad_definition, "%s uses the function %s",
            catalog::label(column.what, users[0].get<std::string_view>(0)), dropped.name)
      .hint("Change the function with CREATE OR REPLACE, or first call journal.drop_%s.",
            column.what)
      .raise();
}

}  // namespace

void note_handlers(const Node* statement) {
  AcceptInvalidationMessages();
  const std::span<const Known> handlers = existing_handlers();
  if (handlers.empty()) return;
  innermost = pg::in_context(CurTransactionContext,
                             [&] { return pg::make<Noted>(statement, handlers, innermost); });
  innermost->on_end = {unlink, innermost, nullptr};
  MemoryContextRegisterResetCallback(CurTransactionContext, &innermost->on_end);
}

void follow_handlers(Node* statement) {
  Noted* noted = innermost;
  while (noted != nullptr && noted->statement != statement) noted = noted->outer;
  if (noted == nullptr) return;
  unlink(noted);

  for (const Known& before : noted->handlers) {
    const char* name = catalog::handler_name(before.function);
    if (name == nullptr) {
      refuse_if_used(before);
    } else if (strcmp(name, before.name) != 0) {
      const HandlerColumn& column = *before.column;
      pg::execute_as_extension(psprintf("UPDATE journal_private.%s SET %s = $2 WHERE %s = $1",
                                        column.table, column.column, column.column),
                               {before.name, name}, pg::Sees::latest_for_write);
    }
  }
}

}  // namespace journal::define
