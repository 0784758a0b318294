#include "catalog/entity_id.h"

#include "catalog/limits.h"
#include "pg/error.h"

extern "C" {
#include <access/detoast.h>
}

namespace journal::catalog {
namespace {

[[noreturn]] void refuse(const Kind& kind, std::optional<std::string_view> id, const char* fault) {
  pg::Error(pg::Code::id_mismatch, "the id %s", fault).about(kind.name, id).raise();
}

Datum as_text(const Kind& kind, pg::Value id) {
  switch (id.type) {
    case TEXTOID:
    case VARCHAROID: return id.datum;
    case BPCHAROID: return DirectFunctionCall1(rtrim1, id.datum);
    case UUIDOID:
      return CStringGetTextDatum(DatumGetCString(DirectFunctionCall1(uuid_out, id.datum)));
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case NAMEOID: return CStringGetTextDatum(pg::printed(id.datum, id.type));
    case NUMERICOID: {
      // Drivers send large integers as numeric.
      const char* digits = pg::printed(DirectFunctionCall1(numeric_trim_scale, id.datum), id.type);
      if (digits[strspn(digits, "-0123456789")] != '\0') refuse(kind, digits, "is not an integer");
      return CStringGetTextDatum(digits);
    }
    default: break;
  }
  const Oid base = getBaseType(id.type);
  if (base != id.type) return as_text(kind, {base, id.datum});
  refuse(kind, std::nullopt,
         psprintf("is of type %s, not text, uuid or an integer", format_type_be(id.type)));
}

EntityId parse_key(const Kind& kind, std::string_view text) {
  const Oid type = kind.key.type;
  Datum key = 0;
  pg::rewording(
      [&] {
        const PGFunction input = type == UUIDOID ? uuid_in : type == INT4OID ? int4in : int8in;
        key = DirectFunctionCall1(input, CStringGetDatum(pg::c_string(text)));
      },
      [&](const ErrorData&) {
        refuse(kind, text, psprintf("is not a valid %s", format_type_be(type)));
      });
  const Datum spelling = as_text(kind, {type, key});
  return {pg::view(spelling), spelling, key};
}

EntityId read_any(const Kind& kind, pg::Value id) {
  Datum datum = as_text(kind, id);
  if (toast_raw_datum_size(datum) - VARHDRSZ > limits::id_bytes) {
    refuse(kind, std::nullopt, psprintf("is longer than %zu bytes", limits::id_bytes));
  }
  datum = PointerGetDatum(DatumGetTextPP(datum));
  const std::string_view text = pg::view(datum);
  if (text.empty()) refuse(kind, text, "is empty");

  if (!kind.has_table()) return {text, datum, datum};
  if (kind.key.type != TEXTOID) {
    return id.type == kind.key.type ? EntityId{text, datum, id.datum} : parse_key(kind, text);
  }
  const int room = kind.key.max_characters;
  if (room > 0 && pg_mbstrlen_with_len(text.data(), static_cast<int>(text.size())) > room) {
    refuse(kind, text, psprintf("is longer than the key's %d characters", room));
  }
  return {text, datum, datum};
}

}  // namespace

EntityId read_id(const Kind& kind, pg::Value id) {
  const EntityId result = read_any(kind, id);
  if (on_history_named != nullptr) on_history_named(kind, result.text);
  return result;
}

}  // namespace journal::catalog
