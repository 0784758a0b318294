#include "recovery/states.h"

extern "C" {
#include <common/hashfn.h>
#include <port/pg_bitutils.h>
}

namespace journal::recovery {

struct Bucket {
  std::string_view id;  // points into the entry, which it follows
  uint32 hash;
  char status;

  Entry* entry() const {
    return reinterpret_cast<Entry*>(const_cast<char*>(id.data()) - VARHDRSZ) - 1;
  }
};

#define SH_PREFIX states
#define SH_ELEMENT_TYPE Bucket
#define SH_KEY_TYPE std::string_view
#define SH_KEY id
#define SH_HASH_KEY(table, key) States::hash(key)
#define SH_EQUAL(table, left, right) ((left) == (right))
#define SH_STORE_HASH
#define SH_GET_HASH(table, bucket) (bucket)->hash
#define SH_SCOPE [[maybe_unused]] static inline
#define SH_DECLARE
#define SH_DEFINE
#include <lib/simplehash.h>

namespace {

// Small blocks, so that the memory taken follows the limit closely.
MemoryContext make_states_context(size_t limit) {
  const size_t block = std::clamp<size_t>(pg_prevpower2_size_t(limit / 16),
                                          ALLOCSET_DEFAULT_INITSIZE, ALLOCSET_DEFAULT_MAXSIZE);
  return AllocSetContextCreateInternal(CurrentMemoryContext, "journal states", 0,
                                       ALLOCSET_DEFAULT_INITSIZE, block);
}

}  // namespace

States::States(catalog::Kind& kind)
    : limit_(get_hash_memory_limit()),
      memory_(make_states_context(limit_)),
      fold_(pg::in_context(memory_, [&] { return fold::Fold(kind); })),
      table_(states_create(memory_, 256, nullptr)) {}

uint32 States::hash(std::string_view id) {
  return hash_bytes(reinterpret_cast<const unsigned char*>(id.data()), static_cast<int>(id.size()));
}

Entry* States::find(std::string_view id, uint32 hash) const {
  const Bucket* bucket = states_lookup_hash(table_, id, hash);
  return bucket != nullptr ? bucket->entry() : nullptr;
}

Entry* States::add(std::string_view id, uint32 hash) {
  return pg::in_context(memory_, [&] {
    auto* entry = new (palloc(sizeof(Entry) + VARHDRSZ + id.size())) Entry{};
    auto* stored = reinterpret_cast<text*>(entry + 1);
    SET_VARSIZE(stored, VARHDRSZ + id.size());
    id.copy(VARDATA(stored), id.size());
    // Every event that overflows is a miss, and a miss in a fuller table probes far.
    if (table_->members > table_->size / 2) states_grow(table_, 2 * table_->size);
    bool found = false;
    states_insert_hash(table_, {VARDATA(stored), id.size()}, hash, &found);
    return entries_.push_back(entry);
  });
}

void States::start(Entry& entry) const {
  const catalog::Kind& kind = fold_.kind();
  catalog::EntityId id = stored_id(kind, entry.id());
  if (kind.has_table() && kind.key.type == UUIDOID) {
    id.key = pg::in_context(memory_, [&] { return datumCopy(id.key, false, UUID_LEN); });
  }
  entry.replayed = fold::Replayed::start(fold_, id);
}

void States::set_aside(Entry& entry) const {
  if (entry.replayed.state.row.values != nullptr) fold_.release(entry.replayed.state);
  entry.set_aside = true;
}

catalog::EntityId stored_id(const catalog::Kind& kind, Datum text) {
  const catalog::EntityId id = catalog::read_id(kind, text);
  if (id.text != pg::view(text)) {
    pg::Error(pg::Code::id_mismatch, "the id is stored as \"%s\"", pg::clip(pg::view(text)))
        .about(kind.name, id.text)
        .raise();
  }
  return id;
}

}  // namespace journal::recovery
