// The stretch in which the journal itself writes a kind's tables.
#pragma once

#include "catalog/entity_id.h"
#include "pg/error.h"

namespace journal::store {

// Tells the guard which writes are ours. A statement inside a trigger is one level deeper.
struct OwnWrite {
  const catalog::Kind* kind = nullptr;
  // Null where many histories are written at once.
  const catalog::EntityId* id = nullptr;
  int trigger_depth = 0;
};

inline OwnWrite own_write;

inline int trigger_depth() { return DatumGetInt32(pg_trigger_depth(nullptr)); }

// All that `body` stores counts as one statement: its AFTER triggers, foreign keys among them, fire
// at the end and see both the events and the row.
template <class Body>
void writing(const catalog::Kind& kind, const catalog::EntityId* id, Body&& body) {
  pg::with_value(own_write, {&kind, id, trigger_depth()}, [&] {
    AfterTriggerBeginQuery();
    body();
    CommandCounterIncrement();
    AfterTriggerEndQuery(nullptr);
  });
}

}  // namespace journal::store
