// Asking the processor for later rows while this one is in use.
#pragma once

#include "pg/postgres.h"

namespace journal::pg {

// A page's rows lie in it backwards, where the processor does not look ahead. A wrong address is
// harmless.
inline void prefetch_later_rows(const TupleTableSlot* slot) {
  if (!TTS_IS_BUFFERTUPLE(slot)) return;
  const HeapTupleData* row = reinterpret_cast<const HeapTupleTableSlot*>(slot)->tuple;
  const char* ahead = reinterpret_cast<const char*>(row->t_data) - 896;
  for (ptrdiff_t line = 0; line < 7; ++line) __builtin_prefetch(ahead - 64 * line);
}

}  // namespace journal::pg
