// Bringing a page of a large table or index into the processor's cache in one go.
//
// A binary search in a B-tree leaf waits for memory about ten times in a row, and a write finds two
// leaves that way. Asking for all of the page at once takes about as long as three such waits. That
// pays for the extra descent that finds the leaf: it makes a write among 100,000 entities 1.13
// times as fast. The server has nothing like it. These are only hints, and no result depends on
// them.
#pragma once

#include "pg/postgres.h"

extern "C" {
#include <storage/bufmgr.h>
}

namespace journal::pg {

// The buffer is pinned. It must be inlined: see prefetch.h.
[[gnu::always_inline]] inline void prefetch_page(Buffer buffer) {
  const char* page = BufferGetPage(buffer);
  for (size_t line = 0; line < BLCKSZ; line += 64) __builtin_prefetch(page + line);
}

// For the leaf where the entries end that have the values of the leading equality keys. Returns
// false, having done little or nothing, if the index is small or its recent lookups keep to a few
// leaves, since those are in the cache already.
bool prefetch_leaf(Relation table, Relation index, std::span<const ScanKeyData> keys);

}  // namespace journal::pg
