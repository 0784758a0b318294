// The core keywords: type, properties and required. Any other is refused.
#include "pg/error.h"
#include "pg/json.h"
#include "schema/schema.h"

namespace journal::schema {

struct Schema {
  const char* name = nullptr;
  const char* type = nullptr;
  pg::Vector<const Schema*> properties;
  pg::Vector<const char*> required;
};

namespace {

template <class Visit>
void each(const JsonbValue& parent, bool object, const char* keyword, Visit visit) {
  if (parent.type != jbvBinary || JsonContainerIsObject(parent.val.binary.data) != object) {
    pg::Error(pg::Code::bad_definition, "malformed %s in the schema", keyword).raise();
  }
  JsonbIterator* iterator = JsonbIteratorInit(parent.val.binary.data);
  const char* key = nullptr;
  JsonbValue value;
  while (const JsonbIteratorToken token = JsonbIteratorNext(&iterator, &value, true)) {
    if (token == WJB_KEY) key = pg::c_string(pg::view(value));
    if (token == WJB_VALUE || token == WJB_ELEM) visit(key, value);
  }
}

Schema read(const char* name, const JsonbValue& source) {
  check_stack_depth();
  Schema schema{.name = name};
  each(source, true, "subschema", [&](std::string_view key, const JsonbValue& value) {
    if (key == "type" && value.type == jbvString && pg::view(value) != "integer") {
      schema.type = pg::c_string(pg::view(value));
    } else if (key == "properties") {
      each(value, true, "properties", [&](const char* property, const JsonbValue& part) {
        schema.properties.push_back(pg::make<Schema>(read(property, part)));
      });
    } else if (key == "required") {
      each(value, false, "required", [&](const char*, const JsonbValue& part) {
        if (part.type == jbvString) schema.required.push_back(pg::c_string(pg::view(part)));
      });
    } else {
      pg::Error(pg::Code::bad_definition, "unsupported %s in the schema", pg::clip(key)).raise();
    }
  });
  return schema;
}

std::optional<Violation> walk(const Schema& schema, JsonbValue value, const char* path) {
  const std::string_view type = JsonbTypeName(&value);
  if (schema.type != nullptr && type != schema.type) return Violation{path, schema.type};
  if (type != "object") return std::nullopt;
  for (const char* name : schema.required) {
    if (!pg::member(value.val.binary.data, name)) {
      return Violation{psprintf("%s.%s", path, name), "a value"};
    }
  }
  for (const Schema* property : schema.properties) {
    if (const auto part = pg::member(value.val.binary.data, property->name)) {
      if (auto found = walk(*property, *part, psprintf("%s.%s", path, property->name)))
        return found;
    }
  }
  return std::nullopt;
}

JsonbValue root(Jsonb* json) {
  JsonbValue value;
  if (!JsonbExtractScalar(&json->root, &value)) JsonbToJsonbValue(json, &value);
  return value;
}

}  // namespace

const Schema* compile(Jsonb* schema) { return pg::make<Schema>(read(nullptr, root(schema))); }

std::optional<Violation> check(const Schema& schema, Jsonb* value) {
  return walk(schema, root(value), "$");
}

}  // namespace journal::schema
