#include "schema/analyze.h"

#include "schema/refusal.h"

namespace journal::schema {
namespace {

constexpr int most_chained = 200;

Types types_among(const std::optional<Constants>& constants) {
  if (!constants) return types::any;
  Types found = 0;
  for (const Json& value : *constants) found |= types::of(value.type);
  return found;
}

// A depth-first search over the schemas that apply to one and the same value.
void measure(Node& node, int depth) {
  CHECK_FOR_INTERRUPTS();
  if (node.height == Node::visiting) {
    refuse(node.location, "is in a $ref cycle that never moves on to a property or an item");
  }
  if (depth + std::max(node.height, 0) > most_chained) {
    refuse_past_limit(nullptr, "references and combinators in one chain", most_chained);
  }
  if (node.height != Node::unvisited) return;
  node.height = Node::visiting;
  node.admitted = node.types & types_among(node.constant) & types_among(node.enumeration);

  int height = 0;
  const auto visit = [&](Node* part) {
    if (part == nullptr) return types::any;
    measure(*part, depth + 1);
    height = std::max(height, part->height + 1);
    return part->admitted;
  };
  if (const Composition* rules = node.composition) {
    node.admitted &= visit(rules->reference);
    for (Node* part : rules->all_of) node.admitted &= visit(part);
    for (const Nodes branches : {rules->any_of.branches, rules->one_of.branches}) {
      Types either = branches.empty() ? types::any : 0;
      for (Node* branch : branches) either |= visit(branch);
      node.admitted &= either;
    }
    for (Node* part : {rules->negated, rules->condition, rules->then, rules->otherwise})
      visit(part);
    for (const Dependency& dependency : rules->dependencies) visit(dependency.schema);
  }
  node.height = height;
}

// Finds a property for which the branches that take objects allow only constants, and no two the
// same one. Missing one costs only speed and a sharper error, so the search has a budget.
class Discriminators {
 public:
  void find(Union& choice) {
    const auto first = std::ranges::find_if(choice.branches, takes_objects);
    if (std::ranges::count_if(choice.branches, takes_objects) < 2) return;
    any_part(**first, [&](const Node& part) {
      return part.object != nullptr &&
             std::ranges::any_of(part.object->properties, [&](const Property& property) {
               return discriminate(choice, property.name);
             });
    });
  }

 private:
  static bool takes_objects(const Node* node) { return (node->admitted & types::object) != 0; }

  bool spend(size_t work) {
    CHECK_FOR_INTERRUPTS();
    budget_ -= static_cast<int64>(work);
    return budget_ > 0;
  }

  // Tries `test` on the node and on those that a value must fit along with it.
  template <class Test>
  bool any_part(const Node& node, const Test& test) {
    if (!spend(1)) return false;
    if (test(node)) return true;
    const Composition* rules = node.composition;
    if (rules == nullptr) return false;
    if (rules->reference != nullptr && any_part(*rules->reference, test)) return true;
    return spend(rules->all_of.size()) &&
           std::ranges::any_of(rules->all_of, [&](Node* part) { return any_part(*part, test); });
  }

  std::optional<Constants> allowed_values(const Node& branch, std::string_view name) {
    std::optional<Constants> found;
    any_part(branch, [&](const Node& part) {
      if (part.object == nullptr || !spend(part.object->properties.size())) return false;
      const auto property = std::ranges::find(part.object->properties, name, &Property::name);
      if (property == part.object->properties.end() || property->schema == nullptr) return false;
      return any_part(*property->schema, [&](const Node& rule) {
        found = rule.constant ? rule.constant : rule.enumeration;
        return found.has_value();
      });
    });
    return found;
  }

  bool discriminate(Union& choice, std::string_view name) {
    cases_.clear();
    for (Node* branch : choice.branches) {
      if (!spend(1)) return false;
      if (!takes_objects(branch)) continue;
      const std::optional<Constants> values = allowed_values(*branch, name);
      if (!values || !spend(values->size())) return false;
      for (const Json& value : *values) cases_.push_back({value, branch});
    }
    std::ranges::sort(cases_, precedes, &Case::value);
    const auto same = [](const Case& a, const Case& b) { return compare(a.value, b.value) == 0; };
    if (std::ranges::adjacent_find(cases_, same) != cases_.end()) return false;

    choice.discriminator = name;
    choice.cases = pg::make_array<Case>(cases_.size());
    std::ranges::copy(cases_, choice.cases.begin());
    return true;
  }

  int64 budget_ = 2'000'000;
  pg::Vector<Case> cases_;
};

}  // namespace

void analyze(Nodes nodes) {
  for (Node* node : nodes) measure(*node, 0);
  Discriminators discriminators;
  for (const Node* node : nodes) {
    if (node->composition == nullptr) continue;
    discriminators.find(node->composition->any_of);
    discriminators.find(node->composition->one_of);
  }
}

}  // namespace journal::schema
