#include "store/event.h"

#include "catalog/cache.h"

extern "C" {
#include <utils/typcache.h>
}

namespace journal::store {

pg::Value Event::composite() const {
  static catalog::Cached<TupleDesc> cached;
  TupleDesc columns =
      cached.get([] { return lookup_rowtype_tupdesc_copy(catalog::event_type(), -1); });
  HeapTuple tuple =
      heap_form_tuple(columns, const_cast<Datum*>(values.data()), const_cast<bool*>(nulls.data()));
  return {columns->tdtypeid, HeapTupleGetDatum(tuple)};
}

}  // namespace journal::store
