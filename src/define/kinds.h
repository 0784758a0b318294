// Defining and dropping kinds. Dropping one leaves its events, which a later definition takes up.
#pragma once

#include "pg/postgres.h"

namespace journal::define {

struct KindDefinition {
  std::string_view name;
  // InvalidOid for a stream.
  Oid table;
  // A null key is the primary key; a null events table is <kind>_events.
  const char* key;
  const char* version;
  const char* events_table;
  bool any_type;
};

void define_kind(KindDefinition kind, bool replace);
void drop_kind(std::string_view name, bool is_entity, bool if_exists);

}  // namespace journal::define
