#include "catalog/definition_rows.h"

#include "catalog/cache.h"

extern "C" {
#include <access/heaptoast.h>
}

namespace journal::catalog {
namespace {

AttrNumber number_of(TupleDesc columns, const char* name) {
  const int number = SPI_fnumber(columns, name);
  if (number == SPI_ERROR_NOATTRIBUTE) elog(ERROR, "definitions have no column \"%s\"", name);
  return static_cast<AttrNumber>(number);
}

pg::Row row_of(HeapTuple stored, TupleDesc columns, std::span<const AttrNumber> numbers) {
  HeapTuple tuple = toast_flatten_tuple(stored, columns);
  const pg::Row row{pg::make_array<Datum>(numbers.size()).data(),
                    pg::make_array<bool>(numbers.size()).data()};
  for (size_t i = 0; i < numbers.size(); ++i) {
    row.values[i] = heap_getattr(tuple, numbers[i], columns, &row.nulls[i]);
  }
  return row;
}

}  // namespace

std::span<pg::Row> definition_rows(const DefinitionScan& scan) {
  Relation table = table_open(private_relation(scan.table), AccessShareLock);
  TupleDesc columns = RelationGetDescr(table);
  const auto numbers = pg::make_array<AttrNumber>(scan.columns.size());
  std::ranges::transform(scan.columns, numbers.begin(),
                         [&](const char* name) { return number_of(columns, name); });
  ScanKeyData key;
  if (scan.kind) {
    ScanKeyInit(&key, number_of(columns, "kind"), BTEqualStrategyNumber, F_TEXTEQ,
                pg::text_datum(*scan.kind));
  }

  pg::Vector<pg::Row> rows;
  SysScanDesc tuples =
      systable_beginscan(table, InvalidOid, false, scan.snapshot, scan.kind ? 1 : 0, &key);
  while (HeapTuple tuple = systable_getnext(tuples)) {
    CHECK_FOR_INTERRUPTS();
    rows.push_back(row_of(tuple, columns, numbers));
  }
  systable_endscan(tuples);
  table_close(table, NoLock);

  if (!numbers.empty()) {
    std::ranges::sort(rows, {}, [](const pg::Row& row) { return row.get<std::string_view>(0); });
  }
  return std::span(rows);
}

}  // namespace journal::catalog
