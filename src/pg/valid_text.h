// Storing text that came from outside, such as an error's message.
#pragma once

#include "pg/postgres.h"

namespace journal::pg {

// Any bytes as text of at most `max_bytes`, with "?" for each that is no part of a character.
inline std::string_view valid_text(std::string_view bytes, size_t max_bytes) {
  StringInfoData text;
  initStringInfo(&text);
  while (!bytes.empty()) {
    const auto window = static_cast<int>(std::min<size_t>(bytes.size(), MAX_MULTIBYTE_CHAR_LEN));
    const int length = bytes[0] == '\0'
                           ? -1
                           : pg_encoding_verifymbchar(GetDatabaseEncoding(), bytes.data(), window);
    const std::string_view character = length > 0 ? bytes.substr(0, length) : "?";
    if (text.len + character.size() > max_bytes) break;
    appendBinaryStringInfo(&text, character.data(), static_cast<int>(character.size()));
    bytes.remove_prefix(character.size());
  }
  return {text.data, static_cast<size_t>(text.len)};
}

// The message and the SQLSTATE, in at most 2000 bytes.
inline const char* error_text(const ErrorData& error) {
  const std::string_view message =
      valid_text(error.message != nullptr ? error.message : "error", 1980);
  return psprintf("%s (SQLSTATE %s)", message.data(), unpack_sql_state(error.sqlerrcode));
}

}  // namespace journal::pg
