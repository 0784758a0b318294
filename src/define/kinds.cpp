#include "define/kinds.h"

#include "audit/log.h"
#include "background/origin.h"
#include "catalog/definition.h"
#include "catalog/key_columns.h"
#include "common/error.h"
#include "define/adopted_columns.h"
#include "define/erased_list.h"
#include "define/events.h"
#include "define/leftover_events.h"
#include "define/soundness.h"
#include "pg/compat.h"
#include "pg/digest.h"
#include "pg/query.h"
#include "pg/role.h"
#include "sequence/sequence.h"

extern "C" {
#include <commands/extension.h>
#include <utils/varlena.h>
}

namespace journal::define {
namespace {

using catalog::StoredKind;
using pg::Regclass;

[[noreturn]] void refuse(std::string_view kind, const char* fault, const char* hint) {
  Error(Code::bad_definition, "%s", fault).about(kind).hint("%s", hint).raise();
}

const char* primary_key(const KindDefinition& kind) {
  const char* key = catalog::primary_key_of(kind.table);
  if (get_rel_relkind(kind.table) == RELKIND_FOREIGN_TABLE) {
    refuse(kind.name, psprintf("\"%s\" is a foreign table", get_rel_name(kind.table)),
           "Its rows can change without this server knowing. Track it where it is stored.");
  }
  if (key == nullptr) {
    refuse(kind.name, psprintf("\"%s\" has no primary key", get_rel_name(kind.table)),
           "Add one, or name unique, not-null columns in the key of journal.define_entity.");
  }
  return key;
}

void claim_table(const KindDefinition& kind) {
  LockRelationOid(kind.table, ShareRowExclusiveLock);
  for (const StoredKind& other : catalog::stored_kinds()) {
    if (other.events == kind.table || (other.table == kind.table && other.name != kind.name)) {
      refuse(kind.name,
             psprintf("\"%s\" belongs to the kind \"%s\"", get_rel_name(kind.table),
                      other.name.data()),
             "A table serves one kind.");
    }
  }
}

// <kind>_events. If that is too long, the kind is cut short and told from others by a digest.
char* default_table_name(std::string_view kind) {
  char* name = psprintf("%s_events", pg::c_string(kind));
  if (strlen(name) < NAMEDATALEN) return name;
  const pg_uuid_t digest = pg::Digest().add(kind).finish();
  constexpr int digest_bytes = 6;
  std::array<char, 2 * digest_bytes + 1> digits{};
  hex_encode(reinterpret_cast<const char*>(digest.data), digest_bytes, digits.data());
  const char* suffix = psprintf("_%s_events", digits.data());
  const int room = NAMEDATALEN - 1 - static_cast<int>(strlen(suffix));
  return psprintf("%.*s%s", pg_mbcliplen(name, static_cast<int>(kind.size()), room), name, suffix);
}

// A name with a dot is read as SQL reads schema.table. Any other is taken letter for letter.
RangeVar* events_table_name(const KindDefinition& kind) {
  if (kind.events_table == nullptr) return makeRangeVar(nullptr, default_table_name(kind.name), -1);
  char* given = pstrdup(kind.events_table);
  if (given[0] != '\0' && strchr(given, '.') == nullptr) return makeRangeVar(nullptr, given, -1);
  List* parts = NIL;
  if (!SplitIdentifierString(given, '.', &parts) || parts == NIL || list_length(parts) > 2 ||
      static_cast<char*>(llast(parts))[0] == '\0') {
    refuse(kind.name, psprintf("\"%s\" cannot be a table's name", kind.events_table),
           "Pass events_table as table or as schema.table.");
  }
  return makeRangeVar(list_length(parts) == 2 ? static_cast<char*>(linitial(parts)) : nullptr,
                      static_cast<char*>(llast(parts)), -1);
}

bool names_table(const KindDefinition& kind, Oid table) {
  // The table's own name may have a dot in it.
  if (strcmp(kind.events_table, get_rel_name(table)) == 0) return true;
  const RangeVar* name = events_table_name(kind);
  return strcmp(name->relname, get_rel_name(table)) == 0 &&
         (name->schemaname == nullptr ||
          get_namespace_oid(name->schemaname, true) == get_rel_namespace(table));
}

// Makes the schema if it is missing. Returns whether every definer may put events there.
bool provide_schema(const char* name) {
  if (OidIsValid(get_namespace_oid(name, true))) return strcmp(name, "journal_events") == 0;
  static pg::Query owner(
      "SELECT datdba::regrole::text FROM pg_database WHERE datname = current_database()");
  const char* schema = quote_identifier(name);
  pg::execute_as_extension(
      psprintf("CREATE SCHEMA %1$s AUTHORIZATION %2$s; GRANT USAGE ON SCHEMA %1$s TO PUBLIC",
               schema, owner.run()[0].get<const char*>(0)),
      {}, pg::Sees::new_statement);
  return true;
}

// As the caller, so that the schema's privileges and the caller's default privileges apply.
Oid create_events_table(const KindDefinition& kind, bool& is_leftover) {
  RangeVar* wanted = events_table_name(kind);
  bool is_shared = false;
  if (kind.events_schema != nullptr) {
    if (wanted->schemaname != nullptr && strcmp(wanted->schemaname, kind.events_schema) != 0) {
      refuse(kind.name, "events_table and events_schema name different schemas", "Pass only one.");
    }
    is_shared = provide_schema(wanted->schemaname = pstrdup(kind.events_schema));
  }
  const char* name = wanted->relname;
  const Oid schema = OidIsValid(kind.table) && wanted->schemaname == nullptr
                         ? get_rel_namespace(kind.table)
                         : RangeVarGetCreationNamespace(wanted);
  if (isAnyTempNamespace(schema)) {
    refuse(kind.name, "a kind cannot be temporary",
           "Rows and events must survive a crash together.");
  }
  const char* table = quote_qualified_identifier(get_namespace_name(schema), name);
  if (const Oid existing = get_relname_relid(name, schema); OidIsValid(existing)) {
    is_leftover = is_leftover_of(existing, kind.name);
    if (is_leftover) return existing;
    refuse(kind.name, psprintf("%s exists and is not this kind's events table", table),
           "Pass another name as events_table.");
  }

  static pg::Query columns("SELECT journal_private.columns_of('journal_private.events')");
  const char* sql = psprintf(
      "CREATE TABLE %1$s (%2$s, PRIMARY KEY (raw_seq), CHECK (kind = %3$s));"
      "CREATE UNIQUE INDEX ON %1$s (entity_id text_pattern_ops, version);"
      "ALTER TABLE %1$s OWNER TO %4$s",
      table, columns.run()[0].get<const char*>(0), quote_literal_cstr(pg::c_string(kind.name)),
      quote_identifier(GetUserNameFromId(GetUserId(), false)));
  if (is_shared && !pg::may_create_in(schema)) {
    pg::execute_as_extension(sql, {}, pg::Sees::new_statement);
  } else {
    pg::with_local_settings([&] {
      pg::set_search_path(pg::safe_search_path);
      pg::execute(sql);
    });
  }
  return get_relname_relid(name, schema);
}

bool same_text(const char* left, const char* right) {
  return left == right || (left != nullptr && right != nullptr && strcmp(left, right) == 0);
}

void settle_tracking(KindDefinition& kind, const std::optional<StoredKind>& stored) {
  kind.manages_all = kind.records_direct_writes;
  if (kind.keeps_tracked_settings && stored && stored->manages_all && OidIsValid(kind.table)) {
    kind.manages_all = true;
    if (same_text(kind.version, "version")) kind.version = stored->version;
    if (!kind.ignored) kind.ignored = stored->ignored;
  }
  // An erased form outlives its definition, because the events that it erases do.
  if (kind.erased == nullptr && stored) kind.erased = stored->erased;
  if (kind.ignored && kind.ignored->empty()) kind.ignored.reset();
  if (kind.ignored && !kind.manages_all) {
    refuse(kind.name, "ignore is for a table whose plain writes are recorded",
           "Pass direct_writes => 'record'. Otherwise only the reducers' columns are managed.");
  }
}

void check_ignored(const catalog::Kind& kind, pg::Texts ignored) {
  for (const std::string_view name : ignored) {
    const int column = kind.table.column_named(pg::c_string(name));
    if (column >= 0 && !kind.is_bookkeeping(column)) continue;
    refuse(kind.name, psprintf("column \"%s\" cannot be ignored", pg::c_string(name)),
           "Name columns that the table has, other than its key and its version.");
  }
}

// Raises if it differs and may not be replaced.
bool is_unchanged(const StoredKind& stored, const KindDefinition& kind, bool replace) {
  if (kind.events_table != nullptr && !names_table(kind, stored.events)) {
    refuse(kind.name, psprintf("the kind's events are in %s", pg::qualified_name(stored.events)),
           "Leave out events_table, or rename that table with ALTER TABLE.");
  }
  const bool is_entity = OidIsValid(kind.table);
  const bool lost_its_table = is_entity && stored.is_entity && !OidIsValid(stored.table);
  if (!stored.is_defined || lost_its_table) return false;
  const bool same =
      stored.is_entity == is_entity && stored.table == kind.table &&
      stored.any_type == kind.any_type &&
      (!is_entity ||
       (same_text(stored.key, kind.key) && same_text(stored.version, kind.version))) &&
      stored.records_direct_writes == kind.records_direct_writes &&
      same_text(stored.erased, kind.erased) &&
      std::ranges::equal(stored.ignored.value_or(pg::Texts{}), kind.ignored.value_or(pg::Texts{}));
  if (!same && !replace) {
    refuse(kind.name, "the kind is already defined differently",
           "Pass replace => true to change it.");
  }
  return same;
}

// A column of another table may have the name of an old one, and a type that its values do not fit.
void log_unknown_types(const catalog::Kind& kind) {
  for (int i = 0; i < kind.table.columns->natts; ++i) {
    if (TupleDescAttr(kind.table.columns, i)->attisdropped || kind.is_bookkeeping(i)) continue;
    catalog::log_column_change(kind.name, {.type = catalog::ColumnChange::Type::retype,
                                           .column = kind.table.column_name(i),
                                           .through_seq = sequence::last_drawn_seq()});
  }
}

void release_table(Oid table) {
  static pg::Query query("SELECT journal_private.remove_guards($1)");
  if (OidIsValid(table)) query.run({Regclass{table}});
}

}  // namespace

void define_kind(KindDefinition kind, bool replace) {
  catalog::check_name("kind", kind.name);
  if (creating_extension) {
    refuse(kind.name,
           "a kind cannot be defined in an extension's script: pg_dump would leave out its events",
           "Ship a function that defines the kind, and call it after CREATE EXTENSION.");
  }
  PreventCommandIfReadOnly("a journal definition");
  const bool is_entity = OidIsValid(kind.table);
  if (is_entity) pg::require_ownership(kind.table);
  // The kind comes first, as it does in every other definition, so that two cannot deadlock.
  catalog::lock_stored_kind(kind.name, catalog::Intent::define);
  catalog::lock_definitions("kinds");
  const std::optional<StoredKind> stored =
      catalog::lock_stored_kind(kind.name, catalog::Intent::define);
  if (is_entity) claim_table(kind);
  if (is_entity) {
    kind.key = kind.key ? catalog::normalized_key(kind.table, kind.key) : primary_key(kind);
  }
  settle_tracking(kind, stored);
  if (stored && is_unchanged(*stored, kind, replace)) {
    // A restore that has stopped halfway may have left it without its guards.
    return as_own_ddl([&] { protect_tables(kind.name); });
  }

  if (catalog::stored_kinds().empty()) background::record_as_original();
  bool is_leftover = false;
  as_own_ddl([&] {
    const Oid events = stored ? stored->events : create_events_table(kind, is_leftover);
    // The guards of a table that records plain writes differ from those of one that refuses them.
    if (stored && (stored->table != kind.table ||
                   stored->records_direct_writes != kind.records_direct_writes)) {
      release_table(stored->table);
    }
    static pg::Query inherit("SELECT journal_private.adopt_events_table($1, $2)");
    inherit.run({Regclass{events}, is_entity});
    catalog::save(
        {.table = "kinds",
         .label = "the kind",
         .kind = kind.name,
         .key = {{"kind", kind.name}},
         .given = {{"is_entity", is_entity},
                   {"is_defined", true},
                   {"any_type", kind.any_type},
                   {"relation", Regclass{kind.table}},
                   {"events_table", Regclass{events}},
                   {"key_column", kind.key},
                   {"version_column", kind.version},
                   {"records_direct_writes", kind.records_direct_writes},
                   {"manages_all", kind.manages_all},
                   {"ignored", kind.ignored},
                   {"erased", kind.erased}},
         .derived = {{"adopted", stored && !kind.manages_all ? stored->adopted : std::nullopt}}},
        true);
    // Refuses a table of the wrong shape before a trigger is put on it.
    check_ignored(catalog::lock_kind(kind.name, catalog::Intent::define),
                  kind.ignored.value_or(pg::Texts{}));
    protect_tables(kind.name);
  });
  if (stored && stored->table != kind.table && kind.manages_all)
    log_unknown_types(catalog::lock_kind(kind.name, catalog::Intent::define));
  if (is_leftover) admit_leftover(kind.name);
  if (!same_text(kind.erased, stored ? stored->erased : nullptr))
    save_erased_list(kind.name, kind.erased);
  settle(kind.name);
  adopt_after_definition(kind, stored);
}

void drop_kind(std::string_view name, bool is_entity, bool if_exists) {
  const std::optional<StoredKind> stored = catalog::lock_stored_kind(name, catalog::Intent::define);
  if (!stored || !stored->is_defined) {
    if (if_exists) return;
    catalog::refuse_unknown_kind(name);
  }
  if (stored->is_entity != is_entity) {
    refuse(name, stored->is_entity ? "the kind is an entity" : "the kind is a stream",
           "Use journal.drop_entity for an entity and journal.drop_stream for a stream.");
  }
  static pg::Query query(R"(
    UPDATE journal_private.kinds
    SET is_defined = false, relation = NULL, starting_values = '{}', adopted = NULL WHERE kind = $1)");
  query.run({name}, pg::Sees::latest_for_write);
  audit::record({"drop", name, {}, {{"in", "kinds"}}});
  drop_all_events(name);
  as_own_ddl([&] { release_table(stored->table); });
}

}  // namespace journal::define
