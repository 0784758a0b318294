// The values of one entity row, in the order of the table's columns.
#pragma once

#include "catalog/kind.h"
#include "store/statement.h"

namespace journal::history {

// Apart from how a value is compressed or toasted.
inline bool same_bytes(NullableDatum left, NullableDatum right, Form_pg_attribute column) {
  if (left.isnull || right.isnull) return left.isnull == right.isnull;
  // The first test spares fetching a toasted value that has not been touched.
  return datumIsEqual(left.value, right.value, column->attbyval, column->attlen) ||
         datum_image_eq(left.value, right.value, column->attbyval, column->attlen);
}

using store::RowLocation;

struct Row {
  Datum* values;
  bool* nulls;
  // Set by a reducer since the row was read or made. The fold owns the memory of such a value.
  bool* assigned;

  static size_t bytes(const catalog::Kind& kind) {
    return kind.table.columns->natts * (sizeof(Datum) + 2 * sizeof(bool));
  }

  // All NULL.
  static Row blank(const catalog::Kind& kind) { return blank(kind, palloc0(bytes(kind))); }
  static Row blank(const catalog::Kind& kind, void* zeroed_memory) {
    const size_t count = kind.table.columns->natts;
    auto* values = static_cast<Datum*>(zeroed_memory);
    auto* nulls = reinterpret_cast<bool*>(values + count);
    std::fill_n(nulls, count, true);
    return {values, nulls, nulls + count};
  }

  // The values point into the tuple.
  static Row of(const catalog::Kind& kind, HeapTuple tuple) {
    const Row row = blank(kind);
    heap_deform_tuple(tuple, kind.table.columns, row.values, row.nulls);
    return row;
  }

  // 0 if it is NULL, and `otherwise` if the table has no version column.
  int64 version(const catalog::Kind& kind, int64 otherwise) const {
    const int column = kind.version_column;
    if (!kind.has_version_column()) return otherwise;
    if (nulls[column]) return 0;
    return has_wide_version(kind) ? DatumGetInt64(values[column]) : DatumGetInt32(values[column]);
  }

  void set_version(const catalog::Kind& kind, int64 version) const {
    if (!kind.has_version_column()) return;
    values[kind.version_column] = version_datum(kind, version);
    nulls[kind.version_column] = false;
  }
  static Datum version_datum(const catalog::Kind& kind, int64 version) {
    if (has_wide_version(kind)) return Int64GetDatum(version);
    // The cast is there for its error.
    return std::in_range<int32>(version) ? Int32GetDatum(static_cast<int32>(version))
                                         : DirectFunctionCall1(int84, Int64GetDatum(version));
  }

  // With values of its own in the current memory context.
  Row copy(const catalog::Kind& kind) const {
    const Row row = blank(kind);
    for (int i = 0; i < kind.table.columns->natts; ++i) {
      const Form_pg_attribute column = TupleDescAttr(kind.table.columns, i);
      row.nulls[i] = nulls[i];
      if (!nulls[i]) row.values[i] = datumCopy(values[i], column->attbyval, column->attlen);
    }
    return row;
  }

  bool same_as(const Row& other, const catalog::Kind& kind, int column) const {
    return same_bytes({values[column], nulls[column]}, {other.values[column], other.nulls[column]},
                      TupleDescAttr(kind.table.columns, column));
  }

 private:
  static bool has_wide_version(const catalog::Kind& kind) {
    return TupleDescAttr(kind.table.columns, kind.version_column)->atttypid == INT8OID;
  }
};

}  // namespace journal::history
