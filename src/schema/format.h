// The string formats that are enforced. Any other is a note, as the standard has it.
#pragma once

#include "pg/postgres.h"

namespace journal::schema {

struct Format {
  std::string_view name;
  bool (*accepts)(std::string_view text);
  const char* expected;
};

const Format* find_format(std::string_view name);

}  // namespace journal::schema
