#include "catalog/kind.h"

#include "catalog/cache.h"
#include "catalog/definition_rows.h"
#include "catalog/tables.h"
#include "common/error.h"
#include "pg/role.h"

namespace journal::catalog {
namespace {

struct Entry {
  Kind* kind;
  // False once one of its tables has changed.
  bool is_valid;
};

// In name order, and all of one generation.
pg::Vector<Entry> entries;
uint64 entries_generation = 0;

void on_relation_change(Datum /*unused*/, Oid relation) {
  for (Entry& entry : entries) {
    if (entry.kind->events.oid == relation || entry.kind->table.oid == relation) {
      entry.is_valid = false;
    }
  }
}

Entry* lower_bound_of(std::string_view name) {
  return std::ranges::lower_bound(entries, name, {},
                                  [](const Entry& entry) { return entry.kind->name; });
}

Kind* cached(std::string_view name) {
  if (generation() != entries_generation) return nullptr;
  const Entry* entry = lower_bound_of(name);
  return entry != entries.end() && entry->is_valid && entry->kind->name == name ? entry->kind
                                                                                : nullptr;
}

// A kind that was loaded in a generation that has since ended is not kept.
void remember(Entry fresh, uint64 loaded_in) {
  if (loaded_in < entries_generation) return pg::retire(fresh.kind->memory, loaded_in);
  if (loaded_in > entries_generation) {
    for (; !entries.empty(); entries.pop_back()) {
      pg::retire(entries.back().kind->memory, entries_generation);
    }
    entries_generation = loaded_in;
  }
  Entry* place = lower_bound_of(fresh.kind->name);
  if (place != entries.end() && place->kind->name == fresh.kind->name) {
    pg::retire(place->kind->memory, loaded_in);
    *place = fresh;
  } else {
    const ptrdiff_t position = place - entries.begin();
    pg::in_context(TopMemoryContext, [&] { entries.push_back(fresh); });
    std::rotate(entries.begin() + position, entries.end() - 1, entries.end());
  }
  MemoryContextSetParent(fresh.kind->memory, CacheMemoryContext);
}

Kind* load_without_types(std::string_view name, Intent intent) {
  const std::optional<StoredKind> stored = lock_stored_kind(name, intent);
  if (!stored) return nullptr;
  auto* kind = pg::make<Kind>();
  kind->memory = CurrentMemoryContext;
  kind->name = pg::c_string(name);
  kind->name_datum = pg::text_datum(name);
  kind->is_entity = stored->is_entity;
  kind->any_type = stored->any_type;
  kind->is_defined = stored->is_defined;
  kind->key = kind->is_entity ? Key::of_lost_table(kind->name) : Key(kind->name);
  describe_events_table(*kind, stored->events);
  if (OidIsValid(stored->table)) {
    kind->records_direct_writes = stored->records_direct_writes;
    describe_entity_table(*kind, *stored);
  }
  kind->owner = pg::owner_of(kind->governing().oid);
  return kind;
}

Kind* load(std::string_view name, Intent intent) {
  Kind* kind = load_without_types(name, intent);
  if (kind == nullptr) return nullptr;
  kind->types = load_event_types(name, kind->is_defined, kind->is_entity);
  if (kind->is_entity) kind->column_changes = load_column_changes(name);
  kind->has_upcasts =
      !kind->column_changes.empty() || std::ranges::any_of(kind->types, &EventType::upcast_to);
  return kind;
}

// The kind whose events table or entity table this is, by its row in the catalog.
std::optional<std::string_view> name_of_kind_with(Oid table) {
  using Name = std::pair<Oid, std::string_view>;
  static Cached<pg::Vector<Name>> cached_names;
  const pg::Vector<Name>& names = cached_names.get([] {
    pg::Vector<Name> all;
    for (const StoredKind& stored : stored_kinds()) {
      const char* name = pg::c_string(stored.name);
      all.push_back({stored.events, name});
      if (OidIsValid(stored.table)) all.push_back({stored.table, name});
    }
    std::ranges::sort(all);
    return all;
  });
  const Name* found = std::ranges::lower_bound(names, table, {}, &Name::first);
  if (found == names.end() || found->first != table) return std::nullopt;
  return found->second;
}

Kind& defined(Kind* kind, std::string_view name) {
  if (kind == nullptr || !kind->is_defined) refuse_unknown_kind(name);
  return *kind;
}

struct Schemas {
  std::span<const schema::Schema*> compiled;
  static Schemas load(const Kind& kind) {
    return {pg::make_array<const schema::Schema*>(kind.types.size())};
  }
};

}  // namespace

// A migration may lock the two tables in either order, in separate statements. A writer that held
// one of them while it waited for the other would then deadlock with it. So only the first lock is
// waited for. If the second is not free, the first is given back, and the two change places.
void lock_tables(Oid events, Oid table, LOCKMODE mode) {
  if (!OidIsValid(table)) return LockRelationOid(events, mode);
  for (Oid first = table, second = events;; std::swap(first, second)) {
    LockRelationOid(first, mode);
    if (ConditionalLockRelationOid(second, mode)) return;
    UnlockRelationOid(first, mode);
  }
}

void lock_tables(Oid events, Oid table, Intent intent) {
  if (intent == Intent::define) pg::require_ownership(OidIsValid(table) ? table : events);
  lock_tables(events, table, static_cast<LOCKMODE>(intent));
}

void watch_kinds() { CacheRegisterRelcacheCallback(on_relation_change, 0); }

std::span<const StoredKind> stored_kinds() {
  static Cached<std::span<StoredKind>> kinds;
  return kinds.get([] {
    const auto rows =
        definition_rows({"kinds",
                         {"kind", "events_table", "relation", "is_entity", "any_type", "is_defined",
                          "key_column", "version_column", "starting_values",
                          "records_direct_writes", "manages_all", "ignored", "adopted", "erased"}});
    const auto all = pg::make_array<StoredKind>(rows.size());
    std::ranges::transform(rows, all.begin(), [](const pg::Row& row) {
      return StoredKind{.name = row.get<const char*>(0),
                        .events = row.get<pg::Regclass>(1).oid,
                        .table = row.maybe<pg::Regclass>(2).value_or(pg::Regclass{}).oid,
                        .is_entity = row.get<bool>(3),
                        .any_type = row.get<bool>(4),
                        .is_defined = row.get<bool>(5),
                        .key = row.maybe<const char*>(6),
                        .version = row.maybe<const char*>(7),
                        .starting_values = row.get<Jsonb*>(8),
                        .records_direct_writes = row.get<bool>(9),
                        .manages_all = row.get<bool>(10),
                        .ignored = row.maybe<pg::Texts>(11),
                        .adopted = row.maybe<pg::Texts>(12),
                        .erased = row.maybe<const char*>(13)};
    });
    return all;
  });
}

// The definition says which tables to lock, but only their locks keep it from changing. During the
// wait the kind may be dropped, or given another table. So the definition is read again after each
// lock, until it names the tables that are held.
std::optional<StoredKind> lock_stored_kind(std::string_view name, Intent intent) {
  std::pair<Oid, Oid> locked{InvalidOid, InvalidOid};
  for (;;) {
    AcceptInvalidationMessages();
    const std::span<const StoredKind> all = stored_kinds();
    const auto stored = std::ranges::lower_bound(all, name, {}, &StoredKind::name);
    if (stored == all.end() || stored->name != name) return std::nullopt;
    if (std::pair(stored->events, stored->table) == locked) return *stored;
    locked = {stored->events, stored->table};
    lock_tables(stored->events, stored->table, intent);
  }
}

Kind* find_kind(std::string_view name, Intent intent) {
  if (Kind* kind = cached(name)) {
    lock_tables(kind->events.oid, kind->table.oid, intent);
    // Taking a lock brings the invalidations of whoever held it before.
    if (cached(name) == kind) return kind;
  }

  const uint64 changes_before = relation_changes();
  const uint64 generation_before = generation();
  MemoryContext memory = pg::make_context("journal kind");
  Kind* kind = pg::in_context(memory, [&] { return load(name, intent); });
  if (kind == nullptr) {
    MemoryContextDelete(memory);
    return nullptr;
  }
  // The kind was read under its locks, so it serves this call. But it was in no entry then, so an
  // invalidation of its tables during the read found nothing to mark. If any relation changed
  // meanwhile, the next call therefore reads the kind again.
  remember({kind, relation_changes() == changes_before}, generation_before);
  return kind;
}

Kind* find_kind(Oid table, Intent intent) {
  // The table may pass to another kind while this waits for the locks of the first.
  for (auto name = name_of_kind_with(table); name;) {
    Kind* kind = find_kind(*name, intent);
    if (kind != nullptr && (kind->events.oid == table || kind->table.oid == table)) return kind;
    const auto tried = std::exchange(name, name_of_kind_with(table));
    if (name == tried) break;
  }
  return nullptr;
}

Kind& lock_kind(std::string_view name, Intent intent) {
  return defined(find_kind(name, intent), name);
}

Kind& lock_kind_without_types(std::string_view name) {
  return defined(load_without_types(name, Intent::define), name);
}

void refuse_unknown_kind(std::string_view name) {
  Error(Code::not_defined, "there is no such kind")
      .about(name)
      .hint("Define it with journal.define_entity or journal.define_stream.")
      .raise();
}

void Kind::require_table() const {
  if (has_table()) return;
  if (!is_entity) {
    Error(Code::bad_definition, "a stream has no row")
        .about(name)
        .hint("Read a stream with journal.load.")
        .raise();
  }
  Error(Code::bad_definition, "the entity's table was dropped")
      .about(name)
      .hint("Create the table again and pass it to journal.define_entity.")
      .raise();
}

const EventType* Kind::find_type(std::string_view type) const {
  const auto found = std::ranges::lower_bound(types, type, {}, &EventType::name);
  return found != types.end() && found->name == type ? &*found : nullptr;
}

bool Kind::passes_filter(std::string_view stored, std::span<const std::string_view> filter) const {
  if (std::ranges::binary_search(filter, stored)) return true;
  const EventType* type = has_upcasts ? find_type(stored) : nullptr;
  return type != nullptr && type->upcast_to != nullptr &&
         passes_filter(type->upcast_to->name, filter);
}

const schema::Schema* Kind::schema_of(const EventType& type) {
  if (type.schema == nullptr) return nullptr;
  const schema::Schema*& compiled = part<Schemas>().compiled[&type - types.data()];
  if (compiled == nullptr) {
    compiled =
        pg::build_under(memory, "journal schema", [&] { return schema::compile(type.schema); });
  }
  return compiled;
}

size_t Kind::next_part_slot() {
  static size_t used = 0;
  if (used == std::tuple_size_v<decltype(parts)>) elog(FATAL, "a kind has too many parts");
  return used++;
}

}  // namespace journal::catalog
