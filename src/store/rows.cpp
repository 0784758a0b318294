#include "store/rows.h"

#include "pg/error.h"
#include "pg/query.h"
#include "pg/transaction.h"
#include "store/place.h"
#include "store/table_writer.h"

namespace journal::store {
namespace {

using catalog::Kind;

// The statements differ in the columns that they set, so that UPDATE OF triggers stay exact.
struct RowWriters {
  struct Prepared {
    const char* sql;
    pg::Statement* statement;
  };
  TableWriter::Spares spares;
  const char* table;
  std::array<Prepared, 32> statements;
  size_t replaced;

  static RowWriters load(const Kind& kind) {
    return {{}, pg::qualified_name(kind.table.oid), {}, 0};
  }

  pg::Statement* statement_for(const Kind& kind, const char* sql) {
    for (const Prepared& prepared : statements) {
      if (prepared.sql != nullptr && strcmp(prepared.sql, sql) == 0) return prepared.statement;
    }
    const Prepared fresh = pg::build_under(kind.memory, "journal row statement", [&] {
      return Prepared{pstrdup(sql), pg::Statement::make(sql)};
    });
    Prepared& place = statements[replaced++ % statements.size()];
    if (place.sql != nullptr) pg::retire(GetMemoryChunkContext(place.statement));
    return (place = fresh).statement;
  }
};

template <class Body>
void with_writer(Kind& kind, Body&& body) {
  TableWriter::use(kind.part<RowWriters>().spares, kind, kind.table, body);
}

bool takes_value(const Kind& kind, int column) {
  const Form_pg_attribute attribute = TupleDescAttr(kind.table.columns, column);
  return !attribute->attisdropped && attribute->attgenerated == '\0';
}

const char* column_name(const Kind& kind, int column) {
  return NameStr(TupleDescAttr(kind.table.columns, column)->attname);
}

[[noreturn]] void fail_changed(const History& history, const char* what) {
  pg::Error(pg::Code::version_mismatch, "%s under the write", what)
      .about(history.kind.name, history.id.text)
      .raise();
}

[[noreturn]] void fail_moved(const History& history) {
  fail_changed(history, "the row was changed or removed");
}

// No reducer has checked the key, or a column that was left NULL, against its domain.
void check_domains(const Kind& kind, const Row& row) {
  for (int i = 0; i < kind.table.columns->natts; ++i) {
    const Oid type = TupleDescAttr(kind.table.columns, i)->atttypid;
    if ((row.nulls[i] || i == kind.key.column) && type >= FirstGenbkiObjectId &&
        takes_value(kind, i) && get_typtype(type) == TYPTYPE_DOMAIN) {
      domain_check(row.values[i], row.nulls[i], type, nullptr, nullptr);
    }
  }
}

// The partition has been closed since the row was read, so a rule could have rewritten it.
void check_location(const History& history, const Place& place) {
  pg::as_new_statement([&] {
    IndexScan scan = place.find_row();
    ItemPointerData location = history.row_location;
    TupleTableSlot* slot = scan.next_without_pruning();
    if (slot == nullptr || !ItemPointerEquals(&slot->tts_tid, &location)) fail_moved(history);
    scan.close();
  });
}

// Calls `write(TableWriter&, const Place&)`, unless only the executor can write the row.
template <class Write>
bool write_directly(const History& history, const Access& access, Write&& write) {
  Kind& kind = history.kind;
  if (kind.table.needs_executor || access.is_policed()) return false;
  const std::optional<Place> place = Place::open(kind, history.id, catalog::Intent::write);
  if (!place) return false;
  const auto write_here = [&](TableWriter& writer) { write(writer, *place); };
  if (!place->is_partition()) {
    with_writer(kind, write_here);
  } else if (!place->table().needs_executor) {
    if (history.row) check_location(history, *place);
    TableWriter::use_once(place->table(), write_here);
  }
  place->close();
  return !place->table().needs_executor;
}

bool store_directly(History& history, const Row& row, const Access& access) {
  return write_directly(history, access, [&](TableWriter& writer, const Place& place) {
    TupleTableSlot* slot = writer.make_slot();
    place.put(row, slot->tts_values, slot->tts_isnull);
    if (!history.row) {
      writer.insert({&slot, 1});
    } else if (!writer.update(history.row_location, slot)) {
      fail_moved(history);
    }
    history.row = place.row_of(ExecFetchSlotHeapTuple(slot, false, nullptr));
    history.row_location = slot->tts_tid;
  });
}

bool delete_directly(History& history, const Access& access) {
  return write_directly(history, access, [&](TableWriter& writer, const Place& /*place*/) {
    // The row may have been stored by this very command.
    CommandCounterIncrement();
    if (!writer.remove(history.row_location)) fail_moved(history);
    history.row.reset();
  });
}

void run(History& history, const Access& access, const char* sql,
         std::span<const pg::Value> values) {
  Kind& kind = history.kind;
  if (kind.part<RowWriters>().statement_for(kind, sql)->run_without_firing(values).processed == 0) {
    if (access.is_policed()) deny_by_policy(kind);
    fail_changed(history, "the row was skipped or removed");
  }
  refresh_row(history);
}

void store_by_executor(History& history, const Row& row, std::span<const bool> managed,
                       const Access& access) {
  Kind& kind = history.kind;
  const bool is_new = !history.row;
  pg::Vector<pg::Value> values;
  StringInfo names = makeStringInfo();
  StringInfo placeholders = makeStringInfo();
  for (int i = 0; i < kind.table.columns->natts; ++i) {
    if (!takes_value(kind, i) || !(is_new || row.assigned[i] || i == kind.version_column)) continue;
    const char* comma = values.empty() ? "" : ", ";
    values.push_back({TupleDescAttr(kind.table.columns, i)->atttypid, row.values[i], row.nulls[i]});
    appendStringInfo(names, "%s%s", comma, quote_identifier(column_name(kind, i)));
    appendStringInfo(placeholders, "%s$%zu", comma, values.size());
  }

  const char* table = kind.part<RowWriters>().table;
  if (!is_new) values.push_back({kind.key.type, history.id.key});
  run(history, access,
      is_new ? psprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES (%s)", table,
                        names->data, placeholders->data)
             : psprintf("UPDATE %s SET (%s) = ROW(%s) WHERE %s OPERATOR(pg_catalog.=) $%zu", table,
                        names->data, placeholders->data, quote_identifier(kind.key.name),
                        values.size()),
      values);

  if (!history.row) fail_changed(history, "the row's key was changed");
  for (int i = 0; i < kind.table.columns->natts; ++i) {
    if (managed[i] && !history.row->same_as(row, kind, i)) {
      fail_changed(history, psprintf("column \"%s\" was changed", column_name(kind, i)));
    }
  }
}

}  // namespace

void fill_defaults(Kind& kind, const Row& row, std::span<const bool> managed) {
  with_writer(kind, [&](TableWriter& writer) {
    for (int i = 0; i < kind.table.columns->natts; ++i) {
      if (managed[i] || !takes_value(kind, i)) continue;
      const NullableDatum value = writer.default_of(i);
      row.values[i] = value.value;
      row.nulls[i] = value.isnull;
    }
  });
}

void store_row(History& history, const Row& row, std::span<const bool> managed,
               const Access& access) {
  if (!history.row) check_domains(history.kind, row);
  if (!store_directly(history, row, access)) store_by_executor(history, row, managed, access);
}

void delete_row(History& history, const Access& access) {
  if (delete_directly(history, access)) return;
  Kind& kind = history.kind;
  const pg::Value key{kind.key.type, history.id.key};
  run(history, access,
      psprintf("DELETE FROM %s WHERE %s OPERATOR(pg_catalog.=) $1", kind.part<RowWriters>().table,
               quote_identifier(kind.key.name)),
      {&key, 1});
  if (history.row) fail_changed(history, "the row was put back");
}

void deny_by_policy(const Kind& kind) {
  pg::deny("the write violates row-level security policy for table \"%s\"",
           get_rel_name(kind.governing().oid));
}

}  // namespace journal::store
