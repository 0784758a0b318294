#include "pg/shared.h"

extern "C" {
#include <storage/dsm.h>
#include <storage/lwlock.h>
#include <storage/shmem.h>
#if PG_VERSION_NUM >= 170000
#include <storage/dsm_registry.h>
#endif
}

namespace journal::pg {

void* attach_shared(const char* name, size_t bytes, void (*initialize)(void*)) {
  bool found = false;
#if PG_VERSION_NUM >= 170000
  return GetNamedDSMSegment(name, bytes, initialize, &found);
#else
  // Main shared memory has room to spare for a handle, but not for the area.
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  auto* handle = static_cast<dsm_handle*>(ShmemInitStruct(name, sizeof(dsm_handle), &found));
  if (!found) *handle = DSM_HANDLE_INVALID;
  dsm_segment* segment = nullptr;
  if (*handle == DSM_HANDLE_INVALID) {
    segment = dsm_create(bytes, 0);
    initialize(dsm_segment_address(segment));
    dsm_pin_segment(segment);
    *handle = dsm_segment_handle(segment);
  } else if (segment = dsm_attach(*handle); segment == nullptr) {
    elog(ERROR, "could not attach the shared memory area \"%s\"", name);
  }
  dsm_pin_mapping(segment);
  LWLockRelease(AddinShmemInitLock);
  return dsm_segment_address(segment);
#endif
}

}  // namespace journal::pg
