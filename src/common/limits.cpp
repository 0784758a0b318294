#include "common/limits.h"

#include "common/error.h"
#include "pg/json.h"

namespace journal::limits {

void check_json(const char* what, const Jsonb* json, size_t bytes) {
  if (VARSIZE(json) > bytes) {
    Error(Code::limit_exceeded, "%s is larger than %zu bytes", what, bytes)
        .with("limit", static_cast<int64>(bytes))
        .with("actual", VARSIZE(json))
        .raise();
  }
  if (pg::nests_deeper_than(json, nesting)) {
    Error(Code::limit_exceeded, "%s is nested deeper than %d levels", what, nesting)
        .with("limit", nesting)
        .raise();
  }
  // The text of a value cannot pass 1 GB. An event past that could be neither read, dumped nor
  // sealed.
  constexpr int64 digits = int64{256} << 20;
  if (pg::has_more_digits_than(json, digits)) {
    Error(Code::limit_exceeded,
          "the numbers in %s have more than " INT64_FORMAT " digits when written out", what, digits)
        .with("limit", digits)
        .raise();
  }
}

}  // namespace journal::limits
