// Reads a schema into nodes. This is the only file that includes nlohmann_json.
//
// The document is built from the jsonb and not parsed from text, because the parser would round
// numbers and refuse any encoding but UTF-8. Numbers and constants are taken from the jsonb.
//
// `Reader` owns all that has a destructor, and runs under one pg::guard. So none of its methods may
// hold an owning local or temporary while it calls PostgreSQL.
#include <map>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "pg/json.h"
#include "schema/analyze.h"
#include "schema/refusal.h"
#include "schema/schema.h"
#include "schema/uri.h"

namespace journal::schema {
namespace {

using nlohmann::json;

constexpr size_t most_bytes = size_t{4} * 1024 * 1024;
constexpr int most_nesting = 200;
constexpr size_t most_subschemas = 50'000;
constexpr size_t most_patterns = 1'000;
constexpr size_t most_uri_bytes = 2'000;

constexpr std::string_view dialect = "https://json-schema.org/draft/2020-12/schema";

// A part of the schema, where it is, and the URI that its references are relative to.
struct Part {
  const json* value;
  const Location* where;
  std::string_view base;

  Part child(const json& inner, std::string_view step) const {
    CHECK_FOR_INTERRUPTS();
    return {&inner, pg::make<Location>(where, step), base};
  }
  void expect(bool holds, const char* what) const {
    if (!holds) refuse(where, psprintf("must be %s", what));
  }
};

// A node's rules of one sort, made at first use.
template <class Rules>
Rules& rules(Rules*& slot) {
  if (slot == nullptr) slot = pg::make<Rules>();
  return *slot;
}

int compare_with(Datum number, int64 other) {
  return compare_numbers(number, NumericGetDatum(int64_to_numeric(other)));
}

// The part of `root` that a JSON pointer names, or null.
const json* follow_pointer(const json& root, std::string_view pointer) {
  try {
    return &root.at(json::json_pointer(std::string(pointer)));
  } catch (const json::exception&) {
    return nullptr;
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a json that is not null can throw as it is made.
class Reader {
 public:
  const Node* read(const Json& source) {
    load(document_, source);
    const Part whole{&document_, nullptr, default_base};
    named_[{default_base, ""}] = whole;
    const Node* root = subschema(whole);
    // NOLINTNEXTLINE(modernize-loop-convert): resolving one may read a part that has more.
    for (size_t i = 0; i < references_.size(); ++i) resolve(references_[i]);
    analyze({nodes_.begin(), nodes_.end()});
    return root;
  }

 private:
  struct Reference {
    Part text;
    Composition* from;
  };

  // The keywords of one schema object. It notes which were asked for, so the rest can be vetted.
  struct Keywords {
    Part schema;
    std::array<std::string_view, 64> known{};
    size_t count = 0;

    std::optional<Part> operator[](std::string_view name) {
      known.at(count++) = name;
      const auto found = schema.value->find(name);
      if (found == schema.value->end()) return std::nullopt;
      return schema.child(*found, name);
    }
    void vet_others() const {
      const std::span<const std::string_view> asked(known.data(), count);
      for (const auto& [name, value] : schema.value->get_ref<const json::object_t&>()) {
        if (std::ranges::find(asked, name) != asked.end()) continue;
        const Location keyword{schema.where, name};
        vet_unknown_keyword(&keyword, asked);
      }
    }
  };

  void load(json& target, const Json& source) {
    CHECK_FOR_INTERRUPTS();
    exact_[&target] = source;
    if (source.type == Type::boolean) target = source.truth;
    if (source.type == Type::number) target = 0;
    if (source.type == Type::string) target = source.text();
    if (!source.is_container()) return;
    Cursor values = Cursor::contents(source);
    if (source.type == Type::array) {
      target = json::array_t(source.count());
      for (json& item : target) load(item, values.next());
      return;
    }
    target = json::object();
    Cursor names = Cursor::names(source);
    for (uint32 rest = source.count(); rest > 0; --rest) {
      json& member = target[names.next().text()];
      load(member, values.next());
    }
  }

  const Json& exact(const Part& part) const { return exact_.at(part.value); }

  // Calls `visit` with each member's name, in jsonb's order, and the member.
  template <class Visit>
  void each_member(const std::optional<Part>& part, Visit visit) {
    if (!part) return;
    part->expect(part->value->is_object(), "an object");
    Cursor names = Cursor::names(exact(*part));
    for (size_t rest = part->value->size(); rest > 0; --rest) {
      const std::string_view name = names.next().text();
      visit(name, part->child(*part->value->find(name), name));
    }
  }

  std::string_view text(const Part& part) const {
    part.expect(part.value->is_string(), "a string");
    return exact(part).text();
  }

  Datum number(const std::optional<Part>& part) const {
    if (!part) return 0;
    part->expect(part->value->is_number(), "a number");
    return exact(*part).numeric();
  }

  void read_count(const std::optional<Part>& part, uint32& count) const {
    if (!part) return;
    const Datum value = number(part);
    part->expect(decimals(value) == 0 && compare_with(value, 0) >= 0,
                 "a whole number of at least 0");
    // No jsonb holds this many of anything.
    const bool is_huge = compare_with(value, INT32_MAX) > 0;
    count = is_huge ? INT32_MAX : DatumGetInt32(DirectFunctionCall1(numeric_int4, value));
  }

  Constants constants(const Part& part) const {
    part.expect(part.value->is_array(), "an array");
    const Constants values = pg::make_array<Json>(part.value->size());
    Cursor items = Cursor::items(exact(part));
    for (Json& value : values) value = items.next();
    std::ranges::sort(values, precedes);
    return values;
  }

  Constants names(const Part& part) const {
    part.expect(part.value->is_array() && std::ranges::all_of(*part.value, &json::is_string),
                "an array of property names");
    return constants(part);
  }

  const Pattern* pattern(std::string_view source, const Location* where) {
    const Pattern*& known = patterns_[source];
    if (patterns_.size() > most_patterns) refuse_past_limit(nullptr, "patterns", most_patterns);
    if (known == nullptr) known = Pattern::compile(source, where);
    return known;
  }

  Nodes subschemas(const std::optional<Part>& part) {
    if (!part) return {};
    part->expect(part->value->is_array() && !part->value->empty(),
                 "an array of one or more schemas");
    const Nodes nodes = pg::make_array<Node*>(part->value->size());
    for (size_t i = 0; i < nodes.size(); ++i) {
      nodes[i] = subschema(part->child((*part->value)[i], psprintf("%zu", i)));
    }
    return nodes;
  }

  Node* subschema(const std::optional<Part>& part) {
    if (!part) return nullptr;
    Node*& node = compiled_[part->value];
    if (node != nullptr) return node;
    check_stack_depth();
    if (nodes_.size() == most_subschemas) refuse_past_limit(nullptr, "subschemas", most_subschemas);
    node = nodes_.push_back(pg::make<Node>());
    node->location = part->where;
    if (part->value->is_boolean()) {
      node->types = exact(*part).truth ? types::any : 0;
      return node;
    }
    part->expect(part->value->is_object(), "an object or a boolean");

    Keywords keywords{*part};
    read_identity(keywords);
    read_values(keywords, *node);
    read_number(keywords, *node);
    read_string(keywords, *node);
    read_array(keywords, *node);
    read_object(keywords, *node);
    read_composition(keywords, *node);
    keywords.vet_others();
    return node;
  }

  // Splits a URI into its absolute form and its fragment.
  std::pair<std::string_view, std::string_view> uri(const Part& part) const {
    const std::string_view whole = text(part);
    const size_t mark = std::min(whole.find('#'), whole.size());
    const std::string_view absolute = resolve_uri(part.base, whole.substr(0, mark));
    if (absolute.size() > most_uri_bytes) refuse_past_limit(part.where, "bytes", most_uri_bytes);
    const auto fragment = decode_fragment(whole.substr(std::min(mark + 1, whole.size())));
    if (!fragment) refuse(part.where, "has a malformed %-escape");
    return {absolute, *fragment};
  }

  void give_name(const Part& keyword, const Part& schema, std::string_view anchor) {
    const auto [entry, is_new] = named_.try_emplace({schema.base, anchor}, schema);
    keyword.expect(is_new || entry->second.value == schema.value, "unique");
  }

  void read_identity(Keywords& keywords) {
    if (const auto part = keywords["$schema"]) {
      std::string_view name = text(*part);
      if (name.ends_with('#')) name.remove_suffix(1);
      if (name != dialect) {
        refuse(part->where,
               psprintf("names a dialect that is not supported: use %s", pg::c_string(dialect)));
      }
    }
    if (const auto part = keywords["$id"]) {
      const auto [absolute, fragment] = uri(*part);
      part->expect(fragment.empty(), "a URI without a fragment");
      keywords.schema.base = absolute;
      give_name(*part, keywords.schema, "");
    }
    // Without $dynamicRef, a dynamic anchor is a plain one.
    for (const auto& part : {keywords["$anchor"], keywords["$dynamicAnchor"]}) {
      if (!part) continue;
      part->expect(!text(*part).empty() && !text(*part).starts_with('/'), "a name");
      give_name(*part, keywords.schema, text(*part));
    }
    for (const auto& part : {keywords["$defs"], keywords["definitions"]}) {
      each_member(part, [&](std::string_view, const Part& member) { subschema(member); });
    }
  }

  static Types type_named(const json& name, const Part& part) {
    static constexpr auto known =
        std::to_array<std::pair<std::string_view, Types>>({{"null", types::null},
                                                           {"boolean", types::boolean},
                                                           {"integer", types::integer},
                                                           {"number", types::number},
                                                           {"string", types::string},
                                                           {"array", types::array},
                                                           {"object", types::object}});
    for (const auto& [spelling, set] : known) {
      if (name.is_string() && name.get_ref<const std::string&>() == spelling) return set;
    }
    refuse(part.where, "must name null, boolean, integer, number, string, array or object");
  }

  void read_values(Keywords& keywords, Node& node) {
    if (const auto part = keywords["type"]) {
      const bool is_list = part->value->is_array() && !part->value->empty();
      node.types = type_named(is_list ? part->value->front() : *part->value, *part);
      for (const json& name : *part->value) node.types |= type_named(name, *part);
    }
    if (const auto part = keywords["const"]) node.constant.emplace(pg::make<Json>(exact(*part)), 1);
    if (const auto part = keywords["enum"]) node.enumeration = constants(*part);
  }

  void read_number(Keywords& keywords, Node& node) {
    using Bound = std::pair<std::string_view, Datum NumberRules::*>;
    for (const auto& [name, bound] :
         {Bound{"minimum", &NumberRules::minimum}, Bound{"maximum", &NumberRules::maximum},
          Bound{"exclusiveMinimum", &NumberRules::exclusive_minimum},
          Bound{"exclusiveMaximum", &NumberRules::exclusive_maximum}}) {
      if (const Datum value = number(keywords[name])) rules(node.number).*bound = value;
    }
    if (const auto part = keywords["multipleOf"]) {
      const Datum step = number(part);
      part->expect(compare_with(step, 0) > 0, "above 0");
      rules(node.number).multiple_of = step;
      const Datum unit = NumericGetDatum(int64_div_fast_to_numeric(1, decimals(step)));
      if (compare_numbers(step, unit) == 0) node.number->most_decimals = decimals(step);
    }
  }

  template <class Rules>
  void read_range(const std::optional<Part>& least, const std::optional<Part>& most, Rules*& slot,
                  Range Rules::*range) const {
    if (!least && !most) return;
    read_count(least, (rules(slot).*range).least);
    read_count(most, (rules(slot).*range).most);
  }

  void read_string(Keywords& keywords, Node& node) {
    read_range(keywords["minLength"], keywords["maxLength"], node.string, &StringRules::length);
    if (const auto part = keywords["format"]) rules(node.string).format = find_format(text(*part));
    if (const auto part = keywords["pattern"]) {
      rules(node.string).pattern = pattern(text(*part), part->where);
    }
  }

  void read_array(Keywords& keywords, Node& node) {
    read_range(keywords["minItems"], keywords["maxItems"], node.array, &ArrayRules::size);
    read_range(keywords["minContains"], keywords["maxContains"], node.array, &ArrayRules::matches);
    if (const auto part = keywords["prefixItems"]) rules(node.array).prefix = subschemas(part);
    if (const auto part = keywords["items"]) {
      part->expect(!part->value->is_array(), "one schema: a tuple takes prefixItems");
      rules(node.array).items = subschema(part);
    }
    if (const auto part = keywords["contains"]) rules(node.array).contains = subschema(part);
    if (const auto part = keywords["uniqueItems"]) {
      part->expect(part->value->is_boolean(), "a boolean");
      rules(node.array).unique = exact(*part).truth;
    }
  }

  void read_object(Keywords& keywords, Node& node) {
    read_range(keywords["minProperties"], keywords["maxProperties"], node.object,
               &ObjectRules::size);
    // Both lists come in jsonb's order, and are merged.
    pg::Vector<Property> properties;
    const auto required = keywords["required"];
    Constants pending = required ? names(*required) : Constants{};
    const auto add = [&](std::string_view name) -> Property& {
      const bool is_there = !properties.empty() && properties.back().name == name;
      return is_there ? properties.back() : properties.push_back({name});
    };
    each_member(keywords["properties"], [&](std::string_view name, const Part& member) {
      for (; !pending.empty() && compare_names(pending[0].text(), name) <= 0;
           pending = pending.subspan(1)) {
        add(pending[0].text()).required = true;
      }
      add(name).schema = subschema(member);
    });
    for (const Json& name : pending) add(name.text()).required = true;
    if (!properties.empty()) rules(node.object).properties = {properties.begin(), properties.end()};

    each_member(keywords["patternProperties"], [&](std::string_view source, const Part& member) {
      rules(node.object).patterns.push_back({pattern(source, member.where), subschema(member)});
    });
    if (Node* rest = subschema(keywords["additionalProperties"]))
      rules(node.object).additional = rest;
    if (Node* name = subschema(keywords["propertyNames"])) rules(node.object).names = name;
  }

  void read_composition(Keywords& keywords, Node& node) {
    Composition*& slot = node.composition;
    if (const auto part = keywords["$ref"]) references_.push_back({*part, &rules(slot)});
    if (const auto part = keywords["allOf"]) rules(slot).all_of = subschemas(part);
    if (const auto part = keywords["anyOf"]) rules(slot).any_of.branches = subschemas(part);
    if (const auto part = keywords["oneOf"]) rules(slot).one_of.branches = subschemas(part);
    using Single = std::pair<std::string_view, Node * Composition::*>;
    for (const auto& [name, field] :
         {Single{"not", &Composition::negated}, Single{"if", &Composition::condition},
          Single{"then", &Composition::then}, Single{"else", &Composition::otherwise},
          Single{"unevaluatedItems", &Composition::unevaluated_items},
          Single{"unevaluatedProperties", &Composition::unevaluated_properties}}) {
      if (Node* part = subschema(keywords[name])) rules(slot).*field = part;
    }
    each_member(keywords["dependentRequired"], [&](std::string_view name, const Part& member) {
      rules(slot).dependencies.push_back({name, names(member), nullptr});
    });
    each_member(keywords["dependentSchemas"], [&](std::string_view name, const Part& member) {
      rules(slot).dependencies.push_back({name, {}, subschema(member)});
    });
  }

  void resolve(Reference reference) {
    CHECK_FOR_INTERRUPTS();
    const auto [absolute, fragment] = uri(reference.text);
    if (!named_.contains({absolute, ""})) {
      refuse(reference.text.where, "names another document, which is not supported: use $defs");
    }
    const bool is_pointer = fragment.starts_with('/');
    const auto named = named_.find({absolute, is_pointer ? "" : fragment});
    const json* target = named == named_.end() ? nullptr : named->second.value;
    if (target != nullptr && is_pointer) target = follow_pointer(*target, fragment);
    if (target == nullptr) refuse(reference.text.where, "names nothing");
    // A target under an unknown keyword has not been read yet.
    Node* node = subschema(Part{target, reference.text.where, absolute});
    node->shared = true;
    reference.from->reference = node;
  }

  json document_;
  std::unordered_map<const json*, Json> exact_;
  std::unordered_map<const json*, Node*> compiled_;
  // By absolute URI and anchor.
  std::map<std::pair<std::string_view, std::string_view>, Part> named_;
  std::map<std::string_view, const Pattern*> patterns_;
  pg::Vector<Node*> nodes_;
  pg::Vector<Reference> references_;
};

}  // namespace

const Schema* compile(Jsonb* schema) {
  if (VARSIZE(schema) > most_bytes) refuse_past_limit(nullptr, "bytes", most_bytes);
  if (pg::nests_deeper_than(schema, most_nesting)) {
    refuse_past_limit(nullptr, "levels of nesting", most_nesting);
  }
  const Json source = Json::root(DatumGetJsonbPCopy(JsonbPGetDatum(schema)));
  const Node* root = nullptr;
  pg::boundary([&] {
    Reader reader;
    pg::guard([&] { root = reader.read(source); });
  });
  return pg::make<Schema>(root);
}

}  // namespace journal::schema
