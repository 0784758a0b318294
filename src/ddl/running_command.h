// What the event triggers carry from the start of a DDL command to its end.
#pragma once

#include "catalog/kind.h"

namespace journal::ddl {

// What is known of one kind during a command.
struct WatchedKind {
  Oid events;
  Oid table;
  // A restore is taking it apart or building it up, so it is not checked.
  bool is_being_restored;
  // The command may change what one of its expressions means.
  bool is_reached;
  // It was reached, and failed its check already before the command.
  bool was_broken;
  // The command changes a type whose values its replay makes.
  bool needs_replay;
  // The relation cache has dropped one of its two tables since the command began.
  bool is_invalidated;
  // The entity table's columns before a command that may change them, or else null.
  TupleDesc columns;
  // A column's old values may read differently now.
  bool is_retyped;
  // The command may have given rows new values. So may one that ran while the table had no key.
  bool has_new_values;
  bool may_have_new_keys;
  // The size of its tree of partitions before a command that may cascade to some, or else 0.
  int partitions;
};

struct HandlerColumn;

// A handler under the name that it had before the command.
struct NamedHandler {
  const HandlerColumn* column;
  const char* name;
  Oid function;
};

// The same for a table.
struct NamedTable {
  const char* name;
  Oid table;
};

struct RunningCommand {
  Node* statement;
  // The kinds that there were at its start, in the order of their events tables' oids.
  std::span<WatchedKind> kinds;
  std::span<NamedHandler> handlers;
  std::span<NamedTable> former_tables;
  bool has_dump_settings;
  // A change of a column's type has rewritten the table.
  bool rewrites;
  // The table was rewritten for that or any other reason.
  bool has_rewritten;
  // The role that a restore sent it as, while it runs with the restoring superuser's rights.
  Oid sent_as;

  MemoryContext memory;
  // Commands nest, through other event triggers and the functions that a command calls.
  RunningCommand* outer;
  MemoryContextCallback on_delete;

  // Null for a kind that was defined, or loaded by another job of a restore, while the command ran.
  WatchedKind* find(Oid events) const;
  bool is_restoring(Oid events) const {
    const WatchedKind* kind = find(events);
    return kind != nullptr ? kind->is_being_restored : has_dump_settings;
  }
};

// The state lasts until its memory is deleted, which an error also does.
RunningCommand& begin_command(Node* statement);

// Null if the event triggers did not see its start, as for the command that creates them.
RunningCommand* running_command(const Node* statement);

}  // namespace journal::ddl
