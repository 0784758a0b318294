// The library comes before PostgreSQL's headers, which redefine printf.
// clang-format off
#include <nlohmann/json.hpp>
// clang-format on

#include "schema/document.h"
#include "schema/refusal.h"
#include "schema/uri.h"

namespace journal::schema {

using nlohmann::json;

const Json& Part::exact() const { return document->exact(value); }

void Part::expect(bool holds, const char* what) const {
  if (!holds) refuse(where, psprintf("must be %s", what));
}

bool Part::truth() const {
  expect(value->is_boolean(), "a boolean");
  return exact().truth;
}

std::string_view Part::text() const {
  expect(value->is_string(), "a string");
  return exact().text();
}

Datum Part::number() const {
  expect(value->is_number(), "a number");
  return exact().numeric();
}

uint32 Part::whole_number() const {
  const Datum count = number();
  expect(decimals(count) == 0 && compare_with(count, 0) >= 0, "a whole number of at least 0");
  // No jsonb holds this many of anything.
  const bool is_huge = compare_with(count, INT32_MAX) > 0;
  return is_huge ? INT32_MAX : DatumGetInt32(DirectFunctionCall1(numeric_int4, count));
}

Constants Part::constants() const {
  expect(value->is_array(), "an array");
  const Constants values = pg::make_array<Json>(value->size());
  JsonIterator items = JsonIterator::items(exact());
  for (Json& item : values) item = items.next();
  std::ranges::sort(values, precedes);
  return values;
}

Constants Part::names() const {
  expect(value->is_array() && std::ranges::all_of(*value, &json::is_string),
         "an array of property names");
  return constants();
}

std::optional<Part> Part::member(std::string_view name) const {
  const auto found = value->find(name);
  if (found == value->end()) return std::nullopt;
  return child(*found, name);
}

Part Part::item(uint32 index) const { return child((*value)[index], psprintf("%u", index)); }

const json* Part::follow(std::string_view pointer) const {
  try {
    return &value->at(json::json_pointer(std::string(pointer)));
  } catch (const json::exception&) {
    return nullptr;
  }
}

Part Part::child(const json& inner, std::string_view step) const {
  CHECK_FOR_INTERRUPTS();
  return {document, &inner, pg::make<Location>(where, step), base};
}

Document::Document() : root_(std::make_unique<json>()) {}
Document::~Document() = default;

Part Document::load(const Json& source) {
  load(*root_, source);
  return {this, root_.get(), nullptr, default_base};
}

void Document::load(json& target, const Json& source) {
  CHECK_FOR_INTERRUPTS();
  exact_[&target] = source;
  if (source.type == Type::boolean) target = source.truth;
  if (source.type == Type::number) target = 0;
  if (source.type == Type::string) target = source.text();
  if (!source.is_container()) return;
  JsonIterator values = JsonIterator::contents(source);
  if (source.type == Type::array) {
    target = json::array_t(source.count());
    for (json& item : target) load(item, values.next());
    return;
  }
  target = json::object();
  JsonIterator names = JsonIterator::names(source);
  for (uint32 rest = source.count(); rest > 0; --rest) {
    json& member = target[names.next().text()];
    load(member, values.next());
  }
}

}  // namespace journal::schema
