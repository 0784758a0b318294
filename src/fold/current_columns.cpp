#include "fold/current_columns.h"

#include "fold/value_json.h"
#include "pg/compat.h"
#include "pg/json.h"
#include "pg/transaction.h"

extern "C" {
#include <optimizer/optimizer.h>
#include <parser/parse_coerce.h>
#include <parser/parse_type.h>
}

namespace journal::fold {
namespace {

using catalog::ColumnChange;
using catalog::Kind;
using Change = ColumnChange::Type;

struct Fate {
  std::string_view name;
  bool is_dropped;
};

// Follows a member of the event at `seq` through the log, and gives `visit` the changes of its
// value.
template <class Visit>
Fate follow(const Kind& kind, int64 seq, std::string_view name, Visit&& visit) {
  const auto first =
      std::ranges::lower_bound(kind.column_changes, seq, {}, &ColumnChange::through_seq);
  for (const ColumnChange& change : std::span(first, kind.column_changes.end())) {
    if (change.column != name) continue;
    if (change.type == Change::drop) return {name, true};
    if (change.type == Change::rename) {
      name = change.to;
    } else {
      visit(change);
    }
  }
  return {name, false};
}

int column_named(const Kind& kind, std::string_view name) {
  return kind.has_table() ? kind.table.column_named(pg::c_string(name)) : -1;
}

template <class Visit>
void each_item(JsonbContainer* container, Visit&& visit) {
  JsonbIterator* items = JsonbIteratorInit(container);
  JsonbValue key{};
  JsonbValue item;
  while (const JsonbIteratorToken token = JsonbIteratorNext(&items, &item, true)) {
    CHECK_FOR_INTERRUPTS();
    if (token == WJB_KEY) key = item;
    if (token == WJB_VALUE || token == WJB_ELEM) visit(pg::view(key), item);
  }
}

void push_member(JsonbParseState** state, std::string_view name, JsonbValue value) {
  JsonbValue key = pg::json_string(name);
  pushJsonbValue(state, WJB_KEY, &key);
  pushJsonbValue(state, WJB_VALUE, &value);
}

// Renames an enum's label, or renames or drops a composite's attribute, at the end of `path`.
JsonbValue with_inner_change(JsonbValue json, const ColumnChange& change, pg::Texts path) {
  if (json.type == jbvString && change.type == Change::label && path.empty()) {
    return pg::view(json) == change.from ? pg::json_string(change.to) : json;
  }
  if (json.type != jbvBinary) return json;
  check_stack_depth();
  const bool is_array = JsonContainerIsArray(json.val.binary.data);
  JsonbParseState* state = nullptr;
  pushJsonbValue(&state, is_array ? WJB_BEGIN_ARRAY : WJB_BEGIN_OBJECT, nullptr);
  each_item(json.val.binary.data, [&](std::string_view key, JsonbValue item) {
    if (is_array) {
      item = with_inner_change(item, change, path);
      pushJsonbValue(&state, WJB_ELEM, &item);
    } else if (!path.empty() && key == path[0]) {
      push_member(&state, key, with_inner_change(item, change, path.subspan(1)));
    } else if (!path.empty() || change.type != Change::attribute || key != change.from) {
      push_member(&state, key, item);
    } else if (change.to != nullptr) {
      push_member(&state, change.to, item);
    }
  });
  JsonbValue* built = pushJsonbValue(&state, is_array ? WJB_END_ARRAY : WJB_END_OBJECT, nullptr);
  JsonbToJsonbValue(JsonbValueToJsonb(built), &json);
  return json;
}

struct SqlType {
  Oid oid;
  int32 modifier;

  static SqlType named(const char* name) {
    SqlType type{};
    typenameTypeIdAndMod(nullptr, pg::type_name_from_string(name), &type.oid, &type.modifier);
    return type;
  }
};

// The cast is explicit, as in USING, but a value that is too long fails instead of being cut.
// Nothing if the types have no cast.
std::optional<pg::Value> cast(pg::Value value, SqlType to) {
  if (value.is_null) return value;
  int16 length = 0;
  bool by_value = false;
  get_typlenbyval(value.type, &length, &by_value);
  auto* tree = reinterpret_cast<Node*>(makeConst(value.type, -1, get_typcollation(value.type),
                                                 length, value.datum, false, by_value));
  tree = coerce_to_target_type(nullptr, tree, value.type, to.oid, -1, COERCION_EXPLICIT,
                               COERCE_IMPLICIT_CAST, -1);
  if (tree == nullptr) return std::nullopt;
  tree = coerce_to_target_type(nullptr, tree, to.oid, to.oid, to.modifier, COERCION_ASSIGNMENT,
                               COERCE_IMPLICIT_CAST, -1);
  const Const* result = castNode(
      Const, evaluate_expr(reinterpret_cast<Expr*>(tree), to.oid, to.modifier, InvalidOid));
  return pg::Value{to.oid, result->constvalue, result->constisnull};
}

JsonbValue json_of(Owner& owner, pg::Value value) {
  JsonbParseState* state = nullptr;
  pushJsonbValue(&state, WJB_BEGIN_ARRAY, nullptr);
  push_exact_json(owner, &state, value);
  Jsonb* array = JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_ARRAY, nullptr));
  return *getIthJsonbValueFromContainer(&array->root, 0);
}

// Null for a value that fails its cast. Nothing if the JSON is no value of `from`, or if the types
// have no cast.
std::optional<JsonbValue> try_cast(Owner& owner, const JsonbValue& json, Oid from, SqlType to,
                                   const char* time_zone = nullptr) {
  // The end of the subtransaction would undo settings that were made inside it.
  owner.meet({.formats = true, .locale = true, .user_code = true}, pg::safe_search_path);
  std::optional<JsonbValue> result;
  pg::attempt_raising_transient([&] {
    const NullableDatum old = from_exact_json(owner, json, from);
    // Any JSON would pass for a text.
    if (json.type != jbvString && TypeCategory(from) == TYPCATEGORY_STRING) return;
    result = JsonbValue{.type = jbvNull};
    std::optional<pg::Value> value;
    pg::with_local_settings([&] {
      if (time_zone != nullptr) pg::set_local("TimeZone", time_zone);
      value = cast({from, old.value, old.isnull}, to);
    });
    result = value ? std::optional(json_of(owner, *value)) : std::nullopt;
  });
  return result;
}

// Takes the JSON itself for a value of the type.
JsonbValue read_as(Owner& owner, const JsonbValue& json, SqlType type) {
  return try_cast(owner, json, type.oid, type).value_or(JsonbValue{.type = jbvNull});
}

JsonbValue retyped(Owner& owner, const JsonbValue& json, const ColumnChange& change) {
  // The names are those of pg_catalog, which no search path may shadow.
  owner.meet({.user_code = true}, pg::safe_search_path);
  const SqlType to = SqlType::named(change.to);
  if (change.from != nullptr) {
    const Oid from = SqlType::named(change.from).oid;
    if (const auto value = try_cast(owner, json, from, to, change.time_zone)) return *value;
  }
  // There may be no cast, and an erasure writes a value of the new type into an old event.
  return read_as(owner, json, to);
}

Fate migrate(Owner& owner, const Kind& kind, int64 seq, std::string_view key, JsonbValue& value) {
  // The log does not name a user's type, so a value is checked against the one its column has now.
  bool is_unchecked = false;
  const Fate fate = follow(kind, seq, key, [&](const ColumnChange& change) {
    if (value.type == jbvNull) return;
    is_unchecked = change.type != Change::retype || change.to == nullptr;
    if (change.type != Change::retype) value = with_inner_change(value, change, change.path);
    if (!is_unchecked) value = retyped(owner, value, change);
  });
  const int column = is_unchecked && !fate.is_dropped ? column_named(kind, fate.name) : -1;
  if (column >= 0) {
    const Form_pg_attribute now = TupleDescAttr(kind.table.columns, column);
    SqlType type{now->atttypid, now->atttypmod};
    type.oid = getBaseTypeAndTypmod(type.oid, &type.modifier);
    value = read_as(owner, value, type);
  }
  return fate;
}

}  // namespace

void to_current_columns(Owner& owner, const Kind& kind, store::Event& event) {
  if (!predates_migration(kind, event)) return;
  const catalog::EventType* type = kind.find_type(event.type());
  if (type == nullptr || type->built_in == catalog::BuiltIn::no) return;
  Jsonb* data = event.data();
  if (!pg::is_object(data)) return;

  pg::Vector<std::pair<std::string_view, JsonbValue>> current;
  JsonbParseState* state = nullptr;
  pushJsonbValue(&state, WJB_BEGIN_OBJECT, nullptr);
  each_item(&data->root, [&](std::string_view key, JsonbValue value) {
    const Fate fate = migrate(owner, kind, event.seq(), key, value);
    if (!fate.is_dropped) {
      current.push_back({fate.name, value});
    } else if (column_named(kind, fate.name) < 0) {
      push_member(&state, fate.name, value);
    }
  });
  // Of two members with one name, jsonb keeps the later.
  for (const auto& [name, value] : current) push_member(&state, name, value);
  event.set(store::Field::data,
            JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, nullptr))));
}

std::optional<std::string_view> current_column_name(const Kind& kind, int64 seq,
                                                    std::string_view key) {
  const Fate fate = follow(kind, seq, key, [](const ColumnChange&) {});
  if (fate.is_dropped || (kind.has_table() && column_named(kind, fate.name) < 0)) return {};
  return fate.name;
}

}  // namespace journal::fold
