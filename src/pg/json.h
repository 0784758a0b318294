// Reading and building jsonb without passing through text, so that every digit is kept.
#pragma once

#include "pg/value.h"

namespace journal::pg {

inline bool is_object(const Jsonb* json) { return JB_ROOT_IS_OBJECT(json); }
inline bool is_array(const Jsonb* json) {
  return JB_ROOT_IS_ARRAY(json) && !JB_ROOT_IS_SCALAR(json);
}

inline std::string_view view(const JsonbValue& string) {
  return {string.val.string.val, static_cast<size_t>(string.val.string.len)};
}

inline JsonbValue json_string(std::string_view text) {
  JsonbValue value{};
  value.type = jbvString;
  value.val.string.val = const_cast<char*>(text.data());
  value.val.string.len = static_cast<int>(text.size());
  return value;
}

// The object's member, if it has one by that name.
inline std::optional<JsonbValue> member(JsonbContainer* object, std::string_view key) {
  JsonbValue value;
  if (!getKeyJsonValueFromContainer(object, key.data(), static_cast<int>(key.size()), &value)) {
    return std::nullopt;
  }
  return value;
}

// Passes each member's name and value. A nested value comes whole.
template <class Visit>
void each_member(Jsonb* object, Visit&& visit) {
  JsonbIterator* members = JsonbIteratorInit(&object->root);
  JsonbValue name;
  JsonbValue value;
  JsonbIteratorNext(&members, &name, true);
  while (JsonbIteratorNext(&members, &name, true) == WJB_KEY) {
    JsonbIteratorNext(&members, &value, true);
    visit(name, value);
  }
}

// A shared, constant {}.
Jsonb* empty_object();
Jsonb* parse_json(const char* text);
char* json_text(Jsonb* json);
Jsonb* to_json(Value value);
// As to_jsonb of a row, whose keys point into a cache entry that an invalidation can free under it.
// It has every column, unless `chosen` marks some.
Jsonb* row_to_object(TupleDesc columns, const Datum* values, const bool* nulls,
                     const bool* chosen = nullptr);
bool same_json(Jsonb* left, Jsonb* right);
// The members of `over` on top of those of `base`.
Jsonb* merged(Jsonb* base, Jsonb* over);
// True if containers are nested more than `levels` deep.
bool nests_deeper_than(const Jsonb* json, int levels);
// Whether its numbers together print to more digits than that. 1e100000 is stored in a few bytes,
// but PostgreSQL prints no exponents.
bool has_more_digits_than(const Jsonb* json, int64 digits);

// Builds one value: JsonBuilder().object().key("a").value(1).end_object().finish()
class JsonBuilder {
 public:
  JsonBuilder& object() { return push(WJB_BEGIN_OBJECT, nullptr); }
  JsonBuilder& end_object() { return push(WJB_END_OBJECT, nullptr); }
  JsonBuilder& array() { return push(WJB_BEGIN_ARRAY, nullptr); }
  JsonBuilder& end_array() { return push(WJB_END_ARRAY, nullptr); }
  JsonBuilder& key(std::string_view name);
  // A member's value or an array's element, converted as to_jsonb would.
  JsonBuilder& value(Value value);
  JsonBuilder& member(std::string_view name, Value content) { return key(name).value(content); }
  Jsonb* finish() const { return JsonbValueToJsonb(last_); }

 private:
  JsonBuilder& push(JsonbIteratorToken token, JsonbValue* value);

  JsonbParseState* state_ = nullptr;
  JsonbValue* last_ = nullptr;
};

}  // namespace journal::pg
