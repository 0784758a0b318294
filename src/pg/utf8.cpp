#include "pg/utf8.h"

#include "pg/bytes.h"
#include "pg/memory.h"

extern "C" {
#include <catalog/pg_conversion.h>
#include <catalog/pg_namespace.h>
}

namespace journal::pg {

std::string_view in_utf8(std::string_view text) {
  const int encoding = GetDatabaseEncoding();
  if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII) return text;
  // The built-in one, whatever else the search path offers.
  const Oid conversion = FindDefaultConversion(PG_CATALOG_NAMESPACE, encoding, PG_UTF8);
  if (!OidIsValid(conversion)) return text;
  const auto converted = make_array<char>(text.size() * MAX_CONVERSION_GROWTH + 1);
  text.remove_prefix(pg_do_encoding_conversion_buf(
      conversion, encoding, PG_UTF8, reinterpret_cast<uint8*>(const_cast<char*>(text.data())),
      static_cast<int>(text.size()), reinterpret_cast<uint8*>(converted.data()),
      static_cast<int>(converted.size()), true));
  if (text.empty()) return converted.data();
  return ByteWriter().add(converted.data()).byte(unconverted_mark).add(text).bytes();
}

}  // namespace journal::pg
