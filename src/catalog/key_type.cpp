#include "catalog/key_type.h"

#include "pg/error.h"
#include "pg/formats.h"
#include "pg/role.h"

namespace journal::catalog {
namespace {

// The type of the elements of an array, a range or a multirange. Any other type is its own.
Oid element_of(Oid type) {
  if (const Oid range = get_multirange_range(type); OidIsValid(range)) type = range;
  for (const Oid element : {get_element_type(type), get_range_subtype(type)}) {
    if (OidIsValid(element)) return element;
  }
  return type;
}

bool is_one_of(Oid type, std::initializer_list<Oid> types) {
  return std::ranges::find(types, type) != types.end();
}

bool is_date_or_time(Oid type) {
  return is_one_of(type, {DATEOID, TIMEOID, TIMETZOID, TIMESTAMPOID, TIMESTAMPTZOID});
}

// Values that are equal print alike as they are.
bool has_one_form(Oid type) {
  return is_date_or_time(type) || type_is_enum(type) ||
         is_one_of(type, {TEXTOID, VARCHAROID, NAMEOID, CHAROID, UUIDOID, INT2OID, INT4OID, INT8OID,
                          OIDOID, XID8OID, PG_LSNOID, BOOLOID, BYTEAOID, BITOID, VARBITOID, INETOID,
                          CIDROID, MACADDROID, MACADDR8OID});
}

// KeyType::spell brings equal values of these to one form.
bool is_normalized(Oid type) {
  return is_one_of(type, {NUMERICOID, FLOAT4OID, FLOAT8OID, BPCHAROID, INTERVALOID});
}

Datum spell_integer(int64 value) {
  std::array<char, MAXINT8LEN + 1> digits;
  return pg::text_datum({digits.data(), static_cast<size_t>(pg_lltoa(value, digits.data()))});
}

}  // namespace

const char* KeyType::fault_of(Oid type) {
  if (has_one_form(type) || is_normalized(type)) return nullptr;
  if (type == CASHOID) return "whose text depends on lc_monetary";
  // A range type of the user's may compare its bounds in a way of its own.
  const bool is_plain_container = type < FirstGenbkiObjectId || type_is_array(type);
  if (is_plain_container && has_one_form(element_of(type))) return nullptr;
  return "whose equal values may be written differently";
}

KeyType::KeyType(Oid type, int32 modifier)
    : oid_(type == VARCHAROID ? TEXTOID : type), modifier_(modifier) {
  const Oid element = element_of(oid_);
  has_formats_ = element != oid_ || is_date_or_time(oid_) ||
                 is_one_of(oid_, {INTERVALOID, FLOAT4OID, FLOAT8OID, BYTEAOID});
  get_typlenbyval(oid_, &length_, &is_by_value_);
  Oid function = InvalidOid;
  getTypeInputInfo(oid_, &function, &input_parameter_);
  fmgr_info(function, &input_);
  bool is_varlena = false;
  getTypeOutputInfo(oid_, &function, &is_varlena);
  fmgr_info(function, &output_);
}

Datum KeyType::print(Datum value) const {
  return CStringGetTextDatum(has_formats_ ? pg::printed_in_fixed_formats(output_, value)
                                          : OutputFunctionCall(&output_, value));
}

Datum KeyType::spell(Datum value) const {
  switch (oid_) {
    case TEXTOID: return pg::detoasted(value);
    case INT2OID: return spell_integer(DatumGetInt16(value));
    case INT4OID: return spell_integer(DatumGetInt32(value));
    case INT8OID: return spell_integer(DatumGetInt64(value));
    case BPCHAROID: return DirectFunctionCall1(rtrim1, value);
    case NUMERICOID: return print(DirectFunctionCall1(numeric_trim_scale, value));
    // Zero equals minus zero.
    case FLOAT4OID: return DatumGetFloat4(value) == 0 ? spell_integer(0) : print(value);
    case FLOAT8OID: return DatumGetFloat8(value) == 0 ? spell_integer(0) : print(value);
    // A month equals 30 days, and a day 24 hours.
    case INTERVALOID: return print(DirectFunctionCall1(interval_justify_interval, value));
    default: return print(value);
  }
}

std::optional<Datum> KeyType::read(Datum text, int32 modifier) const {
  if (is_text()) return text;
  const std::string_view given = pg::view(text);
  if (has_formats_ && is_date_or_time(element_of(oid_)) && pg::has_clock_word(given)) {
    return std::nullopt;
  }
  Datum value = 0;
  const auto call_input = [&] {
    value = InputFunctionCall(&input_, pg::c_string(given), input_parameter_, modifier);
  };
  ErrorData* error = nullptr;
  if (has_formats_) {
    pg::with_local_settings([&] {
      pg::fix_formats();
      error = pg::intercept(call_input);
    });
  } else {
    error = pg::intercept(call_input);
  }
  if (error != nullptr && pg::is_transient(*error)) pg::raise_again(error);
  // These two cut what is too long without a word.
  if (error != nullptr ||
      (is_one_of(oid_, {NAMEOID, CHAROID}) && pg::view(spell(value)) != given)) {
    return std::nullopt;
  }
  return value;
}

std::optional<Datum> KeyType::fit(Datum value) const {
  if (modifier_ < 0) return value;
  const Datum text = spell(value);
  const std::string_view exact = pg::view(text);
  if (is_text()) {
    const int characters = pg_mbstrlen_with_len(exact.data(), static_cast<int>(exact.size()));
    return characters <= modifier_ - VARHDRSZ ? std::optional(text) : std::nullopt;
  }
  const std::optional<Datum> stored = read(text, modifier_);
  return stored && pg::view(spell(*stored)) == exact ? stored : std::nullopt;
}

}  // namespace journal::catalog
