#include "schema/json.h"

#include "common/error.h"

namespace journal::schema {
namespace {

int compare_containers(const Json& left, const Json& right) {
  if (left.count() != right.count()) return left.count() < right.count() ? -1 : 1;
  require_stack();
  // An object's values follow its names, so one iterator reads both.
  const bool is_object = left.type == Type::object;
  JsonIterator lefts = is_object ? JsonIterator::names(left) : JsonIterator::items(left);
  JsonIterator rights = is_object ? JsonIterator::names(right) : JsonIterator::items(right);
  for (uint32 rest = left.count() * (is_object ? 2 : 1); rest > 0; --rest) {
    if (const int order = compare(lefts.next(), rights.next())) return order;
  }
  return 0;
}

}  // namespace

int compare(const Json& left, const Json& right) {
  CHECK_FOR_INTERRUPTS();
  if (left.type != right.type) return left.type < right.type ? -1 : 1;
  switch (left.type) {
    case Type::null: return 0;
    case Type::boolean: return static_cast<int>(left.truth) - static_cast<int>(right.truth);
    case Type::number: return compare_numbers(left.numeric(), right.numeric());
    case Type::string: return compare_names(left.text(), right.text());
    default: return compare_containers(left, right);
  }
}

std::optional<Json> property_of(const Json& object, std::string_view name) {
  uint32 low = 0;
  for (uint32 high = object.count(); low < high;) {
    const uint32 middle = low + (high - low) / 2;
    const int order = compare_names(JsonIterator::names(object, middle).next().text(), name);
    if (order == 0) return JsonIterator::values(object, middle).next();
    if (order < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return std::nullopt;
}

void require_stack() {
  if (!stack_is_too_deep()) return;
  Error(Code::limit_exceeded, "the value is nested too deeply to check against its schema").raise();
}

}  // namespace journal::schema
