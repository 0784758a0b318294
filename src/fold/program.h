// Everything that a kind's event types say, compiled. Get it with `kind.part<Program>()`.
#pragma once

#include "fold/set_list.h"

namespace journal::fold {

// One event type's compiled parts; null where it has none.
struct Reducer {
  const catalog::EventType* type;
  SetList* on_create;
  SetList* on_update;
  Expression* delete_when;
  Expression* require;
  Expression* erased;
  Expression* upcast;

  // What replaying an event of this type reads of it.
  Fields fields_read() const;
};

struct Program {
  // In the order of the kind's types.
  std::span<Reducer> reducers;
  // By column: the key, the version, and whatever a reducer sets or reads.
  std::span<bool> managed;
  // The managed columns' constant defaults.
  store::Row start;
  // By column: some on_create depends on its default.
  std::span<bool> starts_from_default;

  // Raises BAD_DEFINITION if a definition does not fit the table.
  static Program load(const catalog::Kind& kind);

  const Reducer& of(const catalog::EventType& type) const {
    return reducers[&type - reducers.front().type];
  }
};

[[noreturn]] void refuse_reducer_on_stream(const catalog::Kind& kind, std::string_view type);

}  // namespace journal::fold
