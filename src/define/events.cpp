#include "define/events.h"

#include "audit/log.h"
#include "catalog/definition.h"
#include "common/error.h"
#include "define/soundness.h"
#include "define/tags.h"
#include "fold/parser.h"
#include "fold/program.h"
#include "fold/purity.h"
#include "pg/query.h"
#include "write/stamp.h"

namespace journal::define {
namespace {

using catalog::Intent;
using catalog::Kind;
using catalog::Saved;
using fold::Expression;

void refuse_if_upcast_target(const Kind& kind, std::string_view name) {
  for (const catalog::EventType& type : kind.types) {
    if (type.upcast_to == nullptr || type.upcast_to->name != name || kind.any_type) continue;
    Error(Code::bad_definition, "\"%s\" is upcast to \"%s\"", type.name.data(), pg::clip(name))
        .about(kind.name)
        .hint("Drop or replace that upcast first.")
        .raise();
  }
}

// Erasure turns an event into the type that its upcast gives. That must end once the type is in use
// again, or an erasure would change how the event replays.
void remove_dropped_upcast(std::string_view kind, std::string_view from_type) {
  static pg::Query query(
      "DELETE FROM journal_private.upcasts WHERE kind = $1 AND from_type = $2 AND NOT is_defined");
  query.run({kind, from_type}, pg::Sees::latest_for_write);
}

// Drops one type, or all of the kind's, and leaves the erased forms.
void undefine_types(std::string_view kind, std::optional<std::string_view> type) {
  static pg::Query query(R"(
    WITH removed AS (
      DELETE FROM journal_private.event_types
      WHERE kind = $1 AND type = coalesce($2, type) AND erased IS NULL)
    UPDATE journal_private.event_types
    SET is_defined = false, schema = NULL, on_create = NULL, on_update = NULL, delete_when = NULL,
        require = NULL, on_create_sql = NULL, on_update_sql = NULL, delete_when_sql = NULL,
        require_sql = NULL
    WHERE kind = $1 AND type = coalesce($2, type) AND erased IS NOT NULL)");
  query.run({kind, type}, pg::Sees::latest_for_write);
}

// It runs as the owner of every table, and a type brings code too: checks, casts, input functions.
void refuse_users_code_in_meta(const char* erased) {
  if (erased == nullptr || superuser()) return;
  fold::as_owner(GetUserId(), [&](fold::Owner& owner) {
    fold::Parser parser(owner, nullptr, fold::json_from_event.reads, erased);
    fold::refuse_users_code(parser.coerce(parser.expression(), JSONBOID), "erased of meta");
  });
}

Saved save_event(const Kind& kind, const EventDefinition& event, bool replace) {
  const auto what = [&](const char* part) {
    return psprintf("%s of \"%s\"", part, pg::clip(event.type));
  };
  static pg::Query remove_dropped(
      "DELETE FROM journal_private.event_types WHERE kind = $1 AND type = $2 AND NOT is_defined");
  remove_dropped.run({kind.name, event.type}, pg::Sees::latest_for_write);
  remove_dropped_upcast(kind.name, event.type);
  return catalog::save(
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
            {"require_sql", Expression::qualify(&kind, fold::rule, event.require, what("require"))},
            {"erased_sql",
             Expression::qualify(&kind, fold::json_from_event, event.erased, what("erased"))},
            {"search_path", pg::current_search_path()}}},
      replace);
}

void check_type_name(std::string_view name) {
  catalog::check_name("event type", name);
  if (std::ranges::count(catalog::built_in_types, name, catalog::name_of) == 0) return;
  Error(Code::bad_definition, "\"%s\" is a built-in type", pg::clip(name))
      .hint("Choose another name.")
      .raise();
}

}  // namespace

void define_event(const EventDefinition& event, bool replace) {
  check_type_name(event.type);
  catalog::with_kind(catalog::lock_kind_without_types(event.kind), [&](Kind& kind) {
    if (kind.is_entity) {
      kind.require_table();
    } else if (event.on_create || event.on_update || event.delete_when) {
      fold::refuse_reducer_on_stream(kind, event.type);
    }
    if (event.schema != nullptr) schema::vet(event.schema);
    change_reducers(kind, event.type, [&] {
      return save_event(kind, event, replace) != Saved::unchanged || replace;
    });
  });
}

void drop_event(std::string_view kind_name, std::string_view type, bool if_exists) {
  const Kind& kind = catalog::lock_kind(kind_name, Intent::define);
  const catalog::EventType* known = kind.find_type(type);
  if (known == nullptr || !known->is_defined) {
    if (if_exists) return;
    Error(Code::not_defined, "there is no %s", catalog::label("event type", type))
        .about(kind.name)
        .raise();
  }
  if (known->upcast_to == nullptr) refuse_if_upcast_target(kind, type);
  audit::record({"drop", kind.name, {}, {{"in", "event_types"}, {"type", type}}});
  undefine_types(kind.name, type);
}

void drop_all_events(std::string_view kind) {
  static pg::Query undefine_upcasts(R"(
    WITH RECURSIVE erasable (type) AS (
      SELECT type FROM journal_private.event_types WHERE kind = $1
      UNION
      SELECT from_type FROM journal_private.upcasts JOIN erasable ON to_type = type WHERE kind = $1
    ), removed AS (
      DELETE FROM journal_private.upcasts WHERE kind = $1 AND to_type NOT IN (TABLE erasable))
    UPDATE journal_private.upcasts SET is_defined = false
    WHERE kind = $1 AND to_type IN (TABLE erasable))");
  undefine_types(kind, std::nullopt);
  undefine_upcasts.run({kind}, pg::Sees::latest_for_write);
}

void define_upcast(std::string_view kind_name, std::string_view from_type, std::string_view to_type,
                   const char* data, bool replace) {
  check_type_name(from_type);
  check_type_name(to_type);
  const char* label = catalog::label("upcast of", from_type);
  Saved saved{};
  catalog::with_kind(kind_name, Intent::define, [&](Kind& kind) {
    if (!kind.has_type(to_type)) {
      Error(Code::bad_definition, "%s: there is no event type \"%s\"", label, pg::clip(to_type))
          .about(kind.name)
          .hint("Define the new type first.")
          .raise();
    }
    for (const std::string_view type : {from_type, to_type}) remove_dropped_upcast(kind.name, type);
    saved = catalog::save(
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
  if (saved != Saved::unchanged) reindex_tags(kind_name);
}

void drop_upcast(std::string_view kind_name, std::string_view from_type, bool if_exists) {
  bool is_removed = false;
  catalog::with_kind(kind_name, Intent::define, [&](Kind& kind) {
    // A type that only an upcast names goes with it.
    const catalog::EventType* known = kind.find_type(from_type);
    if (known != nullptr && !known->is_defined) refuse_if_upcast_target(kind, from_type);
    // The type's own reducers apply again.
    change_reducers(kind, from_type, [&] {
      return is_removed = catalog::remove(
                 {.table = "upcasts",
                  .label = catalog::label("upcast of", from_type),
                  .kind = kind.name,
                  .key = {{"kind", kind.name}, {"from_type", from_type}, {"is_defined", true}}},
                 if_exists);
    });
  });
  if (is_removed) reindex_tags(kind_name);
}

void define_meta(Jsonb* schema, const char* erased, std::optional<pg::Texts> per_attempt,
                 const char* stamp, std::optional<pg::Texts> inherit, bool replace) {
  if (schema != nullptr) schema::vet(schema);
  const char* erased_sql =
      Expression::qualify(nullptr, fold::json_from_event, erased, "erased of meta");
  refuse_users_code_in_meta(erased_sql);
  catalog::save({.table = "meta",
                 .label = "meta",
                 .key = {{"only_row", true}},
                 .given = {{"schema", schema},
                           {"erased", erased},
                           {"per_attempt", per_attempt},
                           {"stamp", stamp},
                           {"inherit", inherit}},
                 .derived = {{"erased_sql", erased_sql},
                             {"stamp_sql", write::qualify_stamp(stamp)},
                             {"search_path", pg::current_search_path()}}},
                replace);
}

void drop_meta(bool if_exists) {
  catalog::remove({.table = "meta", .label = "definition of meta", .key = {{"only_row", true}}},
                  if_exists);
}

}  // namespace journal::define
