// A history's id, read through the key's type so that each history has one spelling.
#pragma once

#include "catalog/kind.h"
#include "pg/value.h"

namespace journal::catalog {

struct EntityId {
  std::string_view text;
  Datum text_datum;
  // As the entity table's key column holds it.
  Datum key;
};

// While set, it is told of every id that read_id returns.
inline void (*on_history_named)(const Kind& kind, std::string_view id) = nullptr;

// From text, a uuid or an integer. Raises ID_MISMATCH.
EntityId read_id(const Kind& kind, pg::Value id);

inline EntityId read_id(const Kind& kind, Datum text) { return read_id(kind, {TEXTOID, text}); }

}  // namespace journal::catalog
