#include "feed/load.h"

#include "fold/fold.h"
#include "store/history.h"

namespace journal::feed {

using catalog::Kind;

namespace {

// Without taking the tuples apart.
void copy_as_stored(store::IndexScan scan, int64 max_count, const pg::ResultSet& result) {
  for (; max_count > 0; --max_count) {
    TupleTableSlot* slot = scan.next();
    if (slot == nullptr) break;
    result.add(slot);
  }
  scan.close();
}

}  // namespace

void load(std::string_view kind_name, pg::Value entity_id, Slice slice,
          const pg::ResultSet& result) {
  catalog::with_kind(kind_name, catalog::Intent::read, [&](Kind& kind) {
    const store::Access access(kind);
    access.require_any(ACL_SELECT);
    const catalog::EntityId id = catalog::read_id(kind, entity_id);
    if (slice.max_count == 0 || !access.shows_row(id)) return;

    if (!kind.has_upcasts && !access.is_policed() && slice.recorded_by == DT_NOEND) {
      return copy_as_stored(store::scan_history(kind, id, slice.versions), slice.max_count, result);
    }

    MemoryContext scratch = pg::make_context("journal load");
    store::each_event(store::scan_history(kind, id, slice.versions), [&](store::Event& event) {
      if (event.recorded_at() > slice.recorded_by) return false;
      pg::in_context(scratch, [&] {
        if (!access.shows_stream_event(event.seq())) return;
        fold::upcast(kind, event);
        result.add(event.values.data(), event.nulls.data());
        --slice.max_count;
      });
      MemoryContextReset(scratch);
      return slice.max_count > 0;
    });
    MemoryContextDelete(scratch);
  });
}

int64 version(std::string_view kind_name, pg::Value entity_id) {
  int64 version = 0;
  catalog::with_kind(kind_name, catalog::Intent::read, [&](Kind& kind) {
    const store::Access access(kind);
    access.require_any(ACL_SELECT);
    version = store::read_history(kind, catalog::read_id(kind, entity_id), access).version();
  });
  return version;
}

}  // namespace journal::feed
