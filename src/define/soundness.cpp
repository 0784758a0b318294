#include "define/soundness.h"

#include "catalog/cache.h"
#include "catalog/meta.h"
#include "common/error.h"
#include "define/erased_list.h"
#include "define/managed.h"
#include "effect/enqueue.h"
#include "fold/row_json.h"
#include "life/records.h"
#include "pg/json.h"
#include "pg/query.h"
#include "pg/transaction.h"
#include "store/shape.h"
#include "tag/tagger.h"
#include "write/stamp.h"

extern "C" {
#include <rewrite/rewriteHandler.h>
}

namespace journal::define {
namespace {

using catalog::Kind;

Jsonb* defaults_json(fold::Owner& owner, const Kind& kind, const fold::Columns& columns) {
  owner.meet({.formats = true, .locale = true, .user_code = true}, pg::safe_search_path);
  return fold::columns_json(kind, columns.start, columns.starts_from_default);
}

void store_defaults(std::string_view kind, Jsonb* defaults) {
  static pg::Query query(R"(
    UPDATE journal_private.kinds SET starting_values = $2 WHERE kind = $1 AND starting_values <> $2)");
  query.run({kind, defaults}, pg::Sees::latest_for_write);
}

bool refuses_null(const FormData_pg_attribute& column) {
  bool refuses = column.attnotnull;
  for (Oid type = column.atttypid; !refuses && get_typtype(type) == TYPTYPE_DOMAIN;) {
    HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
    const auto* domain = reinterpret_cast<Form_pg_type>(GETSTRUCT(tuple));
    refuses = domain->typnotnull;
    type = domain->typbasetype;
    ReleaseSysCache(tuple);
  }
  return refuses;
}

// Whether a BEFORE INSERT row trigger or a rule could give a column its value.
bool may_fill_columns(const Kind& kind) {
  static pg::Query query(R"(
    SELECT FROM pg_trigger
    WHERE tgtype & 7 = 7 AND tgrelid IN (SELECT $1 UNION SELECT relid FROM pg_partition_tree($1)))");
  return kind.table.has_rules ||
         query.run({pg::Regclass{kind.table.oid}}, pg::Sees::latest).processed > 0;
}

void refuse_unfilled_columns(const Kind& kind, std::span<const fold::Reducer> reducers,
                             const char* hint) {
  for (int i = 0; i < kind.table.columns->natts; ++i) {
    const Form_pg_attribute column = TupleDescAttr(kind.table.columns, i);
    if (column->attisdropped || kind.is_bookkeeping(i) || !refuses_null(*column) ||
        kind.table.default_of(i) != nullptr) {
      continue;
    }
    const auto lacking = std::ranges::find_if(reducers, [&](const fold::Reducer& reducer) {
      return reducer.on_create != nullptr && !reducer.on_create->sets(i);
    });
    if (lacking == reducers.end()) continue;
    if (may_fill_columns(kind)) return;
    Error(Code::bad_definition,
          "on_create of \"%s\" leaves out \"%s\", which is NOT NULL and has no default",
          pg::clip(lacking->type->name), NameStr(column->attname))
        .about(kind.name)
        .with("type", lacking->type->name)
        .with("column", NameStr(column->attname))
        .hint("%s", hint)
        .raise();
  }
}

// The use of their columns, for the kinds on which this backend has just defined event types. It
// holds for as long as nothing else has changed: no other definition, function or table. Each such
// change, and the rollback of one, comes as an invalidation that moves one of the two counters.
class KnownUses {
 public:
  // Null if it is not known. The rest is forgotten too, unless `keep` follows.
  fold::ColumnUse* take(const Kind& kind) {
    if (memory_ == nullptr) memory_ = pg::make_context("journal column use", TopMemoryContext);
    if (std::exchange(as_of_, {}) != now()) {
      uses_ = {};
      MemoryContextReset(memory_);
    }
    const Use* found = std::ranges::find(uses_, kind.table.oid, &Use::first);
    return found != uses_.end() ? found->second : nullptr;
  }
  fold::ColumnUse* add(const Kind& kind) {
    return pg::in_context(memory_, [&] {
      return uses_.push_back({kind.table.oid, pg::make<fold::ColumnUse>(kind)}).second;
    });
  }
  // Only for this transaction, whose locks keep other sessions from changing these kinds.
  void keep() {
    CommandCounterIncrement();
    as_of_ = now();
  }

 private:
  using Use = std::pair<Oid, fold::ColumnUse*>;
  using Moment = std::array<uint64, 3>;
  static Moment now() {
    return {catalog::generation(), catalog::relation_changes(), GetTopTransactionIdIfAny()};
  }

  MemoryContext memory_ = nullptr;
  pg::Vector<Use> uses_;
  Moment as_of_{};
};
KnownUses known_uses;

fold::Reducer compile(const Kind& kind, const catalog::EventType& type) {
  fold::Reducer reducer{};
  fold::as_owner(kind,
                 [&](fold::Owner& owner) { reducer = fold::Reducer::compile(owner, kind, type); });
  return reducer;
}

// No reducer at all if it is broken: replacing or dropping a definition is how that is mended.
fold::Reducer compile_if_sound(const Kind& kind, const catalog::EventType& type) {
  fold::Reducer reducer{};
  pg::attempt_raising_transient([&] { reducer = compile(kind, type); });
  return reducer;
}

// Compiles everything, and returns the defaults that on_create relies on.
Jsonb* check(Kind& kind) {
  kind.part<store::Shape>();
  write::check_stamp();
  kind.part<tag::Tagger>();
  settle_erased_list(kind);
  const fold::Program& program = kind.part<fold::Program>();
  const catalog::MetaDefinition& meta = catalog::meta_definition();
  Jsonb* defaults = pg::empty_object();
  fold::as_owner(kind, [&](fold::Owner& owner) {
    fold::Expression::compile(owner, &kind, fold::json_from_event, meta.erased, meta.search_path,
                              "erased of meta");
    effect::check_schedules(owner, kind);
    if (kind.has_table()) defaults = defaults_json(owner, kind, program);
  });
  return defaults;
}

// Old events would replay to other rows.
void refuse_changed_defaults(const Kind& kind, Jsonb* before, Jsonb* now) {
  for (int i = 0; kind.has_table() && i < kind.table.columns->natts; ++i) {
    const char* column = kind.table.column_name(i);
    std::optional<JsonbValue> was = pg::member(&before->root, column);
    std::optional<JsonbValue> is = pg::member(&now->root, column);
    if (!was || !is || pg::same_json(JsonbValueToJsonb(&*was), JsonbValueToJsonb(&*is))) continue;
    Error(Code::bad_definition, "the default of the managed column \"%s\" is part of on_create",
          column)
        .about(kind.name)
        .with("column", column)
        .hint("First set the column in every on_create, with replace => true.")
        .raise();
  }
}

}  // namespace

void settle(std::string_view name) {
  Jsonb* defaults = nullptr;
  catalog::with_kind(name, catalog::Intent::define, [&](Kind& kind) { defaults = check(kind); });
  store_defaults(name, defaults);
  life::start_recording_all(name);
}

void change_reducers(const Kind& kind, std::string_view name, pg::Callback<bool()> change) {
  if (!kind.has_table()) {
    change();
    return;
  }
  fold::ColumnUse* use = known_uses.take(kind);
  const std::optional<catalog::EventType> old_type = catalog::load_type_in_effect(kind.name, name);
  if (!change()) return known_uses.keep();

  const fold::Reducer old = old_type ? compile_if_sound(kind, *old_type) : fold::Reducer{};
  if (use == nullptr) {
    use = known_uses.add(kind);
    use->add(old);
    for (const catalog::EventType& other : catalog::load_event_types(kind.name, true)) {
      if (other.name != name) use->add(compile(kind, other));
    }
  }
  const std::span<const bool> managed_before = use->managed();
  use->remove(old);
  if (const auto type = catalog::load_type_in_effect(kind.name, name)) {
    const fold::Reducer reducer = compile(kind, *type);
    use->add(reducer);
    refuse_unfilled_columns(kind, {&reducer, 1},
                            "Set the column in on_create, or give it a default.");
  }

  fold::Columns columns{};
  Jsonb* defaults = nullptr;
  fold::as_owner(kind, [&](fold::Owner& owner) {
    columns = fold::Columns::load(owner, kind, *use);
    defaults = defaults_json(owner, kind, columns);
  });
  refuse_losing_values(kind, managed_before, columns);
  store_defaults(kind.name, defaults);
  known_uses.keep();
}

void recheck(const catalog::StoredKind& stored) {
  Kind* found = catalog::find_kind(stored.name, catalog::Intent::read);
  if (found == nullptr) return;
  catalog::with_kind(*found, [&](Kind& kind) {
    Jsonb* defaults = nullptr;
    if (ErrorData* error = pg::intercept([&] { defaults = check(kind); })) {
      // The parser's own hint is about the expression, which is not what the caller wrote.
      if (error->sqlerrcode == sqlstate(Code::bad_definition)) {
        error->hint = pstrdup(
            "In one transaction: take it out of the definition with replace => true, make this "
            "change, and put it back.");
      }
      pg::raise_again(error);
    }
    refuse_changed_defaults(kind, stored.starting_values, defaults);
    if (!kind.has_table()) return;
    refuse_unfilled_columns(kind, kind.part<fold::Program>().reducers,
                            "Keep a default, or first set the column in every on_create, with "
                            "replace => true.");
  });
}

void protect_tables(std::string_view kind) {
  static pg::Query query(
      "SELECT journal_private.protect_tables(events_table, relation) FROM journal_private.kinds "
      "WHERE kind = $1");
  query.run({kind}, pg::Sees::latest_for_write);
}

}  // namespace journal::define
