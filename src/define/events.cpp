#include "define/events.h"

#include "catalog/cache.h"
#include "catalog/definition.h"
#include "define/soundness.h"
#include "fold/parser.h"
#include "fold/program.h"
#include "pg/error.h"
#include "pg/tree.h"

extern "C" {
#include <rewrite/rewriteHandler.h>
}

namespace journal::define {
namespace {

using catalog::Intent;
using catalog::Kind;
using catalog::Saved;
using fold::Expression;

// A BEFORE trigger could fill the column, so a table that may have one is left to fail on write.
void refuse_unfilled_columns(Kind& kind, std::string_view type) {
  const fold::SetList* on_create = kind.part<fold::Program>().of(*kind.find_type(type)).on_create;
  if (on_create == nullptr || kind.table.needs_executor || kind.table.is_partitioned) return;
  for (int i = 0; i < kind.table.columns->natts; ++i) {
    const Form_pg_attribute column = TupleDescAttr(kind.table.columns, i);
    if (!column->attnotnull || column->attisdropped || i == kind.key.column ||
        i == kind.version_column || on_create->sets(i) ||
        build_column_default(kind.table.relation, i + 1) != nullptr) {
      continue;
    }
    pg::Error(pg::Code::bad_definition,
              "on_create of \"%s\" leaves out \"%s\", which is NOT NULL and has no default",
              pg::clip(type), NameStr(column->attname))
        .about(kind.name)
        .hint("Set the column in on_create, or give it a default.")
        .raise();
  }
}

void refuse_if_upcast_target(const Kind& kind, std::string_view name) {
  for (const catalog::EventType& type : kind.types) {
    if (type.upcast_to == nullptr || type.upcast_to->name != name || kind.any_type) continue;
    pg::Error(pg::Code::bad_definition, "\"%s\" is upcast to \"%s\"", type.name.data(),
              pg::clip(name))
        .about(kind.name)
        .hint("Drop or replace that upcast first.")
        .raise();
  }
}

// It runs as the owner of every table, and a type brings code too: checks, casts, input functions.
void refuse_users_code_in_meta(const char* erased) {
  if (erased == nullptr || superuser()) return;
  const auto require_built_in = [](Oid object) {
    if (object < FirstUnpinnedObjectId || object == catalog::event_type()) return;
    pg::deny("only a superuser may use other than built-in functions and types in erased of meta");
  };
  fold::as_owner(GetUserId(), [&](fold::Owner& owner) {
    fold::Parser parser(owner, nullptr, fold::json_from_event.reads, erased);
    pg::each_node(parser.coerce(parser.expression(), JSONBOID), [&](Node* node) {
      if (!IsA(node, List) && !IsA(node, CaseWhen)) require_built_in(exprType(node));
      pg::each_function(node, require_built_in);
    });
  });
}

}  // namespace

void define_event(const EventDefinition& event, bool replace) {
  catalog::check_name("event type", event.type);
  const auto what = [&](const char* part) {
    return psprintf("%s of \"%s\"", part, pg::clip(event.type));
  };
  Saved saved{};
  catalog::with_kind(event.kind, Intent::define, [&](Kind& kind) {
    if (kind.is_entity) {
      kind.require_table();
    } else if (event.on_create || event.on_update || event.delete_when) {
      fold::refuse_reducer_on_stream(kind, event.type);
    }
    if (event.schema != nullptr) schema::compile(event.schema);
    saved = catalog::save(
        {.table = "event_types",
         .label = catalog::label("event type", event.type),
         .kind = kind.name,
         .key = {{"kind", kind.name}, {"type", event.type}},
         .given = {{"schema", event.schema},
                   {"on_create", event.on_create},
                   {"on_update", event.on_update},
                   {"delete_when", event.delete_when},
                   {"require", event.require},
                   {"erased", event.erased}},
         .derived =
             {{"on_create_sql", fold::SetList::qualify(kind, event.on_create, what("on_create"))},
              {"on_update_sql", fold::SetList::qualify(kind, event.on_update, what("on_update"))},
              {"delete_when_sql",
               Expression::qualify(&kind, fold::condition, event.delete_when, what("delete_when"))},
              {"require_sql",
               Expression::qualify(&kind, fold::rule, event.require, what("require"))},
              {"erased_sql",
               Expression::qualify(&kind, fold::json_from_event, event.erased, what("erased"))},
              {"search_path", pg::current_search_path()}}},
        replace);
  });
  if (saved == Saved::unchanged && !replace) return;
  settle(event.kind);
  catalog::with_kind(event.kind, Intent::define,
                     [&](Kind& kind) { refuse_unfilled_columns(kind, event.type); });
}

void drop_event(std::string_view kind_name, std::string_view type, bool if_exists) {
  const Kind& kind = catalog::lock_kind(kind_name, Intent::define);
  const catalog::EventType* known = kind.find_type(type);
  if (known != nullptr && known->upcast_to == nullptr) refuse_if_upcast_target(kind, type);
  catalog::remove({.table = "event_types",
                   .label = catalog::label("event type", type),
                   .kind = kind.name,
                   .key = {{"kind", kind.name}, {"type", type}}},
                  if_exists);
}

void define_upcast(std::string_view kind_name, std::string_view from_type, std::string_view to_type,
                   const char* data, bool replace) {
  catalog::check_name("event type", from_type);
  catalog::check_name("event type", to_type);
  const char* label = catalog::label("upcast of", from_type);
  catalog::with_kind(kind_name, Intent::define, [&](Kind& kind) {
    if (kind.find_type(to_type) == nullptr && !kind.any_type) {
      pg::Error(pg::Code::bad_definition, "%s: there is no event type \"%s\"", label,
                pg::clip(to_type))
          .about(kind.name)
          .hint("Define the new type first.")
          .raise();
    }
    catalog::save(
        {.table = "upcasts",
         .label = label,
         .kind = kind.name,
         .key = {{"kind", kind.name}, {"from_type", from_type}},
         .given = {{"to_type", to_type}, {"data", data}},
         .derived = {{"data_sql", Expression::qualify(&kind, fold::json_from_event, data, label)},
                     {"search_path", pg::current_search_path()}}},
        replace);
  });
  settle(kind_name);
}

void drop_upcast(std::string_view kind_name, std::string_view from_type, bool if_exists) {
  const Kind& kind = catalog::lock_kind(kind_name, Intent::define);
  // A type that only an upcast names goes with it.
  const catalog::EventType* known = kind.find_type(from_type);
  if (known != nullptr && known->search_path == nullptr) refuse_if_upcast_target(kind, from_type);
  if (catalog::remove({.table = "upcasts",
                       .label = catalog::label("upcast of", from_type),
                       .kind = kind.name,
                       .key = {{"kind", kind.name}, {"from_type", from_type}}},
                      if_exists)) {
    settle(kind_name);
  }
}

void define_meta(Jsonb* schema, const char* erased, std::optional<pg::Texts> per_attempt,
                 bool replace) {
  if (schema != nullptr) schema::compile(schema);
  const char* erased_sql =
      Expression::qualify(nullptr, fold::json_from_event, erased, "erased of meta");
  refuse_users_code_in_meta(erased_sql);
  catalog::save(
      {.table = "meta",
       .label = "meta",
       .key = {{"only_row", true}},
       .given = {{"schema", schema}, {"erased", erased}, {"per_attempt", per_attempt}},
       .derived = {{"erased_sql", erased_sql}, {"search_path", pg::current_search_path()}}},
      replace);
}

void drop_meta(bool if_exists) {
  catalog::remove({.table = "meta", .label = "definition of meta", .key = {{"only_row", true}}},
                  if_exists);
}

}  // namespace journal::define
