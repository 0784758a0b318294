// Counters in shared memory, for each kind and each effect of every database.
#pragma once

#include "pg/postgres.h"

extern "C" {
#include <port/atomics.h>
}

namespace journal::stats {

// A kind has the first three, and an effect the last two.
enum class Figure : uint8_t { events, conflicts, rejections, done, failed };
constexpr size_t figure_count = 5;

// A kind of this database, or one of its effects.
struct Subject {
  Oid events_table;
  // The effect's number, which is never 0.
  int32 effect = 0;
};

using Counter = pg_atomic_uint64;

template <class T>
struct Figures {
  std::array<T, figure_count> values;

  T& operator[](Figure figure) { return values[static_cast<size_t>(figure)]; }
};

// They start at 0, and stay in place for as long as the events table exists. Use them only while
// holding a lock on that table.
Figures<Counter>& counters_of(Subject subject);

// Needs no lock.
Figures<int64> read(Subject subject);

}  // namespace journal::stats
