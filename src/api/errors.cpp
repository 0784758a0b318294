#include "pg/error.h"
#include "pg/function.h"

namespace journal::api {

Datum error_codes(pg::Call call) {
  const pg::ResultSet result = call.result_set();
  for (const pg::CodeFacts& code : pg::all_codes()) {
    result.add({code.sqlstate, code.name, code.http_status, code.meaning, code.hint});
  }
  return pg::Call::done;
}

}  // namespace journal::api
