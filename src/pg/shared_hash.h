// A hash table that all of a cluster's processes share, and that grows as it needs to.
#pragma once

#include "pg/callback.h"

struct dsa_area;
struct dshash_table;

namespace journal::pg {

// An entry begins with its key, which is compared byte by byte. It stays at one address until it is
// erased. Declare the table static: the first use maps it, and a restart empties it.
class SharedHash {
 public:
  constexpr SharedHash(const char* name, size_t key_bytes, size_t entry_bytes)
      : name_(name), key_bytes_(key_bytes), entry_bytes_(entry_bytes) {}

  // The three callbacks run under a lock on part of the table, so they must be brief.

  // `initialize` runs if the entry is new, before any other process sees it.
  void* find_or_insert(const void* key, Callback<void(void* entry)> initialize);
  // Does nothing if there is no such entry.
  void read(const void* key, Callback<void(void* entry)> visit);
  void each(Callback<void(void* entry)> visit);
  void erase(const void* key);

  size_t size();

 private:
  struct Header;
  static void create(void* header);
  dshash_table* table();

  const char* name_;
  size_t key_bytes_;
  size_t entry_bytes_;
  Header* header_ = nullptr;
  dsa_area* area_ = nullptr;
  dshash_table* table_ = nullptr;
};

}  // namespace journal::pg
