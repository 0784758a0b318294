#include "stats/counters.h"

#include "pg/compat.h"
#include "pg/memory.h"
#include "pg/shared_hash.h"

namespace journal::stats {
namespace {

struct Key {
  Oid database;
  Subject subject;
};
static_assert(std::has_unique_object_representations_v<Key>, "a key may have no padding");

struct Entry {
  Key key;
  Figures<Counter> counters;
};

pg::SharedHash entries("journal stats", sizeof(Key), sizeof(Entry));

// Not finding a table in the catalog does not prove that its counters are out of use. An open
// transaction may have created it, or one that has just dropped it may have yet to add its counts.
// Both hold an exclusive lock on it until they are done. So the table is gone for good only if this
// transaction is neither of those, gets a lock, and then still does not find it.
bool is_gone(Oid table) {
  const auto exists = [&] { return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table)); };
  if (exists() || pg::holds_lock(table, AccessShareLock)) return false;
  if (!ConditionalLockRelationOid(table, AccessShareLock)) return false;
  const bool is_missing = !exists();
  UnlockRelationOid(table, AccessShareLock);
  return is_missing;
}

// Frees the counters of dropped databases, and of this database's dropped events tables.
void sweep() {
  pg::Vector<Key> keys;
  entries.each([&](void* entry) { keys.push_back(static_cast<Entry*>(entry)->key); });
  // An older snapshot could miss a database that has just been created, and already has counters.
  InvalidateCatalogSnapshot();
  int freed = 0;
  for (const Key& key : keys) {
    CHECK_FOR_INTERRUPTS();
    if (key.database == MyDatabaseId
            ? is_gone(key.subject.events_table)
            : !SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(key.database))) {
      entries.erase(&key);
      ++freed;
    }
  }
  elog(DEBUG1, "journal: freed %d of %zu sets of counters", freed, keys.size());
}

}  // namespace

Figures<Counter>& counters_of(Subject subject) {
  const Key key{MyDatabaseId, subject};
  bool is_new = false;
  auto* entry = static_cast<Entry*>(entries.find_or_insert(&key, [&](void* fresh) {
    for (Counter& counter : static_cast<Entry*>(fresh)->counters.values)
      pg_atomic_init_u64(&counter, 0);
    is_new = true;
  }));
  // Sweeping at sizes that are powers of two keeps the work in proportion to the entries made.
  const size_t size = is_new ? entries.size() : 0;
  if (size >= 64 && (size & (size - 1)) == 0) sweep();
  return entry->counters;
}

Figures<int64> read(Subject subject) {
  const Key key{MyDatabaseId, subject};
  Figures<int64> figures{};
  entries.read(&key, [&](void* entry) {
    std::ranges::transform(
        static_cast<Entry*>(entry)->counters.values, figures.values.begin(),
        [](Counter& counter) { return static_cast<int64>(pg_atomic_read_u64(&counter)); });
  });
  return figures;
}

}  // namespace journal::stats
