#include <tuple>

#include "pg/formats.h"

#include "pg/role.h"

extern "C" {
#include <utils/bytea.h>
#include <utils/float.h>
}

namespace journal::pg {

void fix_formats() {
  const std::string_view zone = pg_get_timezone_name(session_timezone);
  if (zone != "UTC" && zone != "Etc/UTC") set_local("TimeZone", "UTC");
  if (DateStyle != USE_ISO_DATES || DateOrder != DATEORDER_MDY) set_local("DateStyle", "ISO, MDY");
  if (IntervalStyle != INTSTYLE_POSTGRES) set_local("IntervalStyle", "postgres");
  if (extra_float_digits < 1) set_local("extra_float_digits", "1");
  if (bytea_output != BYTEA_OUTPUT_HEX) set_local("bytea_output", "hex");
  if (!Array_nulls) set_local("array_nulls", "on");
  if (quote_all_identifiers) set_local("quote_all_identifiers", "off");
  if (strcmp(GetConfigOption("timezone_abbreviations", false, false), "Default") != 0) {
    set_local("timezone_abbreviations", "Default");
  }
}

// Output functions read these variables and run no other code, so nothing can notice that the
// variables differ from the settings for the length of the call.
char* printed_in_fixed_formats(FmgrInfo& output, Datum value) {
  static pg_tz* const utc = pg_tzset("GMT");
  auto variables =
      std::tie(session_timezone, DateStyle, IntervalStyle, extra_float_digits, bytea_output);
  const std::tuple<pg_tz*, int, int, int, int> outer = variables;
  variables = std::tuple(utc, USE_ISO_DATES, INTSTYLE_POSTGRES, 1, BYTEA_OUTPUT_HEX);
  char* text = nullptr;
  ensure([&] { text = OutputFunctionCall(&output, value); }, [&] { variables = outer; });
  return text;
}

bool has_clock_word(std::string_view text) {
  constexpr auto clock_words =
      std::to_array<std::string_view>({"now", "today", "tomorrow", "yesterday"});
  // Arrays, ranges and rows drop quotes and backslashes before they read a time.
  std::array<char, 10> word{};
  size_t length = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    const char letter = i < text.size() ? static_cast<char>(text[i] | 0x20) : ' ';
    if (letter >= 'a' && letter <= 'z') {
      if (length < word.size()) word[length++] = letter;
    } else if (i == text.size() || (text[i] != '"' && text[i] != '\\')) {
      if (std::ranges::count(clock_words, std::string_view(word.data(), length)) > 0) return true;
      length = 0;
    }
  }
  return false;
}

}  // namespace journal::pg
