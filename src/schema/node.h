// A compiled schema: one node for each subschema, pointing into a copy of the schema's jsonb.
#pragma once

#include "pg/memory.h"
#include "schema/format.h"
#include "schema/json.h"
#include "schema/pattern.h"

namespace journal::schema {

// A set of JSON types. A number is an integer or a fraction.
using Types = uint8_t;
namespace types {
constexpr Types null = 1, boolean = 2, integer = 4, fraction = 8, string = 16, array = 32,
                object = 64;
constexpr Types number = integer | fraction;
constexpr Types any = 127;

constexpr Types of(Type type) {
  constexpr std::array<Types, 6> sets{null, boolean, number, string, array, object};
  return sets[static_cast<size_t>(type)];
}

inline bool contain(Types set, const Json& value) {
  const Types shared = set & of(value.type);
  return shared == integer ? decimals(value.numeric()) == 0 : shared != 0;
}
}  // namespace types

struct Node;
using Nodes = std::span<Node*>;

// Values in the order of `precedes`.
using Constants = std::span<Json>;

struct Range {
  static constexpr uint32 unbounded = UINT32_MAX;
  uint32 least = 0;
  uint32 most = unbounded;

  bool contains(uint32 count) const { return count >= least && count <= most; }
};

// The bounds are numerics, or 0 where there is none.
struct NumberRules {
  Datum minimum = 0;
  Datum exclusive_minimum = 0;
  Datum maximum = 0;
  Datum exclusive_maximum = 0;
  Datum multiple_of = 0;
  // Set if multiple_of is 1, 0.1, 0.01 and so on, which needs no division.
  std::optional<int> most_decimals;
};

struct Bound {
  std::string_view keyword;
  // What pydantic writes instead, for a bound on a union or after a validator.
  std::string_view pydantic_keyword;
  Datum NumberRules::*rule;
  bool is_lower;
};

inline constexpr auto bounds = std::to_array<Bound>({
    {"minimum", "ge", &NumberRules::minimum, true},
    {"maximum", "le", &NumberRules::maximum, false},
    {"exclusiveMinimum", "gt", &NumberRules::exclusive_minimum, true},
    {"exclusiveMaximum", "lt", &NumberRules::exclusive_maximum, false},
});

struct StringRules {
  Range length;
  const Format* format = nullptr;
  const Pattern* pattern = nullptr;
};

struct ArrayRules {
  Range size;
  Nodes prefix;
  Node* items = nullptr;
  Node* contains = nullptr;
  Range matches{.least = 1};
  bool unique = false;
};

struct Property {
  std::string_view name;
  Node* schema = nullptr;  // null for a name that is only required
  bool required = false;
};

struct PatternProperty {
  const Pattern* pattern;
  Node* schema;
};

// What the presence of one property asks of the whole object.
struct Dependency {
  std::string_view name;
  Constants required;
  Node* schema = nullptr;
};

struct ObjectRules {
  Range size;
  std::span<Property> properties;  // in the order of `compare_names`
  pg::Vector<PatternProperty> patterns;
  Node* additional = nullptr;
  Node* names = nullptr;
};

// A value of a union's discriminator, and the branch that it picks.
struct Case {
  Json value;
  Node* branch;
};

// The branches of anyOf or oneOf.
struct Union {
  Nodes branches;
  // A property whose value tells which branch an object must fit, if `cases` is not empty.
  std::string_view discriminator;
  std::span<Case> cases;  // in the order of `precedes`
};

// The keywords that apply other schemas to the same value.
struct Composition {
  Node* reference = nullptr;
  Nodes all_of;
  Union any_of;
  Union one_of;
  Node* negated = nullptr;
  Node* condition = nullptr;
  Node* then = nullptr;
  Node* otherwise = nullptr;
  pg::Vector<Dependency> dependencies;
  Node* unevaluated_items = nullptr;
  Node* unevaluated_properties = nullptr;
};

// The way from the schema's root to a keyword or subschema, for errors.
struct Location {
  const Location* parent = nullptr;
  std::string_view step;
};

struct Node {
  Types types = types::any;
  // The types that can fit, once composition, const and enum are counted in.
  Types admitted = types::any;
  // A reference leads here, so one value may be checked against this node many times.
  bool shared = false;
  std::optional<Constants> constant;
  std::optional<Constants> enumeration;
  NumberRules* number = nullptr;
  StringRules* string = nullptr;
  ArrayRules* array = nullptr;
  ObjectRules* object = nullptr;
  Composition* composition = nullptr;

  const Location* location = nullptr;
  // The longest chain of compositions from here, once `analyze` knows it.
  static constexpr int unvisited = -2, visiting = -1;
  int height = unvisited;
};

struct Schema {
  const Node* root;
};

}  // namespace journal::schema
