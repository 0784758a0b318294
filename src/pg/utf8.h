// Text as it is hashed for keeps, so that a restore into another encoding changes no hash.
#pragma once

#include "pg/postgres.h"

namespace journal::pg {

// A byte that UTF-8 never has.
constexpr char unconverted_mark = '\xFF';

// A character that Unicode lacks is no error. From there on the bytes stay as they are, after the
// mark. The result is `text` itself where there is nothing to convert.
std::string_view in_utf8(std::string_view text);

}  // namespace journal::pg
