#include "pg/function.h"
#include "store/horizon.h"

namespace journal::api {

using pg::Call;

Datum horizon(Call call) { return call.result(store::horizon()); }

}  // namespace journal::api
