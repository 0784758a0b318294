#include "background/progress.h"

namespace journal::api {

Datum progress(pg::Call call) {
  background::list_progress(call.result_set());
  return pg::Call::done;
}

}  // namespace journal::api
