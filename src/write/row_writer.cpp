#include "write/row_writer.h"

#include "catalog/tables.h"
#include "common/error.h"
#include "history/policies.h"
#include "history/row_table.h"
#include "pg/pruning.h"
#include "pg/query.h"
#include "pg/table_writer.h"
#include "pg/transaction.h"
#include "store/statement.h"
#include "write/plain_writes.h"

extern "C" {
#include <parser/parse_relation.h>
}

namespace journal::write {
namespace {

using catalog::Kind;
using store::RowLocation;

using pg::TableWriter;

struct RowWriters {
  TableWriter::Cache cache;
  TableWriter::Cache version_cache;
  static RowWriters load(const Kind& /*kind*/) { return {}; }
};

// The statements differ in the columns that they set, so that UPDATE OF triggers stay exact. The
// least recently used one goes when there are more than single events need. One that is running is
// out of the list and belongs to its caller, so that neither a nested write nor an error harms it.
struct RowStatements {
  struct Prepared {
    const char* sql;
    pg::Statement* statement;
    MemoryContext memory;
  };
  const char* table;
  std::span<Prepared> room;
  size_t count;

  static RowStatements load(const Kind& kind) {
    return {pg::qualified_name(kind.table.oid), pg::make_array<Prepared>(32 + kind.types.size())};
  }

  Prepared take(size_t index) {
    const Prepared taken = room[index];
    std::shift_left(&room[index], room.data() + count--, 1);
    MemoryContextSetParent(taken.memory, CurrentMemoryContext);
    return taken;
  }

  Prepared take(const char* sql) {
    for (size_t i = count; i-- > 0;) {
      if (strcmp(room[i].sql, sql) == 0) return take(i);
    }
    return pg::build_under(CurrentMemoryContext, "journal row statement", [&] {
      return Prepared{pstrdup(sql), pg::Statement::make(sql), CurrentMemoryContext};
    });
  }

  // Returns how many rows it changed.
  uint64 run(const Kind& kind, const char* sql, std::span<const pg::Value> values) {
    const Prepared prepared = take(sql);
    const uint64 processed = prepared.statement->run_without_firing(values).processed;
    if (count == room.size()) MemoryContextDelete(take(size_t{0}).memory);
    MemoryContextSetParent(prepared.memory, kind.memory);
    room[count++] = prepared;
    return processed;
  }
};

// `table` is the entity table or a partition.
template <class Body>
void with_writer(Kind& kind, const catalog::Table& table, Body&& body) {
  Relation relation = relation_open(table.oid, NoLock);
  TableWriter::use({relation, table.columns, catalog::is_guard},
                   table.oid == kind.table.oid ? &kind.part<RowWriters>().cache : nullptr, body);
  relation_close(relation, NoLock);
}

bool takes_value(const Kind& kind, int column) {
  const Form_pg_attribute attribute = TupleDescAttr(kind.table.columns, column);
  return !attribute->attisdropped && attribute->attgenerated == '\0';
}

[[noreturn]] void fail_changed(const history::History& history, const char* what) {
  Error(Code::version_mismatch, "%s under the write", what)
      .about(history.kind.name, history.id.text)
      .raise();
}

[[noreturn]] void fail_moved(const history::History& history) {
  fail_changed(history, "the row was changed or removed");
}

bool is_domain(Oid type) {
  return type >= FirstGenbkiObjectId && get_typtype(type) == TYPTYPE_DOMAIN;
}

// No reducer has checked the key, or a column that was left NULL, against its domain.
void check_domains(const Kind& kind, const history::Row& row) {
  for (int i = 0; i < kind.table.columns->natts; ++i) {
    const Oid type = TupleDescAttr(kind.table.columns, i)->atttypid;
    if ((row.nulls[i] || kind.key.contains(i)) && takes_value(kind, i) && is_domain(type)) {
      domain_check(row.values[i], row.nulls[i], type, nullptr, nullptr);
    }
  }
}

// The partition has been closed since the row was read, so a rule could have rewritten it.
void check_location(const history::History& history, const history::RowTable& table) {
  pg::as_new_statement([&] {
    pg::IndexScan scan = table.find_row();
    ItemPointerData location = history.row_location.tid;
    TupleTableSlot* slot = scan.next_without_pruning();
    if (slot == nullptr || !ItemPointerEquals(&slot->tts_tid, &location)) fail_moved(history);
    scan.close();
  });
}

// Calls `write(TableWriter&, const RowTable&)`, unless only the executor can write the row.
// `row` is null for a delete.
template <class Write>
bool write_directly(const history::History& history, const history::Row* row,
                    const history::Access& access, Write&& write) {
  Kind& kind = history.kind;
  if (kind.table.needs_executor) return false;
  const std::optional<history::RowTable> table =
      history::RowTable::open(kind, history.id, catalog::Intent::write);
  if (!table) return false;
  bool is_direct = !table->facts().needs_executor;
  if (is_direct && table->is_partition() && history.row) check_location(history, *table);
  is_direct = is_direct && history::plainly_accepts(history, *table, access, row);
  if (is_direct) {
    access.report(history::privilege_to_store(history, row));
    with_writer(kind, table->facts(), [&](TableWriter& writer) { write(writer, *table); });
  }
  table->close();
  return is_direct;
}

bool store_directly(history::History& history, const history::Row& row,
                    const history::Access& access) {
  const auto store = [&](TableWriter& writer, const history::RowTable& table) {
    TupleTableSlot* slot = writer.make_slot();
    const bool* assigned = table.put(row, slot);
    if (!history.row) {
      writer.insert({&slot, 1});
    } else {
      pg::prune_to_fit(table.relation(), history.row_location.tid, slot);
      if (writer.update(history.row_location.tid, slot, assigned) != TM_Ok) fail_moved(history);
    }
    history.row = table.row_of(ExecFetchSlotHeapTuple(slot, false, nullptr));
    history.row_location = {table.facts().oid, slot->tts_tid};
    if (!history.kind.key.spells(history.id, history.row->values)) {
      fail_changed(history, "the row's key was changed");
    }
  };
  return write_directly(history, &row, access, store);
}

bool delete_directly(history::History& history, const history::Access& access) {
  return write_directly(history, nullptr, access,
                        [&](TableWriter& writer, const history::RowTable&) {
                          if (writer.remove(history.row_location.tid) != TM_Ok) fail_moved(history);
                          history.row.reset();
                        });
}

void run(history::History& history, TriggerEvent operation, const history::Access& access,
         const char* sql, std::span<const pg::Value> values) {
  Kind& kind = history.kind;
  const RowLocation old_version = history.row_location;
  if (kind.part<RowStatements>().run(kind, sql, values) == 0) {
    if (access.row_security_active()) history::deny_by_policy(kind);
    fail_changed(history, "the row was skipped or removed");
  }
  history::refresh_row(history);
  const bool is_insert = operation == TRIGGER_EVENT_INSERT;
  if (is_insert && !history.row) return;
  const RowLocation version = is_insert ? history.row_location : old_version;
  store::own_writes.innermost()->note_row(operation, version);
  forget_own_write(operation, version);
}

void store_by_executor(history::History& history, const history::Row& row,
                       std::span<const bool> managed, const history::Access& access) {
  Kind& kind = history.kind;
  const bool is_new = !history.row;
  pg::Vector<pg::Value> values;
  StringInfo names = makeStringInfo();
  StringInfo placeholders = makeStringInfo();
  for (int i = 0; i < kind.table.columns->natts; ++i) {
    if (!takes_value(kind, i) || !(is_new || row.assigned[i] || i == kind.version_column)) continue;
    const char* comma = values.empty() ? "" : ", ";
    values.push_back({TupleDescAttr(kind.table.columns, i)->atttypid, row.values[i], row.nulls[i]});
    appendStringInfo(names, "%s%s", comma, quote_identifier(kind.table.column_name(i)));
    appendStringInfo(placeholders, "%s$%zu", comma, values.size());
  }

  if (values.empty()) {
    // With no version to move on, an event that sets nothing is still an update to the policies.
    int column = kind.table.columns->natts - 1;
    while (column >= 0 && (!takes_value(kind, column) ||
                           TupleDescAttr(kind.table.columns, column)->attidentity != '\0'))
      --column;
    if (column < 0) return;
    appendStringInfoString(names, quote_identifier(kind.table.column_name(column)));
    appendStringInfoString(placeholders, names->data);
  }
  const char* table = kind.part<RowStatements>().table;
  const char* predicate = kind.key.predicate(values.size() + 1);
  if (!is_new) {
    for (const pg::Value& value : kind.key.parameters(history.id)) values.push_back(value);
  }
  run(history, is_new ? TRIGGER_EVENT_INSERT : TRIGGER_EVENT_UPDATE, access,
      is_new ? psprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES (%s)", table,
                        names->data, placeholders->data)
             : psprintf("UPDATE %s SET (%s) = ROW(%s) WHERE %s", table, names->data,
                        placeholders->data, predicate),
      values);

  if (!history.row) fail_changed(history, "the row's key was changed");
  for (int i = 0; i < kind.table.columns->natts; ++i) {
    const bool is_recorded = kind.records_direct_writes && !kind.is_bookkeeping(i);
    if (managed[i] && !is_recorded && !history.row->same_as(row, kind, i)) {
      fail_changed(history, psprintf("column \"%s\" was changed", kind.table.column_name(i)));
    }
  }
}

}  // namespace

void fill_defaults(Kind& kind, const history::Row& row, std::span<const bool> managed) {
  with_writer(kind, kind.table, [&](TableWriter& writer) {
    for (int i = 0; i < kind.table.columns->natts; ++i) {
      if (managed[i] || !takes_value(kind, i)) continue;
      const NullableDatum value = writer.default_of(i);
      row.values[i] = value.value;
      row.nulls[i] = value.isnull;
    }
  });
}

void store_row(history::History& history, const history::Row& row, std::span<const bool> managed,
               const history::Access& access) {
  if (!history.row) check_domains(history.kind, row);
  if (!store_directly(history, row, access)) store_by_executor(history, row, managed, access);
}

void delete_row(history::History& history, const history::Access& access) {
  if (delete_directly(history, access)) return;
  Kind& kind = history.kind;
  run(history, TRIGGER_EVENT_DELETE, access,
      psprintf("DELETE FROM %s WHERE %s", kind.part<RowStatements>().table, kind.key.predicate()),
      kind.key.parameters(history.id));
  if (history.row) fail_changed(history, "the row was put back");
}

RowLocation store_version(Kind& kind, RowLocation row, int64 version) {
  constexpr auto skips = [](const Trigger& trigger) {
    return catalog::is_guard(trigger) ||
           !(trigger.tgisinternal || trigger.tgenabled == TRIGGER_FIRES_ALWAYS);
  };
  Relation table = table_open(row.table, NoLock);
  const bool is_partition = row.table != kind.table.oid;
  TupleDesc columns = is_partition ? CreateTupleDescCopyConstr(table->rd_att) : kind.table.columns;
  const int column = attnameAttNum(table, kind.table.column_name(kind.version_column), false) - 1;
  TableWriter::use({table, columns, skips},
                   is_partition ? nullptr : &kind.part<RowWriters>().version_cache,
                   [&](TableWriter& writer) {
                     TupleTableSlot* slot = writer.make_slot();
                     heap_deform_tuple(history::tuple_at(table, row.tid), columns, slot->tts_values,
                                       slot->tts_isnull);

                     slot->tts_values[column] = history::Row::version_datum(kind, version);
                     slot->tts_isnull[column] = false;
                     const auto assigned = pg::make_array<bool>(columns->natts);
                     assigned[column] = true;
                     if (writer.update(row.tid, slot, assigned.data()) != TM_Ok) {
                       elog(ERROR, "a locked row was changed");
                     }
                     row.tid = slot->tts_tid;
                   });
  table_close(table, NoLock);
  return row;
}

RowCheck::RowCheck(const history::History& history, std::span<const bool> managed,
                   const history::Access& access)
    : history_(history) {
  const Kind& kind = history.kind;
  const std::optional<history::RowTable> table =
      history::RowTable::open(kind, history.id, catalog::Intent::write);
  TupleDesc columns = table ? table->facts().columns : kind.table.columns;
  const bool has_checks = columns->constr != nullptr && columns->constr->num_check > 0;
  needs_executor_ =
      access.row_security_active() || (!table && (has_checks || kind.table.is_partitioned));
  needs_code_ = needs_executor_ || has_checks;
  for (int i = 0; i < kind.table.columns->natts; ++i) {
    if (!managed[i]) continue;
    const Form_pg_attribute column = TupleDescAttr(columns, table ? table->column_here(i) : i);
    if (column->attnotnull) required_.push_back(i);
    needs_code_ |= is_domain(column->atttypid);
  }
  if (table) table->close();
}

bool RowCheck::lacks_value(const history::Row& row) const {
  return std::ranges::any_of(required_, [&](int column) { return row.nulls[column]; });
}

bool RowCheck::passes(const history::Row& row) const {
  if (needs_executor_ || lacks_value(row)) return false;
  Kind& kind = history_.kind;
  check_domains(kind, row);
  const std::optional<history::RowTable> table =
      history::RowTable::open(kind, history_.id, catalog::Intent::write);
  if (!table) return true;
  bool passes = false;
  with_writer(kind, table->facts(), [&](TableWriter& writer) {
    TupleTableSlot* slot = writer.make_slot();
    table->put(row, slot);
    passes = writer.passes_checks(slot);
  });
  table->close();
  return passes;
}

}  // namespace journal::write
