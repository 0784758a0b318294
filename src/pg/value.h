// SQL values as C++ types, for function arguments, query parameters and result rows.
#pragma once

#include "pg/memory.h"
#include "pg/text.h"

namespace journal::pg {

struct Regclass {
  Oid oid;
};
struct Instant {
  TimestampTz microseconds;
};
using Texts = std::span<const std::string_view>;

// A typed datum, or NULL.
struct Value {
  Oid type = InvalidOid;
  Datum datum = 0;
  bool is_null = true;

  Value() = default;
  Value(Oid sql_type, Datum value, bool null = false)
      : type(sql_type), datum(value), is_null(null) {}

  // NOLINTBEGIN(google-explicit-constructor): arguments convert where they are passed.
  template <std::same_as<bool> Bool>
  Value(Bool value) : Value(BOOLOID, BoolGetDatum(value)) {}
  Value(int32 value) : Value(INT4OID, Int32GetDatum(value)) {}
  Value(int64 value) : Value(INT8OID, Int64GetDatum(value)) {}
  Value(Regclass value) : Value(REGCLASSOID, ObjectIdGetDatum(value.oid), !OidIsValid(value.oid)) {}
  Value(Instant value) : Value(TIMESTAMPTZOID, TimestampTzGetDatum(value.microseconds)) {}
  Value(std::string_view value) : Value(TEXTOID, text_datum(value)) {}
  Value(Texts values);
  // A null pointer is NULL.
  Value(const char* value) : Value(TEXTOID, value ? CStringGetTextDatum(value) : 0, !value) {}
  Value(const Jsonb* value) : Value(JSONBOID, PointerGetDatum(value), !value) {}
  Value(const pg_uuid_t* value) : Value(UUIDOID, PointerGetDatum(value), !value) {}
  Value(const Interval* value) : Value(INTERVALOID, PointerGetDatum(value), !value) {}
  template <class T>
  Value(const std::optional<T>& value) : Value(value.value_or(T{})) {
    is_null = !value;
  }
  // NOLINTEND(google-explicit-constructor)
};

std::span<const Value> elements_of(Datum array);
Texts texts_of(Datum array);
// The texts of both lists, sorted and each once.
Texts as_set(Texts some, Texts more = {});

template <class T>
T from_datum(Datum datum) {
  if constexpr (std::is_same_v<T, bool>) {
    return DatumGetBool(datum);
  } else if constexpr (std::is_same_v<T, int32>) {
    return DatumGetInt32(datum);
  } else if constexpr (std::is_same_v<T, int64>) {
    return DatumGetInt64(datum);
  } else if constexpr (std::is_same_v<T, Regclass>) {
    return {DatumGetObjectId(datum)};
  } else if constexpr (std::is_same_v<T, Instant>) {
    return {DatumGetTimestampTz(datum)};
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    return view(datum);
  } else if constexpr (std::is_same_v<T, const char*>) {
    return TextDatumGetCString(datum);
  } else if constexpr (std::is_same_v<T, Texts>) {
    return texts_of(datum);
  } else if constexpr (std::is_same_v<T, Jsonb*>) {
    return DatumGetJsonbP(datum);
  } else if constexpr (std::is_same_v<T, Datum>) {
    return datum;
  } else {
    // Name, pg_uuid_t* and Interval* are passed by reference and never toasted.
    static_assert(std::is_same_v<T, Name> || std::is_same_v<T, pg_uuid_t*> ||
                  std::is_same_v<T, Interval*>);
    return reinterpret_cast<T>(DatumGetPointer(datum));
  }
}

// A value that may be NULL: a pointer stays a pointer, anything else becomes an optional.
template <class T>
using Maybe = std::conditional_t<std::is_pointer_v<T>, T, std::optional<T>>;

template <class T>
Maybe<T> maybe_from_datum(Datum datum, bool is_null) {
  if (is_null) return {};
  return from_datum<T>(datum);
}

}  // namespace journal::pg
