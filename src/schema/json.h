// A jsonb value read in place. PostgreSQL's own iterators allocate, which would cost more than
// checking a small event does.
#pragma once

#include "pg/postgres.h"

namespace journal::schema {

enum class Type : uint8_t { null, boolean, number, string, array, object };

struct Json {
  // Tells the values of one document apart. Null for the root.
  const JEntry* entry = nullptr;
  const char* data = nullptr;
  uint32 bytes = 0;
  Type type = Type::null;
  bool truth = false;

  static Json root(const Jsonb* document);

  bool is_container() const { return type >= Type::array; }
  std::string_view text() const { return {data, bytes}; }
  Datum numeric() const { return PointerGetDatum(data); }
  const JsonbContainer* container() const { return reinterpret_cast<const JsonbContainer*>(data); }
  // Items or properties.
  uint32 count() const { return JsonContainerSize(container()); }
};

// Reads an array's items, or an object's names or values, in stored order.
class JsonIterator {
 public:
  static JsonIterator items(const Json& array) { return {array.container(), array.count(), 0}; }
  static JsonIterator names(const Json& object, uint32 first = 0) {
    return {object.container(), 2 * object.count(), first};
  }
  static JsonIterator values(const Json& object, uint32 first = 0) {
    return {object.container(), 2 * object.count(), object.count() + first};
  }
  static JsonIterator contents(const Json& parent) {
    return parent.type == Type::object ? values(parent) : items(parent);
  }

  Json next() {
    const JEntry entry = *entry_;
    uint32 start = offset_;
    JBE_ADVANCE_OFFSET(offset_, entry);
    Json value{.entry = entry_++};
    if (JBE_ISSTRING(entry)) {
      value.type = Type::string;
    } else if (JBE_ISNUMERIC(entry)) {
      start = INTALIGN(start);
      value.type = Type::number;
    } else if (JBE_ISCONTAINER(entry)) {
      start = INTALIGN(start);
      const auto* inner = reinterpret_cast<const JsonbContainer*>(content_ + start);
      value.type = JsonContainerIsObject(inner) ? Type::object : Type::array;
    } else if (!JBE_ISNULL(entry)) {
      value.type = Type::boolean;
      value.truth = JBE_ISBOOL_TRUE(entry);
    }
    value.data = content_ + start;
    value.bytes = offset_ - start;
    return value;
  }

 private:
  JsonIterator(const JsonbContainer* container, uint32 entries, uint32 first)
      : entry_(container->children + first),
        content_(reinterpret_cast<const char*>(container->children + entries)),
        offset_(first == 0 ? 0 : getJsonbOffset(container, static_cast<int>(first))) {}

  const JEntry* entry_;
  const char* content_;
  uint32 offset_;
};

inline Json Json::root(const Jsonb* document) {
  const Json whole{.data = reinterpret_cast<const char*>(&document->root),
                   .bytes = static_cast<uint32>(VARSIZE(document) - VARHDRSZ),
                   .type = JB_ROOT_IS_OBJECT(document) ? Type::object : Type::array};
  Json value = JB_ROOT_IS_SCALAR(document) ? JsonIterator::items(whole).next() : whole;
  value.entry = nullptr;
  return value;
}

// The order in which jsonb stores an object's names: shorter first, then by bytes.
inline int compare_names(std::string_view left, std::string_view right) {
  if (left.size() != right.size()) return left.size() < right.size() ? -1 : 1;
  return memcmp(left.data(), right.data(), left.size());
}

inline int compare_numbers(Datum left, Datum right) {
  return DatumGetInt32(DirectFunctionCall2(numeric_cmp, left, right));
}

inline int compare_with(Datum number, int64 other) {
  return compare_numbers(number, NumericGetDatum(int64_to_numeric(other)));
}

// Digits after the point, without trailing zeros.
inline int decimals(Datum number) {
  return DatumGetInt32(DirectFunctionCall1(numeric_min_scale, number));
}

// A total order in which 1 and 1.0 are equal.
int compare(const Json& left, const Json& right);
inline bool precedes(const Json& left, const Json& right) { return compare(left, right) < 0; }

std::optional<Json> property_of(const Json& object, std::string_view name);

// Raises LIMIT_EXCEEDED before recursion overflows the stack.
void require_stack();

}  // namespace journal::schema
