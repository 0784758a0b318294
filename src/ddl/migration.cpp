#include "ddl/migration.h"

#include "catalog/cache.h"
#include "catalog/tables.h"
#include "ddl/archived_tables.h"
#include "ddl/columns.h"
#include "ddl/contents.h"
#include "ddl/former_tables.h"
#include "ddl/grants.h"
#include "ddl/handlers.h"
#include "ddl/key_changes.h"
#include "ddl/locks.h"
#include "ddl/reach.h"
#include "ddl/restore.h"
#include "ddl/restore_turns.h"
#include "ddl/statement.h"
#include "ddl/tracked_tables.h"
#include "define/soundness.h"
#include "life/migration.h"
#include "life/records.h"
#include "pg/compat.h"
#include "pg/partition.h"
#include "pg/query.h"
#include "pg/transaction.h"
#include "store/events.h"

extern "C" {
#include <catalog/index.h>
}

namespace journal::ddl {
namespace {

using catalog::StoredKind;

// Other sessions' commands invalidate a table too, but ours locks whatever it changes.
bool has_changed_tables(const WatchedKind& kind) {
  return kind.is_invalidated && (pg::holds_lock(kind.events, ShareUpdateExclusiveLock) ||
                                 pg::holds_lock(kind.table, ShareUpdateExclusiveLock));
}

void follow_renamed_column(Node* statement) {
  const RenameStmt* rename = as_rename(statement, OBJECT_COLUMN);
  if (rename == nullptr) return;
  static pg::Query query(R"(
    UPDATE journal_private.kinds SET version_column = $3 WHERE relation = $1 AND version_column = $2)");
  query.run({pg::Regclass{RangeVarGetRelid(rename->relation, NoLock, true)}, rename->subname,
             rename->newname},
            pg::Sees::latest_for_write);
  life::follow_renamed_column(RangeVarGetRelid(rename->relation, NoLock, true), rename->subname,
                              rename->newname);
}

void follow_renamed_schema(Node* statement) {
  const RenameStmt* rename = as_rename(statement, OBJECT_SCHEMA);
  if (rename == nullptr) return;
  // A stored path ends in pg_temp, so a comma follows every other schema.
  const auto listed = [](const char* name) { return psprintf(", %s, ", quote_identifier(name)); };
  for (const char* table :
       {"kinds", "event_types", "upcasts", "meta", "projections", "effects", "tags"}) {
    pg::execute_as_extension(
        psprintf("UPDATE journal_private.%s "
                 "SET search_path = substr(replace(', ' || search_path, $1, $2), 3) "
                 "WHERE strpos(', ' || search_path, $1) > 0",
                 table),
        {listed(rename->subname), listed(rename->newname)}, pg::Sees::latest_for_write);
  }
}

// A command on a partition or an index does not invalidate the table above it.
pg::Vector<Oid> roots_of_changed_parts(Node* statement) {
  pg::Vector<Oid> roots;
  if (!IsA(statement, CreateStmt) && !IsA(statement, AlterTableStmt)) return roots;
  static pg::Query query(R"(
    SELECT coalesce(indrelid, objid)::regclass
    FROM pg_event_trigger_ddl_commands() LEFT JOIN pg_index ON indexrelid = objid
    WHERE classid = 'pg_class'::regclass)");
  for (const pg::Row& row : query.run()) roots.push_back(pg::root_of(row.get<pg::Regclass>(0).oid));
  return roots;
}

// A change of type that rewrites no row changes no value.
Oid retyped_table(const RunningCommand& command) {
  if (!command.rewrites) return InvalidOid;
  return RangeVarGetRelid(castNode(AlterTableStmt, command.statement)->relation, NoLock, true);
}

// DROP INDEX CONCURRENTLY commits the index as invalid, so a refusal at its end would be too late.
void refuse_spoiling_index(const RunningCommand& command) {
  const DropStmt* drop = as_drop(command.statement, OBJECT_INDEX);
  if (drop == nullptr || !drop->concurrent) return;
  const Oid index = own_relation(makeRangeVarFromNameList(castNode(List, linitial(drop->objects))));
  const Oid table = OidIsValid(index) ? IndexGetRelation(index, true) : InvalidOid;
  if (!OidIsValid(table)) return;
  catalog::Kind* kind = catalog::find_kind(table, catalog::Intent::read);
  if (kind == nullptr || command.is_restoring(kind->events.oid)) return;
  if (table == kind->events.oid) return store::Events(*kind).refuse_if_needed(index);
  Relation entity = relation_open(table, NoLock);
  if (index == kind->key.index() && !OidIsValid(kind->key.find_index(entity, index))) {
    catalog::refuse_losing_index(kind->name, entity, index);
  }
  relation_close(entity, NoLock);
}

// A kind that a REVOKE or a restore has broken must not block every later migration.
bool is_broken(const StoredKind& kind) {
  return pg::attempt_raising_transient([&] { define::recheck(kind); }) != nullptr;
}

void survey_reached_kinds(RunningCommand& command, CommandTag tag) {
  if (command.kinds.empty()) return;
  find_reached_kinds(command, tag);
  for (const StoredKind& stored : catalog::stored_kinds()) {
    WatchedKind* kind = command.find(stored.events);
    if (kind == nullptr || kind->is_being_restored) continue;
    // PostgreSQL would lock the partitions that use the type before their entity table.
    if (kind->needs_replay) hold_writers(stored);
    kind->was_broken = kind->is_reached && is_broken(stored);
  }
}

// A restore grants on one table after the other, so nothing is revoked under a dump's settings.
void protect_events(const RunningCommand& command, Oid events) {
  static pg::Query query("SELECT journal_private.protect_events($1, $2)");
  define::as_own_ddl([&] {
    query.run({pg::Regclass{events}, !command.has_dump_settings}, pg::Sees::latest_for_write);
  });
}

void keep_no_statistics(Oid events) {
  static pg::Query query("SELECT journal_private.keep_no_statistics($1, '{data,meta}')");
  define::as_own_ddl([&] { query.run({pg::Regclass{events}}, pg::Sees::latest_for_write); });
}

void check_kinds(const RunningCommand& command, CommandTag tag) {
  // No cached kind depends on a type or a cast, so all sessions are told to compile again.
  if (std::ranges::any_of(command.kinds, &WatchedKind::is_reached)) {
    catalog::announce_change();
    CommandCounterIncrement();
  }
  const pg::Vector<Oid> roots = roots_of_changed_parts(command.statement);
  const Oid retyped = retyped_table(command);
  for (const StoredKind& stored : catalog::stored_kinds()) {
    WatchedKind* kind = command.find(stored.events);
    if (kind == nullptr) continue;
    const bool tables_changed = has_changed_tables(*kind) ||
                                std::ranges::count(roots, stored.table) > 0 ||
                                std::ranges::count(roots, stored.events) > 0;
    if (tables_changed && !kind->is_being_restored) {
      define::as_own_ddl([&] { define::protect_tables(stored.name); });
    } else if (kind->is_invalidated && kind->is_being_restored &&
               !may_protect(command.statement, *kind)) {
      keep_no_statistics(stored.events);
    } else if (kind->is_invalidated) {
      // GRANT takes no lock, and CREATE INDEX CONCURRENTLY has given its lock back.
      if (IsA(command.statement, GrantStmt)) wait_for_other_grants(stored);
      protect_events(command, stored.events);
    }
    if (kind->is_being_restored) continue;
    if (kind->is_invalidated) refuse_blind_constraints(command.statement, stored);
    if (kind->was_broken && (!tables_changed || may_touch_expressions(tag))) continue;
    if ((tables_changed || kind->is_reached) && awaits_key(*kind, stored)) continue;
    if (tables_changed || kind->is_reached) define::recheck(stored);
    refuse_changed_ids(command, stored);
    if (tables_changed) life::start_recording_all(stored.name);
    if (stored.manages_all) {
      record_migrated_rows(command, *kind, stored);
    } else if (kind->needs_replay || (OidIsValid(retyped) && retyped == stored.table)) {
      refuse_changed_replay(stored);
    }
  }
}

}  // namespace

void before_ddl(const EventTriggerData& trigger) {
  if (define::in_own_ddl || IsBinaryUpgrade) return;
  wait_for_turn(trigger.parsetree);
  RunningCommand& command = begin_command(trigger.parsetree);
  const bool is_all_restored = find_restored_kinds(command, trigger.tag);
  lock_restored_kinds(command);
  if (!is_all_restored) {
    lock_kinds_for(command.statement);
    refuse_spoiling_index(command);
    refuse_blind_concurrent_index(command);
    refuse_moving_rows(command);
    if (alters_or_drops(trigger.tag)) note_handlers(command);
    note_former_tables(command);
    note_columns(command);
    count_partitions(command);
    survey_reached_kinds(command, trigger.tag);
    if (retypes_column(command.statement)) {
      const AlterTableStmt* alter = castNode(AlterTableStmt, command.statement);
      life::follow_retyped_columns(own_relation(alter->relation), *alter);
    }
  }
  define::as_own_ddl([&] { make_way_for_policy(command); });
  begin_as_restorer(command);
}

void before_rewrite(const EventTriggerData& trigger) {
  RunningCommand* command = running_command(trigger.parsetree);
  if (command == nullptr) return;
  command->has_rewritten = true;
  command->rewrites = retypes_column(command->statement);
}

void after_drop(const EventTriggerData& trigger) {
  const RunningCommand* command = running_command(trigger.parsetree);
  if (command == nullptr) return;
  pg::Vector<std::string_view> checked;
  for (const StoredKind& kind : catalog::stored_kinds()) {
    if (!command->is_restoring(kind.events)) checked.push_back(kind.name);
  }
  static pg::Query query("SELECT journal_private.note_dropped_objects($1)");
  query.run({pg::Texts(checked)});
  life::follow_dropped_columns();
  CommandCounterIncrement();
  if (command->kinds.empty()) return;
  untrack_dropped_tables(*command);
  follow_dropped_columns(*command);
}

void after_ddl(const EventTriggerData& trigger) {
  RunningCommand* command = running_command(trigger.parsetree);
  if (command == nullptr) return;
  Node* statement = command->statement;
  CommandCounterIncrement();
  define::as_own_ddl([&] { end_as_restorer(*command); });
  if (creates_events_table(statement)) {
    protect_events(*command, own_relation(castNode(CreateStmt, statement)->relation));
  }
  if (const Oid events = events_with_new_statistics_target(*command); OidIsValid(events)) {
    keep_no_statistics(events);
  }
  follow_handlers(*command);
  follow_former_tables(*command);
  follow_renamed_schema(statement);
  follow_renamed_key(statement);
  follow_renamed_column(statement);
  follow_changed_columns(*command);
  CommandCounterIncrement();
  if (!command->kinds.empty()) check_kinds(*command, trigger.tag);
  MemoryContextDelete(command->memory);
}

}  // namespace journal::ddl
