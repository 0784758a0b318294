// Checks one value against a compiled schema, and stops at the first thing that does not fit.
//
// References can lead to one subschema by exponentially many ways. Once the work done is out of
// proportion to the value's size, the walker remembers its costly answers, which bounds the time
// by the sizes of schema and value multiplied.
#pragma once

#include "schema/node.h"

namespace journal::schema {

enum class Reason : uint8_t {
  type,
  constant,
  enumeration,
  minimum,
  exclusive_minimum,
  maximum,
  exclusive_maximum,
  multiple_of,
  length,
  format,
  pattern,
  item_count,
  contains,
  unique,
  property_count,
  required,
  discriminator,
  no_branch,
  several_branches,
  negated,
};

// Cheap to note, since most failures are of branches that were only tried.
struct Failure {
  Reason reason = Reason::type;
  const Node* node = nullptr;
  Json value;
  std::string_view missing;       // the property that `value` lacks, for `required`
  const Union* choice = nullptr;  // for `discriminator`, `no_branch` and `several_branches`
};

class Evaluated;

class Walker {
 public:
  explicit Walker(const Json& root) : memory_after_(1000 + 4 * uint64{root.bytes}) {}

  bool fits(const Node& node, const Json& value) { return fits(node, value, nullptr); }
  // Why the last call returned false.
  const Failure& failure() const { return failure_; }
  // Frees what was remembered.
  void finish();

 private:
  // `seen`, if given, collects the items or properties that the node evaluated.
  bool fits(const Node& node, const Json& value, Evaluated* seen);
  bool fits_remembered(const Node& node, const Json& value, Evaluated* seen);
  bool fits_composed(const Node& node, const Json& value, Evaluated* seen);
  bool fits_own_rules(const Node& node, const Json& value, Evaluated* seen);
  bool try_branch(const Node& node, const Json& value, Evaluated* seen);

  bool number_fits(const Node& node, const Json& value);
  bool string_fits(const Node& node, const Json& value);
  bool array_fits(const Node& node, const Json& value, Evaluated* seen);
  bool object_fits(const Node& node, const Json& value, Evaluated* seen);
  bool composition_fits(const Node& node, const Json& value, Evaluated* seen);
  bool dependencies_fit(const Node& node, const Json& value, Evaluated* seen);
  bool union_fits(const Node& node, const Union& choice, const Json& value, Evaluated* seen);
  bool unevaluated_fit(const Node& rest, const Json& value, Evaluated& seen);

  bool fail(Reason reason, const Node& node, const Json& value, std::string_view missing = {},
            const Union* choice = nullptr) {
    failure_ = {reason, &node, value, missing, choice};
    return false;
  }

  Failure failure_;
  uint64 work_ = 0;
  uint64 memory_after_;
  HTAB* answers_ = nullptr;
  MemoryContext answers_context_ = nullptr;
};

}  // namespace journal::schema
