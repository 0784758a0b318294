#include "pg/json.h"

#include "pg/transaction.h"

extern "C" {
#include <utils/json.h>
#include <utils/typcache.h>
}

namespace journal::pg {
namespace {

JsonbValue json_value(Value value) {
  JsonbValue result{};
  if (value.is_null) {
    result.type = jbvNull;
  } else if (value.type == TEXTOID) {
    result = json_string(view(value.datum));
  } else if (value.type == UUIDOID) {
    result = json_string(DatumGetCString(DirectFunctionCall1(uuid_out, value.datum)));
  } else if (value.type == TIMESTAMPTZOID) {
    result = json_string(JsonEncodeDateTime(nullptr, value.datum, value.type, nullptr));
  } else if (value.type == INT8OID || value.type == INT4OID) {
    result.type = jbvNumeric;
    result.val.numeric = int64_to_numeric(value.type == INT8OID ? DatumGetInt64(value.datum)
                                                                : DatumGetInt32(value.datum));
  } else if (Jsonb* json = to_json(value); !JsonbExtractScalar(&json->root, &result)) {
    JsonbToJsonbValue(json, &result);
  }
  return result;
}

// Calls `visit(entry, data, bytes)` for the numbers and containers in this one, until it returns
// true. Unlike a JsonbIterator, this allocates nothing.
template <class Visit>
bool any_number_or_container(const JsonbContainer* container, Visit&& visit) {
  const uint32 count = JsonContainerSize(container) * (JsonContainerIsObject(container) ? 2 : 1);
  const char* content = reinterpret_cast<const char*>(container->children + count);
  uint32 end = 0;
  for (const JEntry entry : std::span(container->children, count)) {
    const uint32 start = INTALIGN(end);
    JBE_ADVANCE_OFFSET(end, entry);
    if ((JBE_ISCONTAINER(entry) || JBE_ISNUMERIC(entry)) &&
        visit(entry, content + start, end - start))
      return true;
  }
  return false;
}

bool nests_deeper(const void* container, size_t bytes, int levels) {
  // Each level takes a header and an entry, so a small container cannot be deep.
  constexpr size_t bytes_per_level = sizeof(uint32) + sizeof(JEntry);
  if (bytes < sizeof(uint32) + levels * bytes_per_level) return false;
  return levels == 0 || any_number_or_container(static_cast<const JsonbContainer*>(container),
                                                [&](JEntry entry, const char* data, size_t size) {
                                                  return JBE_ISCONTAINER(entry) &&
                                                         nests_deeper(data, size, levels - 1);
                                                });
}

// At most this many. The server has no call that tells it without printing the number, so this
// reads the header that numeric.c describes. pg_upgrade keeps that from ever changing.
int64 digits_of(const char* numeric) {
  std::array<uint16, 2> header{};
  memcpy(header.data(), VARDATA_ANY(numeric),
         std::min<size_t>(sizeof header, VARSIZE_ANY_EXHDR(numeric)));
  const bool is_short = (header[0] & 0x8000) != 0;
  const int scale = is_short ? header[0] >> 7 & 0x3F : header[0] & 0x3FFF;
  const int weight =
      is_short ? (header[0] & 0x3F) - (header[0] & 0x40) : static_cast<int16>(header[1]);
  return 4 * (std::max(weight, 0) + 1) + scale;
}

// Takes the digits of the container's numbers from `left`. True once there are too few.
bool uses_up_digits(const void* container, int64& left) {
  check_stack_depth();
  return any_number_or_container(static_cast<const JsonbContainer*>(container),
                                 [&](JEntry entry, const char* data, size_t /*bytes*/) {
                                   return JBE_ISCONTAINER(entry) ? uses_up_digits(data, left)
                                                                 : (left -= digits_of(data)) < 0;
                                 });
}

bool holds_json(Oid type) {
  if (type < FirstGenbkiObjectId) return type == JSONOID || type == JSONARRAYOID;
  check_stack_depth();
  if (const Oid base = getBaseType(type); base != type) return holds_json(base);
  if (const Oid element = get_element_type(type)) return holds_json(element);
  if (!type_is_rowtype(type)) return false;
  TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
  for (int i = 0; i < fields->natts; ++i) {
    if (holds_json(TupleDescAttr(fields, i)->atttypid)) return true;
  }
  return false;
}

// The type json takes texts that jsonb refuses: the escape of NUL, half of a surrogate pair, and
// numbers beyond the range of numeric. This quick look spares most values a subtransaction.
bool may_not_fit_jsonb(Value value) {
  if (value.type != JSONOID) return holds_json(value.type);
  constexpr size_t most_decimals = 16383, longest_safe_exponent = 999;
  const std::string_view text = view(value.datum);
  if (text.size() > most_decimals - longest_safe_exponent) return true;
  if (text.find("\\u") != text.npos) return true;
  for (size_t at = 1; (at = text.find_first_of("eE", at)) != text.npos; ++at) {
    const std::string_view exponent = text.substr(at + 1, 4);
    if (isdigit(static_cast<unsigned char>(text[at - 1])) && exponent.size() == 4 &&
        exponent.find_first_not_of("+-0123456789") == text.npos) {
      return true;
    }
  }
  return false;
}

Jsonb* call_to_jsonb(Value value) {
  // to_jsonb learns its argument's type from the calling expression.
  FmgrInfo function;
  fmgr_info(F_TO_JSONB, &function);
  function.fn_expr = reinterpret_cast<Node*>(
      makeFuncExpr(F_TO_JSONB, JSONBOID, lappend(NIL, makeNullConst(value.type, -1, InvalidOid)),
                   InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
  return DatumGetJsonbP(FunctionCall1(&function, value.datum));
}

}  // namespace

Jsonb* empty_object() {
  static Jsonb* empty = nullptr;
  if (empty == nullptr) {
    auto* json = static_cast<Jsonb*>(MemoryContextAlloc(TopMemoryContext, sizeof(Jsonb)));
    SET_VARSIZE(json, sizeof(Jsonb));
    json->root.header = JB_FOBJECT;
    empty = json;
  }
  return empty;
}

Jsonb* parse_json(const char* text) {
  return DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text)));
}

char* json_text(Jsonb* json) {
  return JsonbToCString(nullptr, &json->root, static_cast<int>(VARSIZE(json)));
}

Jsonb* to_json(Value value) {
  if (value.is_null) return parse_json("null");
  if (value.type == JSONBOID) return DatumGetJsonbP(value.datum);
  if (IsInParallelMode() || !may_not_fit_jsonb(value)) return call_to_jsonb(value);
  Jsonb* json = nullptr;
  ErrorData* error = attempt([&] { json = call_to_jsonb(value); });
  if (error == nullptr) return json;
  if (ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION) raise_again(error);
  // A value that jsonb cannot hold is given as a string of its text.
  return call_to_jsonb(printed(value.datum, value.type));
}

Jsonb* row_to_object(TupleDesc columns, const Datum* values, const bool* nulls,
                     const bool* chosen) {
  JsonBuilder json;
  json.object();
  for (int i = 0; i < columns->natts; ++i) {
    const Form_pg_attribute column = TupleDescAttr(columns, i);
    if (column->attisdropped || (chosen != nullptr && !chosen[i])) continue;
    json.member(NameStr(column->attname), {column->atttypid, values[i], nulls[i]});
  }
  return json.end_object().finish();
}

bool same_json(Jsonb* left, Jsonb* right) {
  return compareJsonbContainers(&left->root, &right->root) == 0;
}

Jsonb* merged(Jsonb* base, Jsonb* over) {
  return DatumGetJsonbP(
      DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(base), JsonbPGetDatum(over)));
}

bool nests_deeper_than(const Jsonb* json, int levels) {
  return nests_deeper(&json->root, VARSIZE(json) - VARHDRSZ, levels);
}

bool has_more_digits_than(const Jsonb* json, int64 digits) {
  // A small value cannot have that many, even if it is all numbers of the longest sort.
  constexpr int64 least_bytes_per_number = 12, most_digits_per_number = 131'072 + 16'383;
  return VARSIZE(json) / least_bytes_per_number * most_digits_per_number > digits &&
         uses_up_digits(&json->root, digits);
}

JsonBuilder& JsonBuilder::key(std::string_view name) {
  JsonbValue string = json_string(name);
  return push(WJB_KEY, &string);
}

JsonBuilder& JsonBuilder::value(Value value) {
  JsonbValue content = json_value(value);
  return push(state_->contVal.type == jbvObject ? WJB_VALUE : WJB_ELEM, &content);
}

JsonBuilder& JsonBuilder::push(JsonbIteratorToken token, JsonbValue* value) {
  last_ = pushJsonbValue(&state_, token, value);
  return *this;
}

}  // namespace journal::pg
