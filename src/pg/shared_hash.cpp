#include "pg/shared_hash.h"

#include "pg/memory.h"
#include "pg/shared.h"

extern "C" {
#include <lib/dshash.h>
#include <storage/lwlock.h>
}

namespace journal::pg {

struct SharedHash::Header {
  // Guards the two handles, which are invalid until the first process has made the table.
  LWLock lock;
  dsa_handle area;
  dshash_table_handle table;
  pg_atomic_uint64 size;
};

void SharedHash::create(void* header) {
  Header& fresh = *static_cast<Header*>(header);
  LWLockInitialize(&fresh.lock, LWLockNewTrancheId());
  fresh.area = DSM_HANDLE_INVALID;
  fresh.table = InvalidDsaPointer;
  pg_atomic_init_u64(&fresh.size, 0);
}

// Any step may fail for lack of memory. The next call then goes on from that step.
dshash_table* SharedHash::table() {
  if (table_ != nullptr) return table_;
  if (header_ == nullptr)
    header_ = static_cast<Header*>(attach_shared(name_, sizeof(Header), create));

  dshash_parameters parameters{key_bytes_, entry_bytes_, dshash_memcmp, dshash_memhash};
#if PG_VERSION_NUM >= 170000
  parameters.copy_function = dshash_memcpy;
#endif
  parameters.tranche_id = header_->lock.tranche;
  LWLockRegisterTranche(parameters.tranche_id, name_);

  LWLockAcquire(&header_->lock, LW_EXCLUSIVE);
  in_context(TopMemoryContext, [&] {
    if (header_->area == DSM_HANDLE_INVALID) {
      area_ = dsa_create(parameters.tranche_id);
      dsa_pin(area_);
      header_->area = dsa_get_handle(area_);
    } else if (area_ == nullptr) {
      area_ = dsa_attach(header_->area);
    }
    dsa_pin_mapping(area_);
    table_ = DsaPointerIsValid(header_->table)
                 ? dshash_attach(area_, &parameters, header_->table, nullptr)
                 : dshash_create(area_, &parameters, nullptr);
  });
  header_->table = dshash_get_hash_table_handle(table_);
  LWLockRelease(&header_->lock);
  return table_;
}

void* SharedHash::find_or_insert(const void* key, Callback<void(void*)> initialize) {
  bool is_known = false;
  void* entry = dshash_find_or_insert(table(), key, &is_known);
  if (!is_known) {
    initialize(entry);
    pg_atomic_fetch_add_u64(&header_->size, 1);
  }
  dshash_release_lock(table_, entry);
  return entry;
}

void SharedHash::read(const void* key, Callback<void(void*)> visit) {
  void* entry = dshash_find(table(), key, false);
  if (entry == nullptr) return;
  visit(entry);
  dshash_release_lock(table_, entry);
}

void SharedHash::each(Callback<void(void*)> visit) {
  dshash_seq_status scan;
  dshash_seq_init(&scan, table(), false);
  while (void* entry = dshash_seq_next(&scan)) visit(entry);
  dshash_seq_term(&scan);
}

void SharedHash::erase(const void* key) {
  if (dshash_delete_key(table(), key)) pg_atomic_fetch_sub_u64(&header_->size, 1);
}

size_t SharedHash::size() {
  table();
  return pg_atomic_read_u64(&header_->size);
}

}  // namespace journal::pg
