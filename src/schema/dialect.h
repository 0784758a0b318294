// ECMAScript regular expressions, rewritten for PostgreSQL's engine.
//
// The two dialects disagree on what \s, \b, . and others match, and PostgreSQL's depends on the
// database's encoding and locale. So the pattern's characters and classes cut Unicode into
// intervals, and the rewritten pattern speaks only of one symbol for each interval.
#pragma once

#include "pg/postgres.h"

namespace journal::schema {

struct Location;

// Unicode code points, whatever the database's encoding.
std::span<pg_wchar> code_points(std::string_view text);

struct Alphabet {
  // Above everything that has a meaning in a pattern.
  static constexpr pg_wchar first_symbol = 0x100;
  // Where each interval starts, in order, from 0.
  std::span<pg_wchar> starts;

  size_t interval(pg_wchar code_point) const {
    return std::ranges::upper_bound(starts, code_point) - starts.begin() - 1;
  }
  pg_wchar symbol(pg_wchar code_point) const { return first_symbol + interval(code_point); }
};

struct Translation {
  std::span<pg_wchar> pattern;
  Alphabet alphabet;
};

// Refuses what is malformed or cannot be given ECMAScript's meaning.
Translation translate(std::string_view source, const Location* where);

}  // namespace journal::schema
