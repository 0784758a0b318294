// Asking the processor for the rows that a scan is likely to read next.
#pragma once

#include "pg/postgres.h"

extern "C" {
#include <storage/bufmgr.h>
}

namespace journal::pg {

// `slot` holds the row that the scan has just read, and the row before was in `previous_page`.
//
// A page's rows lie in it backwards, where the processor does not look ahead. Pages that were read
// or written one after another tend to be in neighbouring buffers. Both are guesses, and a wrong
// address is harmless. They make the replay of a long history 1.2 and 1.05 times as fast; the
// server has nothing like them.
//
// It must be inlined, because GCC drops the call of a function that only prefetches.
[[gnu::always_inline]] inline void prefetch_next_rows(const TupleTableSlot* slot,
                                                      BlockNumber previous_page) {
  if (!TTS_IS_BUFFERTUPLE(slot)) return;
  constexpr ptrdiff_t line = 64;
  const auto& row = *reinterpret_cast<const BufferHeapTupleTableSlot*>(slot);
  const BlockNumber page = ItemPointerGetBlockNumber(&slot->tts_tid);
  if (page == previous_page) {
    const char* current = reinterpret_cast<const char*>(row.base.tuple->t_data);
    for (ptrdiff_t i = 14; i < 21; ++i) __builtin_prefetch(current - i * line);
  } else if (page == previous_page + 1) {
    const char* next_page = static_cast<const char*>(BufferGetBlock(row.buffer)) + BLCKSZ;
    for (ptrdiff_t i = 0; i < 2; ++i) __builtin_prefetch(next_page + i * line);
    for (ptrdiff_t i = 1; i <= 16; ++i) __builtin_prefetch(next_page + BLCKSZ - i * line);
  }
}

}  // namespace journal::pg
