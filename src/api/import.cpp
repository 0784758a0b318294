#include "import/import.h"

#include "pg/function.h"

namespace journal::api {

Datum import_events(pg::Call call) {
  return call.result(importing::import_from(call.required<pg::Regclass>(0).oid));
}

}  // namespace journal::api
