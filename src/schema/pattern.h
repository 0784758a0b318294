// The regular expressions of pattern and patternProperties.
#pragma once

#include "pg/postgres.h"

namespace journal::schema {

struct Location;
struct Matcher;

struct Pattern {
  std::string_view source;
  const Matcher* matcher;

  // Lives in the current memory context, and goes with it.
  static const Pattern* compile(std::string_view source, const Location* where);
  // True if it matches anywhere in `text`.
  bool occurs_in(std::string_view text) const;
};

}  // namespace journal::schema
