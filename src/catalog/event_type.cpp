#include "catalog/event_type.h"

#include "catalog/definition_rows.h"
#include "common/error.h"

namespace journal::catalog {
namespace {

EventType type_named(const char* name) {
  return {.name = name, .name_datum = CStringGetTextDatum(name)};
}

EventType declared_type(const pg::Row& row) {
  const auto text = [&](int column) { return row.maybe<const char*>(column); };
  EventType type = type_named(text(0));
  type.schema = row.maybe<Jsonb*>(1);
  type.on_create = text(2);
  type.on_update = text(3);
  type.delete_when = text(4);
  type.require = text(5);
  type.require_as_written = text(6);
  type.erased = text(7);
  type.search_path = text(8);
  type.is_defined = row.get<bool>(9);
  return type;
}

EventType* find(const pg::Vector<EventType>& types, std::string_view name) {
  return std::ranges::lower_bound(types, name, {}, &EventType::name);
}

void refuse_upcast_cycles(std::string_view kind, std::span<const EventType> types) {
  for (const EventType& start : types) {
    size_t steps = 0;
    for (const EventType* type = &start; type != nullptr; type = type->erased_as) {
      if (++steps > types.size()) {
        Error(Code::bad_definition, "the upcasts of \"%s\" go in a circle", start.name.data())
            .about(kind)
            .raise();
      }
    }
  }
}

}  // namespace

std::span<EventType> load_event_types(std::string_view kind, bool kind_is_defined,
                                      bool with_built_in) {
  // Both tables are read under one snapshot, because a reader's lock does not keep definitions from
  // changing between the two scans.
  Snapshot snapshot = RegisterSnapshot(GetCatalogSnapshot(InvalidOid));
  const auto declared =
      definition_rows({"event_types",
                       {"type", "schema", "on_create_sql", "on_update_sql", "delete_when_sql",
                        "require_sql", "require", "erased_sql", "search_path", "is_defined"},
                       kind,
                       snapshot});
  const auto upcasts =
      definition_rows({"upcasts",
                       {"from_type", "to_type", "data_sql", "search_path", "is_defined"},
                       kind,
                       snapshot});
  UnregisterSnapshot(snapshot);

  pg::Vector<EventType> types;
  for (const pg::Row& row : declared) types.push_back(declared_type(row));
  for (const pg::Row& upcast : upcasts) {
    for (const char* name : {upcast.get<const char*>(0), upcast.get<const char*>(1)}) {
      types.push_back(type_named(name));
    }
  }
  // A type that an older release let a user define under such a name stays the user's.
  for (const BuiltIn built_in :
       std::span(built_in_types).first(with_built_in ? built_in_types.size() : 0)) {
    if (std::ranges::count(types, name_of(built_in), &EventType::name) > 0) continue;
    types.push_back(type_named(name_of(built_in).data())).built_in = built_in;
  }
  // Of the entries with one name, the stored type comes first and stays.
  std::ranges::sort(types, {}, [](const EventType& type) {
    return std::pair(type.name, type.search_path == nullptr);
  });
  types.erase_from(pg::unique(types, &EventType::name));
  for (const pg::Row& upcast : upcasts) {
    EventType* from = find(types, upcast.get<std::string_view>(0));
    from->erased_as = find(types, upcast.get<std::string_view>(1));
    if (upcast.get<bool>(4) || !kind_is_defined) from->upcast_to = from->erased_as;
    from->upcast_data = upcast.get<const char*>(2);
    from->upcast_search_path = upcast.get<const char*>(3);
  }
  refuse_upcast_cycles(kind, types);
  return std::span(types);
}

std::optional<EventType> load_type_in_effect(std::string_view kind, std::string_view type) {
  static pg::Query query(R"(
    SELECT type, schema, on_create_sql, on_update_sql, delete_when_sql, require_sql, require,
           erased_sql, search_path, is_defined
    FROM journal_private.event_types
    WHERE kind = $1 AND type = $2 AND is_defined AND NOT EXISTS (
      SELECT FROM journal_private.upcasts WHERE kind = $1 AND from_type = $2 AND is_defined))");
  const pg::Rows rows = query.run({kind, type}, pg::Sees::latest);
  return rows.empty() ? std::nullopt : std::optional(declared_type(rows[0]));
}

}  // namespace journal::catalog
