// A query's rows one at a time, for results too large to hold.
#pragma once

#include "pg/value.h"

namespace journal::pg {

namespace detail {
void each_row(const char* sql, std::span<const Value> parameters,
              void (*visit)(void* closure, const Datum* values, const bool* nulls), void* closure);
}

// Runs a SELECT as the current role, under the active snapshot and never in parallel. Calls
// `visit(values, nulls)` for each row, in a memory context that is then reset.
template <class Visit>
void each_row(const char* sql, std::initializer_list<Value> parameters, Visit visit) {
  detail::each_row(
      sql, parameters,
      [](void* closure, const Datum* values, const bool* nulls) {
        (*static_cast<Visit*>(closure))(values, nulls);
      },
      &visit);
}

}  // namespace journal::pg
