#include "schema/walker.h"

#include "common/error.h"

namespace journal::schema {

// A set of positions in one array or object, for unevaluatedItems and unevaluatedProperties.
class Evaluated {
 public:
  explicit Evaluated(const Json& container)
      : many_(container.count() > bits ? pg::make_array<uint64>(container.count() / bits + 1)
                                       : std::span<uint64>()) {}

  void add(uint32 position) { words()[position / bits] |= uint64{1} << (position % bits); }
  bool has(uint32 position) { return (words()[position / bits] >> (position % bits)) & 1; }
  void add_all(Evaluated& other) {
    for (size_t i = 0; i < words().size(); ++i) words()[i] |= other.words()[i];
  }
  void release() {
    if (!many_.empty()) pfree(many_.data());
  }

 private:
  static constexpr uint32 bits = 64;
  std::span<uint64> words() { return many_.empty() ? std::span(&few_, 1) : many_; }

  std::span<uint64> many_;
  uint64 few_ = 0;
};

namespace {

// Reading this many bytes counts as much work as visiting one value.
constexpr uint32 bytes_per_work = 16;
constexpr uint64 work_worth_remembering = 64;
constexpr size_t most_remembered_bytes = size_t{128} * 1024 * 1024;

struct Question {
  const Node* node;
  const JEntry* value;
  uint64 wants_evaluated;  // a whole word, since the key is hashed as bytes
};

struct Answer {
  Question question;
  bool fits;
  Failure failure;
  Evaluated* evaluated;
};

bool passes_filter(const Constants& constants, const Json& value) {
  return std::ranges::binary_search(constants, value, precedes);
}

bool is_multiple(const NumberRules& rules, Datum number) {
  if (rules.most_decimals) return decimals(number) <= *rules.most_decimals;
  const Datum remainder = DirectFunctionCall2(numeric_mod, number, rules.multiple_of);
  const Datum sign = DirectFunctionCall1(numeric_sign, remainder);
  const bool is_zero = DatumGetInt32(DirectFunctionCall1(numeric_int4, sign)) == 0;
  pfree(DatumGetPointer(sign));
  pfree(DatumGetPointer(remainder));
  return is_zero;
}

bool has_length(Range length, const Json& string) {
  // The number of bytes often settles it.
  if (string.bytes <= length.most &&
      (string.bytes + MAX_MULTIBYTE_CHAR_LEN - 1) / MAX_MULTIBYTE_CHAR_LEN >= length.least) {
    return true;
  }
  return length.contains(pg_mbstrlen_with_len(string.data, static_cast<int>(string.bytes)));
}

[[gnu::noinline]] bool has_unique_items(const Json& array) {
  std::array<Json, 16> few;
  const bool is_long = array.count() > few.size();
  const std::span<Json> items =
      is_long ? pg::make_array<Json>(array.count()) : std::span(few).first(array.count());
  JsonIterator cursor = JsonIterator::items(array);
  for (Json& item : items) item = cursor.next();
  std::ranges::sort(items, precedes);
  const auto same = [](const Json& left, const Json& right) { return compare(left, right) == 0; };
  const bool unique = std::ranges::adjacent_find(items, same) == items.end();
  if (is_long) pfree(items.data());
  return unique;
}

}  // namespace

void Walker::finish() {
  if (answers_context_ != nullptr) MemoryContextDelete(answers_context_);
}

bool Walker::fits(const Node& node, const Json& value, Evaluated* seen) {
  CHECK_FOR_INTERRUPTS();
  ++work_;
  if (node.shared && work_ > memory_after_) return fits_remembered(node, value, seen);
  return node.composition ? fits_composed(node, value, seen) : fits_own_rules(node, value, seen);
}

bool Walker::fits_remembered(const Node& node, const Json& value, Evaluated* seen) {
  if (answers_ == nullptr) {
    answers_context_ = pg::make_context("journal schema answers");
    HASHCTL options{};
    options.keysize = sizeof(Question);
    options.entrysize = sizeof(Answer);
    options.hcxt = answers_context_;
    answers_ = hash_create("answers", 256, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
  }
  const Question question{&node, value.entry, seen != nullptr};
  if (auto* known = static_cast<Answer*>(hash_search(answers_, &question, HASH_FIND, nullptr))) {
    if (known->evaluated != nullptr && seen != nullptr) seen->add_all(*known->evaluated);
    failure_ = known->failure;
    return known->fits;
  }

  std::optional<Evaluated> own;
  if (seen != nullptr) pg::in_context(answers_context_, [&] { own.emplace(value); });
  Evaluated* collected = own ? &*own : nullptr;
  const uint64 before = work_;
  const bool result = node.composition ? fits_composed(node, value, collected)
                                       : fits_own_rules(node, value, collected);
  if (own) seen->add_all(*own);
  if (work_ - before < work_worth_remembering) {
    if (own) own->release();
    return result;
  }
  // From now on it costs one look-up, and that is what the callers should count.
  work_ = before;
  if (MemoryContextMemAllocated(answers_context_, true) > most_remembered_bytes) {
    Error(Code::limit_exceeded, "the value takes too much work to check against its schema")
        .raise();
  }
  if (own) collected = pg::in_context(answers_context_, [&] { return pg::make<Evaluated>(*own); });
  *static_cast<Answer*>(hash_search(answers_, &question, HASH_ENTER, nullptr)) = {
      question, result, failure_, collected};
  return result;
}

bool Walker::fits_composed(const Node& node, const Json& value, Evaluated* seen) {
  require_stack();
  const Node* rest = nullptr;
  if (value.type == Type::array) rest = node.composition->unevaluated_items;
  if (value.type == Type::object) rest = node.composition->unevaluated_properties;
  if (rest == nullptr) {
    return fits_own_rules(node, value, seen) && composition_fits(node, value, seen);
  }
  // What the keywords around this node evaluated does not count inside it.
  Evaluated own(value);
  const bool result = fits_own_rules(node, value, &own) && composition_fits(node, value, &own) &&
                      unevaluated_fit(*rest, value, own);
  if (seen != nullptr) seen->add_all(own);
  own.release();
  return result;
}

bool Walker::fits_own_rules(const Node& node, const Json& value, Evaluated* seen) {
  if (!types::contain(node.types, value)) return fail(Reason::type, node, value);
  if (node.constant || node.enumeration) work_ += value.bytes / bytes_per_work;
  if (node.constant && !passes_filter(*node.constant, value))
    return fail(Reason::constant, node, value);
  if (node.enumeration && !passes_filter(*node.enumeration, value)) {
    return fail(Reason::enumeration, node, value);
  }
  switch (value.type) {
    case Type::number: return node.number == nullptr || number_fits(node, value);
    case Type::string: return node.string == nullptr || string_fits(node, value);
    case Type::array: return node.array == nullptr || array_fits(node, value, seen);
    case Type::object: return node.object == nullptr || object_fits(node, value, seen);
    default: return true;
  }
}

// For a schema that is allowed to fail: then what it evaluated does not count.
bool Walker::try_branch(const Node& node, const Json& value, Evaluated* seen) {
  if (seen == nullptr) return fits(node, value);
  Evaluated own(value);
  const bool result = fits(node, value, &own);
  if (result) seen->add_all(own);
  own.release();
  return result;
}

bool Walker::number_fits(const Node& node, const Json& value) {
  const NumberRules& rules = *node.number;
  const Datum number = value.numeric();
  if (rules.minimum && compare_numbers(number, rules.minimum) < 0) {
    return fail(Reason::minimum, node, value);
  }
  if (rules.exclusive_minimum && compare_numbers(number, rules.exclusive_minimum) <= 0) {
    return fail(Reason::exclusive_minimum, node, value);
  }
  if (rules.maximum && compare_numbers(number, rules.maximum) > 0) {
    return fail(Reason::maximum, node, value);
  }
  if (rules.exclusive_maximum && compare_numbers(number, rules.exclusive_maximum) >= 0) {
    return fail(Reason::exclusive_maximum, node, value);
  }
  return !rules.multiple_of || is_multiple(rules, number) || fail(Reason::multiple_of, node, value);
}

bool Walker::string_fits(const Node& node, const Json& value) {
  const StringRules& rules = *node.string;
  work_ += value.bytes / bytes_per_work;
  if (!has_length(rules.length, value)) return fail(Reason::length, node, value);
  if (rules.format && !rules.format->accepts(value.text()))
    return fail(Reason::format, node, value);
  return !rules.pattern || rules.pattern->occurs_in(value.text()) ||
         fail(Reason::pattern, node, value);
}

bool Walker::array_fits(const Node& node, const Json& value, Evaluated* seen) {
  require_stack();
  const ArrayRules& rules = *node.array;
  if (!rules.size.contains(value.count())) return fail(Reason::item_count, node, value);
  uint32 matches = 0;
  JsonIterator items = JsonIterator::items(value);
  for (uint32 i = 0; i < value.count(); ++i) {
    const Node* schema = i < rules.prefix.size() ? rules.prefix[i] : rules.items;
    if (schema == nullptr && rules.contains == nullptr) break;
    const Json item = items.next();
    if (schema != nullptr && !fits(*schema, item)) return false;
    const bool is_match = rules.contains != nullptr && fits(*rules.contains, item);
    if (is_match) ++matches;
    if (seen != nullptr && (schema != nullptr || is_match)) seen->add(i);
  }
  if (rules.contains && !rules.matches.contains(matches))
    return fail(Reason::contains, node, value);
  if (!rules.unique) return true;
  work_ += value.count() + value.bytes / bytes_per_work;
  return has_unique_items(value) || fail(Reason::unique, node, value);
}

// The object's names and the schema's are in the same order, so one pass pairs them.
bool Walker::object_fits(const Node& node, const Json& value, Evaluated* seen) {
  require_stack();
  const ObjectRules& rules = *node.object;
  if (!rules.size.contains(value.count())) return fail(Reason::property_count, node, value);
  work_ += value.count() + rules.properties.size();
  auto listed = rules.properties.begin();
  JsonIterator names = JsonIterator::names(value);
  JsonIterator values = JsonIterator::values(value);
  for (uint32 i = 0; i < value.count(); ++i) {
    const Json name = names.next();
    const Json content = values.next();
    bool evaluated = false;
    for (; listed != rules.properties.end(); ++listed) {
      const int order = compare_names(listed->name, name.text());
      if (order < 0 && listed->required) return fail(Reason::required, node, value, listed->name);
      if (order < 0) continue;
      if (order > 0) break;
      const Node* schema = listed++->schema;
      evaluated = schema != nullptr;
      if (evaluated && !fits(*schema, content)) return false;
      break;
    }
    for (const PatternProperty& property : rules.patterns) {
      CHECK_FOR_INTERRUPTS();
      work_ += 1 + name.bytes / bytes_per_work;
      if (!property.pattern->occurs_in(name.text())) continue;
      evaluated = true;
      if (!fits(*property.schema, content)) return false;
    }
    if (!evaluated && rules.additional != nullptr) {
      evaluated = true;
      if (!fits(*rules.additional, content)) return false;
    }
    if (rules.names != nullptr && !fits(*rules.names, name)) return false;
    if (evaluated && seen != nullptr) seen->add(i);
  }
  listed = std::ranges::find_if(listed, rules.properties.end(), &Property::required);
  return listed == rules.properties.end() || fail(Reason::required, node, value, listed->name);
}

bool Walker::composition_fits(const Node& node, const Json& value, Evaluated* seen) {
  const Composition& rules = *node.composition;
  if (rules.reference != nullptr && !fits(*rules.reference, value, seen)) return false;
  for (const Node* part : rules.all_of) {
    if (!fits(*part, value, seen)) return false;
  }
  for (const Union* choice : {&rules.any_of, &rules.one_of}) {
    if (!choice->branches.empty() && !union_fits(node, *choice, value, seen)) return false;
  }
  if (rules.negated && fits(*rules.negated, value)) return fail(Reason::negated, node, value);
  if (rules.condition != nullptr) {
    const Node* branch = try_branch(*rules.condition, value, seen) ? rules.then : rules.otherwise;
    if (branch != nullptr && !fits(*branch, value, seen)) return false;
  }
  return value.type != Type::object || dependencies_fit(node, value, seen);
}

bool Walker::dependencies_fit(const Node& node, const Json& value, Evaluated* seen) {
  const auto has = [&](std::string_view name) {
    CHECK_FOR_INTERRUPTS();
    ++work_;
    return property_of(value, name).has_value();
  };
  for (const Dependency& dependency : node.composition->dependencies) {
    if (!has(dependency.name)) continue;
    for (const Json& name : dependency.required) {
      if (!has(name.text())) return fail(Reason::required, node, value, name.text());
    }
    if (dependency.schema != nullptr && !fits(*dependency.schema, value, seen)) return false;
  }
  return true;
}

bool Walker::union_fits(const Node& node, const Union& choice, const Json& value, Evaluated* seen) {
  if (value.type == Type::object && !choice.cases.empty()) {
    if (const std::optional<Json> given = property_of(value, choice.discriminator)) {
      const auto found = std::ranges::lower_bound(choice.cases, *given, precedes, &Case::value);
      if (found == choice.cases.end() || compare(found->value, *given) != 0) {
        return fail(Reason::discriminator, node, *given, {}, &choice);
      }
      return fits(*found->branch, value, seen);
    }
  }
  const bool exclusive = &choice == &node.composition->one_of;
  bool found = false;
  for (const Node* branch : choice.branches) {
    ++work_;
    if ((branch->admitted & types::of(value.type)) == 0 || !try_branch(*branch, value, seen)) {
      continue;
    }
    if (found && exclusive) return fail(Reason::several_branches, node, value, {}, &choice);
    found = true;
    if (!exclusive && seen == nullptr) break;
  }
  return found || fail(Reason::no_branch, node, value, {}, &choice);
}

bool Walker::unevaluated_fit(const Node& rest, const Json& value, Evaluated& seen) {
  work_ += value.count();
  JsonIterator contents = JsonIterator::contents(value);
  for (uint32 i = 0; i < value.count(); ++i) {
    const Json content = contents.next();
    if (!seen.has(i) && !fits(rest, content)) return false;
    seen.add(i);
  }
  return true;
}

}  // namespace journal::schema
