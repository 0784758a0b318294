#include "catalog/tables.h"

#include "catalog/cache.h"
#include "common/error.h"

extern "C" {
#include <catalog/pg_am.h>
#include <catalog/pg_inherits.h>
#include <catalog/pg_opfamily.h>
#include <catalog/pg_trigger.h>
#include <parser/parse_relation.h>
#include <rewrite/rewriteHandler.h>
}

namespace journal::catalog {
namespace {

template <class Predicate>
bool has_trigger(Relation table, Predicate&& predicate) {
  // A copy, because an invalidation may rebuild the original.
  const TriggerDesc* triggers = CopyTriggerDesc(table->trigdesc);
  if (triggers == nullptr) return false;
  return std::ranges::any_of(
      std::span(triggers->triggers, triggers->numtriggers),
      [&](const Trigger& trigger) { return !is_guard(trigger) && predicate(trigger); });
}

bool is_before_row(const Trigger& trigger) {
  return TRIGGER_FOR_ROW(trigger.tgtype) && TRIGGER_FOR_BEFORE(trigger.tgtype);
}

bool is_more_than_after_row(const Trigger& trigger) {
  return !TRIGGER_FOR_ROW(trigger.tgtype) || !TRIGGER_FOR_AFTER(trigger.tgtype) ||
         trigger.tgnattr > 0 || trigger.tgoldtable != nullptr || trigger.tgnewtable != nullptr;
}

bool has_virtual_columns(TupleDesc columns) {
  for (int i = 0; i < columns->natts; ++i) {
    const char generated = TupleDescAttr(columns, i)->attgenerated;
    if (generated != '\0' && generated != ATTRIBUTE_GENERATED_STORED) return true;
  }
  return false;
}

int count_generated(TupleDesc columns) {
  int count = 0;
  for (int i = 0; i < columns->natts; ++i) {
    if (TupleDescAttr(columns, i)->attgenerated != '\0') ++count;
  }
  return count;
}

Table facts_of(Relation table) {
  TupleDesc columns = CreateTupleDescCopyConstr(RelationGetDescr(table));
  const bool has_virtual = has_virtual_columns(columns);
  return {.oid = RelationGetRelid(table),
          .columns = columns,
          .row_security = table->rd_rel->relrowsecurity,
          .is_partitioned = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE,
          .has_rules = table->rd_rules != nullptr,
          .has_virtual_columns = has_virtual,
          .needs_executor = table->rd_rules != nullptr || has_virtual ||
                            has_trigger(table, is_more_than_after_row)};
}

Table describe(const Kind& kind, Relation table) {
  if (table->rd_rel->relpersistence != RELPERSISTENCE_PERMANENT) {
    refuse_table(kind.name, table, "is temporary or unlogged",
                 "Rows and events must survive a crash together.");
  }
  const Table facts = facts_of(table);
  if (!facts.is_partitioned && find_inheritance_children(facts.oid, NoLock) != NIL) {
    refuse_table(kind.name, table, "has inheritance children",
                 "Use declarative partitioning instead.");
  }
  return facts;
}

bool keeps_unique(Relation index, std::span<const IndexColumn> wanted) {
  const Form_pg_index facts = index->rd_index;
  bool fits = index->rd_rel->relam == BTREE_AM_OID && facts->indisunique && facts->indisvalid &&
              facts->indimmediate && facts->indnkeyatts == std::ssize(wanted) &&
              heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, nullptr);
  for (int at = 0; fits && at < facts->indnkeyatts; ++at) {
    fits = facts->indkey.values[at] == wanted[at].column + 1 && index->rd_indoption[at] == 0 &&
           index->rd_opfamily[at] == wanted[at].family;
  }
  return fits;
}

int find_version_column(std::string_view kind, Relation table, const char* name) {
  const int number = attnameAttNum(table, name, false);
  if (number == InvalidAttrNumber) {
    refuse_table(kind, table, psprintf("has no version column \"%s\"", name),
                 "Add the column, or name another in journal.define_entity.");
  }
  if (TupleDescAttr(RelationGetDescr(table), number - 1)->attgenerated != '\0') {
    refuse_table(kind, table, psprintf("generates its version column \"%s\"", name),
                 "The journal must be able to set this column.");
  }
  return number - 1;
}

int version_column_of(const Kind& kind, Relation table, const char* name) {
  if (name == nullptr) return -1;
  const int column = find_version_column(kind.name, table, name);
  const Oid type = TupleDescAttr(kind.table.columns, column)->atttypid;
  if ((type != INT4OID && type != INT8OID) || kind.key.contains(column)) {
    refuse_table(kind.name, table, psprintf("cannot keep versions in \"%s\"", name),
                 "The version is an integer or bigint column other than the key.");
  }
  return column;
}

std::span<bool> always_managed_columns(const Table& table, const StoredKind& stored) {
  const auto managed = pg::make_array<bool>(table.columns->natts);
  for (int i = 0; i < table.columns->natts; ++i) {
    const Form_pg_attribute column = TupleDescAttr(table.columns, i);
    const auto is_among = [&](std::optional<pg::Texts> names) {
      return names && std::ranges::count(*names, table.column_name(i)) > 0;
    };
    managed[i] = !column->attisdropped && column->attgenerated == '\0' &&
                 (is_among(stored.adopted) || (stored.manages_all && !is_among(stored.ignored)));
  }
  return managed;
}

}  // namespace

void refuse_table(std::string_view kind, Relation table, const char* fault, const char* hint) {
  Error(Code::bad_definition, "table \"%s\" %s", RelationGetRelationName(table), fault)
      .about(kind)
      .hint("%s", hint)
      .raise();
}

UniqueIndex find_unique_index(Relation table, std::span<const IndexColumn> wanted, Oid except) {
  UniqueIndex found;
  const List* indexes = RelationGetIndexList(table);
  for (int i = 0; !OidIsValid(found.oid) && i < list_length(indexes); ++i) {
    const Oid oid = list_nth_oid(indexes, i);
    Relation index = index_open(oid, AccessShareLock);
    if (oid != except && keeps_unique(index, wanted)) found = {oid, index->rd_indcollation[0]};
    index_close(index, AccessShareLock);
  }
  return found;
}

int Table::column_named(const char* name) const {
  const int number = SPI_fnumber(columns, name);
  return number > 0 ? number - 1 : -1;
}

Node* Table::default_of(int column) const {
  Relation table = relation_open(oid, NoLock);
  Node* tree = build_column_default(table, column + 1);
  relation_close(table, NoLock);
  return tree;
}

bool has_before_row_trigger(Relation table) { return has_trigger(table, is_before_row); }

bool is_guard(const Trigger& trigger) {
  static Cached<Oid> guard;
  return trigger.tgfoid == guard.get([] { return private_function("guard"); });
}

void require_guards(const Kind& kind) {
  for (const Oid oid : {kind.events.oid, kind.table.oid}) {
    if (!OidIsValid(oid)) continue;
    Relation table = relation_open(oid, NoLock);
    const TriggerDesc* triggers = CopyTriggerDesc(table->trigdesc);
    int guarded = 0;
    for (int i = 0; triggers != nullptr && i < triggers->numtriggers; ++i) {
      if (is_guard(triggers->triggers[i])) guarded |= triggers->triggers[i].tgtype;
    }
    if ((guarded & TRIGGER_TYPE_EVENT_MASK) != TRIGGER_TYPE_EVENT_MASK) {
      refuse_table(kind.name, table, "lacks the journal's triggers",
                   "Finish the restore, or define the kind again to put them back.");
    }
    relation_close(table, NoLock);
  }
}

Table describe_partition(const Kind& kind, Relation partition) {
  Table facts = facts_of(partition);
  // PostgreSQL 15 lets it generate a column that its parent does not, as a BEFORE trigger might.
  if (count_generated(facts.columns) > count_generated(kind.table.columns))
    facts.needs_executor = true;
  return facts;
}

void describe_events_table(Kind& kind, Oid table) {
  Relation events = table_open(table, NoLock);
  kind.events = describe(kind, events);
  table_close(events, NoLock);
}

void describe_entity_table(Kind& kind, const StoredKind& stored) {
  const Oid table = stored.table;
  Relation entity = relation_open(table, NoLock);
  const char relkind = entity->rd_rel->relkind;
  if ((relkind != RELKIND_RELATION && relkind != RELKIND_PARTITIONED_TABLE) ||
      has_superclass(table)) {
    refuse_table(
        kind.name, entity, "is not a table of its own",
        "An entity lives in an ordinary or partitioned table that is no child of another.");
  }
  kind.table = describe(kind, entity);
  kind.key = Key(kind.name, entity, stored.key);
  // A table that now refuses plain writes may have got any key while it recorded them.
  if (stored.records_direct_writes || stored.manages_all) kind.key.admit_every_value(entity);

  kind.version_column = version_column_of(kind, entity, stored.version);
  kind.always_managed = always_managed_columns(kind.table, stored);
  relation_close(entity, NoLock);
}

void refuse_losing_index(std::string_view kind, Relation table, Oid index) {
  refuse_table(kind, table, psprintf("needs its index \"%s\"", get_rel_name(index)),
               "First create another unique index on the same columns.");
}

}  // namespace journal::catalog
