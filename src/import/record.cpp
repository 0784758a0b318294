#include "import/record.h"

namespace journal::importing {

void raise_at(ErrorData* error, int64 position) {
  const char* place = psprintf("at position " INT64_FORMAT ": ", position);
  const char* after_code = strstr(error->message, ": ");
  const std::string_view detail = error->detail != nullptr ? error->detail : "";
  const bool is_ours = std::string_view(unpack_sql_state(error->sqlerrcode)).starts_with("JN") &&
                       after_code != nullptr && detail.ends_with('}');
  if (is_ours) {
    error->message = psprintf("%.*s: %s%s", static_cast<int>(after_code - error->message),
                              error->message, place, after_code + 2);
    error->detail = psprintf("%.*s, \"position\": " INT64_FORMAT "}",
                             static_cast<int>(detail.size() - 1), detail.data(), position);
  } else {
    error->message = psprintf("%s%s", place, error->message);
  }
  pg::raise_again(error);
}

}  // namespace journal::importing
