#include "define/soundness.h"

#include "catalog/meta.h"
#include "effect/enqueue.h"
#include "fold/row_json.h"
#include "pg/error.h"
#include "pg/json.h"
#include "pg/query.h"

namespace journal::define {
namespace {

using catalog::Kind;

// Compiles everything, and returns the defaults that on_create relies on.
Jsonb* check(Kind& kind) {
  const fold::Program& program = kind.part<fold::Program>();
  const catalog::MetaDefinition& meta = catalog::meta_definition();
  Jsonb* defaults = pg::empty_object();
  fold::as_owner(kind, [&](fold::Owner& owner) {
    fold::Expression::compile(owner, &kind, fold::json_from_event, meta.erased, meta.search_path,
                              "erased of meta");
    effect::check_schedules(owner, kind);
    owner.meet({.formats = true, .locale = true, .user_code = true}, pg::safe_search_path);
    if (kind.has_table())
      defaults = fold::columns_json(kind, program.start, program.starts_from_default);
  });
  return defaults;
}

// Old events would replay to other rows.
void refuse_changed_defaults(const Kind& kind, Jsonb* before, Jsonb* now) {
  for (int i = 0; kind.has_table() && i < kind.table.columns->natts; ++i) {
    const char* column = NameStr(TupleDescAttr(kind.table.columns, i)->attname);
    std::optional<JsonbValue> was = pg::member(&before->root, column);
    std::optional<JsonbValue> is = pg::member(&now->root, column);
    if (!was || !is || pg::same_json(JsonbValueToJsonb(&*was), JsonbValueToJsonb(&*is))) continue;
    pg::Error(pg::Code::bad_definition,
              "the default of the managed column \"%s\" is part of on_create", column)
        .about(kind.name)
        .with("column", column)
        .hint("First set the column in every on_create, with replace => true.")
        .raise();
  }
}

}  // namespace

void settle(std::string_view name) {
  static pg::Query query(
      "UPDATE journal_private.kinds SET starting_values = $2 WHERE kind = $1 AND starting_values "
      "<> $2");
  Jsonb* defaults = nullptr;
  catalog::with_kind(name, catalog::Intent::define, [&](Kind& kind) { defaults = check(kind); });
  query.run({name, defaults}, pg::Sees::latest_for_write);
}

void recheck(const catalog::StoredKind& stored) {
  Kind* found = catalog::find_kind(stored.name, catalog::Intent::read);
  if (found == nullptr) return;
  catalog::with_kind(*found, [&](Kind& kind) {
    Jsonb* defaults = nullptr;
    if (ErrorData* error = pg::intercept([&] { defaults = check(kind); })) {
      // The parser's own hint is about the expression, which is not what the caller wrote.
      if (error->sqlerrcode == pg::sqlstate(pg::Code::bad_definition)) {
        error->hint = pstrdup(
            "In one transaction: take it out of the definition with replace => true, make this "
            "change, and put it back.");
      }
      pg::raise_again(error);
    }
    refuse_changed_defaults(kind, stored.starting_values, defaults);
  });
}

void protect_tables(std::string_view kind) {
  static pg::Query query(
      "SELECT journal_private.protect_tables(events_table, relation) FROM journal_private.kinds "
      "WHERE kind = $1");
  query.run({kind}, pg::Sees::latest_for_write);
}

}  // namespace journal::define
