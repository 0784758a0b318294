// Turns the walker's failure into a path and a phrase. Both are made of the schema's text and the
// data's property names, never of the data's values, which may be personal.
#include "pg/text.h"
#include "schema/schema.h"
#include "schema/walker.h"

extern "C" {
#include <utils/json.h>
}

namespace journal::schema {
namespace {

constexpr size_t most_listed = 10;

const char* quoted(std::string_view text) {
  StringInfo out = makeStringInfo();
  escape_json(out, pg::clip(text));
  return out->data;
}

// Where a value is, as a jsonpath.
class Path {
 public:
  enum class End : uint8_t { root, item, property, name };

  // The walker keeps no path. A value's entry lies inside each container that holds it.
  Path(Json from, const Json& target) {
    appendStringInfoChar(text_, '$');
    while (from.entry != target.entry) from = descend(from, target);
  }

  void add(std::string_view name) {
    const auto is_plain = [](char c) {
      return c == '_' || (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
    };
    const char* shown = pg::clip(name);
    const bool bare = shown[0] > '9' && std::ranges::all_of(std::string_view(shown), is_plain);
    appendStringInfo(text_, ".%s", bare ? shown : quoted(name));
  }

  const char* text() const { return text_->data; }
  End end() const { return end_; }

 private:
  Json descend(const Json& parent, const Json& target) {
    const auto* address = reinterpret_cast<const char*>(target.entry);
    JsonIterator contents = JsonIterator::contents(parent);
    for (uint32 i = 0; i < parent.count(); ++i) {
      const Json child = contents.next();
      const bool is_name =
          parent.type == Type::object && target.entry == parent.container()->children + i;
      const bool holds = address >= child.data && address < child.data + child.bytes;
      if (!is_name && !holds && child.entry != target.entry) continue;
      if (parent.type == Type::array) {
        appendStringInfo(text_, "[%u]", i);
        end_ = End::item;
      } else {
        add(JsonIterator::names(parent, i).next().text());
        end_ = is_name ? End::name : End::property;
      }
      return is_name ? target : child;
    }
    elog(ERROR, "journal: a value is missing from the document that it was read from");
    pg_unreachable();
  }

  StringInfo text_ = makeStringInfo();
  End end_ = End::root;
};

const char* number_text(Datum number) { return pg::clip(pg::printed(number, NUMERICOID)); }

const char* constant_text(const Json& value) {
  switch (value.type) {
    case Type::null: return "null";
    case Type::boolean: return value.truth ? "true" : "false";
    case Type::number: return number_text(value.numeric());
    case Type::string: return quoted(value.text());
    default:
      return pg::clip(JsonbToCString(nullptr, const_cast<JsonbContainer*>(value.container()), 0));
  }
}

// "a, b or c", of the first few if there are many.
template <class Items, class Describe>
const char* either(const Items& items, Describe describe) {
  if (items.empty()) return "no value";
  StringInfo out = makeStringInfo();
  for (size_t i = 0; i < std::min(items.size(), most_listed); ++i) {
    if (i > 0) appendStringInfoString(out, i + 1 == items.size() ? " or " : ", ");
    appendStringInfoString(out, describe(items[i]));
  }
  if (items.size() > most_listed) {
    appendStringInfo(out, " or one of %zu more", items.size() - most_listed);
  }
  return out->data;
}

const char* either(const pg::Vector<const char*>& phrases) {
  return either(phrases, [](const char* phrase) { return phrase; });
}

const char* types_text(Types set) {
  if (set == types::any) return "a value";
  pg::Vector<const char*> names;
  if (set & types::object) names.push_back("an object");
  if (set & types::array) names.push_back("an array");
  if (set & types::string) names.push_back("a string");
  if (set & types::number) names.push_back(set & types::fraction ? "a number" : "an integer");
  if (set & types::boolean) names.push_back("a boolean");
  if (set & types::null) names.push_back("null");
  return either(names);
}

// "at least 2 items"
const char* amount(Range range, const char* one, const char* many) {
  const bool is_open = range.most == Range::unbounded;
  const char* noun = (is_open ? range.least : range.most) == 1 ? one : many;
  if (is_open) return psprintf("at least %u %s", range.least, noun);
  if (range.least == range.most) return psprintf("exactly %u %s", range.most, noun);
  if (range.least == 0) return psprintf("at most %u %s", range.most, noun);
  return psprintf("%u to %u %s", range.least, range.most, many);
}

const char* required_text(const Node& node, std::string_view name) {
  Types set = types::any;
  if (node.object != nullptr) {
    const auto property = std::ranges::find(node.object->properties, name, &Property::name);
    if (property != node.object->properties.end() && property->schema != nullptr) {
      set = property->schema->admitted;
    }
  }
  return psprintf("%s (required)", types_text(set));
}

const char* cases_text(const Union& choice) {
  return either(choice.cases, [](const Case& each) { return constant_text(each.value); });
}

const char* expectation(const Failure& failure) {
  const Node& node = *failure.node;
  const auto bound = [&](const char* relation, Datum limit) {
    return psprintf("%s %s %s", node.types & types::fraction ? "a number" : "an integer", relation,
                    number_text(limit));
  };
  switch (failure.reason) {
    case Reason::type: return types_text(node.types);
    case Reason::constant: return either(node.constant.value_or(Constants{}), constant_text);
    case Reason::enumeration: return either(node.enumeration.value_or(Constants{}), constant_text);
    case Reason::minimum: return bound("of at least", node.number->minimum);
    case Reason::exclusive_minimum: return bound("above", node.number->exclusive_minimum);
    case Reason::maximum: return bound("of at most", node.number->maximum);
    case Reason::exclusive_maximum: return bound("below", node.number->exclusive_maximum);
    case Reason::multiple_of:
      return psprintf("a multiple of %s", number_text(node.number->multiple_of));
    case Reason::length:
      return psprintf("a string of %s", amount(node.string->length, "character", "characters"));
    case Reason::format: return node.string->format->expected;
    case Reason::pattern:
      return psprintf("a string that matches %s", pg::clip(node.string->pattern->source));
    case Reason::item_count:
      return psprintf("an array of %s", amount(node.array->size, "item", "items"));
    case Reason::contains:
      return psprintf("an array with %s \"contains\"",
                      amount(node.array->matches, "item that fits", "items that fit"));
    case Reason::unique: return "an array without duplicates";
    case Reason::property_count:
      return psprintf("an object of %s", amount(node.object->size, "property", "properties"));
    case Reason::required: return required_text(node, failure.missing);
    case Reason::discriminator: return cases_text(*failure.choice);
    case Reason::no_branch:
      return psprintf("a value that fits one of %zu alternatives", failure.choice->branches.size());
    case Reason::several_branches:
      return psprintf("a value that fits only one of %zu alternatives",
                      failure.choice->branches.size());
    case Reason::negated: return "a value that does not fit \"not\"";
  }
  pg_unreachable();
}

// A `false` schema.
const char* nothing_text(Path::End end) {
  if (end == Path::End::root) return "no value";
  return end == Path::End::item ? "no such item" : "no such property";
}

Violation violation(const Json& root, const Failure& failure, const char* expected) {
  Path path(root, failure.value);
  if (failure.missing.data() != nullptr) path.add(failure.missing);
  if (failure.reason == Reason::type && failure.node->types == 0) {
    expected = nothing_text(path.end());
  } else if (path.end() == Path::End::name) {
    expected = psprintf("a property name that is %s", expected);
  }
  return {path.text(), expected};
}

// When no branch of a union fits, the one that was meant is the only one to take the value's type,
// or else the one that got furthest into the value. Returns what to say if there is no such branch.
const char* narrow(Walker& walker, Failure& failure) {
  const Union& choice = *failure.choice;
  const Json value = failure.value;
  if (value.type == Type::object && !choice.cases.empty()) {
    failure.missing = choice.discriminator;
    return psprintf("%s (required)", cases_text(choice));
  }
  Types admitted = 0;
  pg::Vector<Failure> failures;
  for (const Node* branch : choice.branches) {
    admitted |= branch->admitted;
    if ((branch->admitted & types::of(value.type)) != 0 && !walker.fits(*branch, value)) {
      failures.push_back(walker.failure());
    }
  }
  if (failures.empty()) return types_text(admitted);

  // A part that is there and wrong says more than one that is missing or not allowed.
  const auto is_inside = [&](const Failure& one) {
    return one.value.entry != value.entry && one.node->types != 0;
  };
  if (failures.size() == 1 || std::ranges::count_if(failures, is_inside) == 1) {
    failure = failures.size() == 1 ? failures[0] : *std::ranges::find_if(failures, is_inside);
    return nullptr;
  }
  return value.is_container() ? expectation(failure) : either(failures, expectation);
}

[[gnu::cold]] Violation explain(Walker& walker, const Json& root) {
  Failure failure = walker.failure();
  while (failure.reason == Reason::no_branch) {
    if (const char* expected = narrow(walker, failure)) return violation(root, failure, expected);
  }
  return violation(root, failure, expectation(failure));
}

}  // namespace

std::optional<Violation> check(const Schema& schema, Jsonb* value) {
  const Json root = Json::root(value);
  Walker walker(root);
  std::optional<Violation> found;
  if (!walker.fits(*schema.root, root)) found = explain(walker, root);
  walker.finish();
  return found;
}

}  // namespace journal::schema
