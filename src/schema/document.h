// A schema as a tree of parts, each of which knows where it is and refuses to be of the wrong sort.
//
// The nlohmann_json tree is built from the jsonb and not parsed from text, because the parser would
// round numbers and refuse any encoding but UTF-8. Numbers and constants are taken from the jsonb.
//
// A document has a destructor, so it is used under pg::throwing, and nothing here holds an owning
// local or temporary while it calls PostgreSQL.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <unordered_map>

#include "schema/node.h"

namespace journal::schema {

class Document;

struct Part {
  const Document* document;
  // Also tells parts apart.
  const nlohmann::json* value;
  const Location* where;
  // The URI that its references are relative to.
  std::string_view base;

  const Json& exact() const;
  bool is(Type type) const { return exact().type == type; }
  // Refuses the schema unless `holds`: the part must be `what`.
  void expect(bool holds, const char* what) const;

  bool truth() const;
  std::string_view text() const;
  Datum number() const;
  uint32 whole_number() const;
  Constants constants() const;
  Constants names() const;

  std::optional<Part> member(std::string_view name) const;
  Part item(uint32 index) const;
  // What a JSON pointer names from here, or null.
  const nlohmann::json* follow(std::string_view pointer) const;

 private:
  Part child(const nlohmann::json& inner, std::string_view step) const;
};

// Calls `visit` with each member's name, in jsonb's order, and the member.
template <class Visit>
void each_member(const std::optional<Part>& part, Visit visit) {
  if (!part) return;
  part->expect(part->is(Type::object), "an object");
  JsonIterator names = JsonIterator::names(part->exact());
  for (uint32 rest = part->exact().count(); rest > 0; --rest) {
    const std::string_view name = names.next().text();
    if (const std::optional<Part> member = part->member(name)) visit(name, *member);
  }
}

class Document {
 public:
  Document();
  ~Document();

  // Returns the whole.
  Part load(const Json& source);
  const Json& exact(const nlohmann::json* value) const { return exact_.at(value); }

 private:
  void load(nlohmann::json& target, const Json& source);

  std::unique_ptr<nlohmann::json> root_;
  std::unordered_map<const nlohmann::json*, Json> exact_;
};

}  // namespace journal::schema
