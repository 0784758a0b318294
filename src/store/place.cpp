#include "store/place.h"

#include "pg/partition.h"

extern "C" {
#include <parser/parse_relation.h>
}

namespace journal::store {

std::optional<Place> Place::open(const catalog::Kind& kind, const catalog::EntityId& id,
                                 catalog::Intent intent) {
  Place place(kind, id.key);
  if (!kind.table.is_partitioned)
    return kind.table.has_virtual_columns ? std::nullopt : std::optional(place);

  // A unique key is what its table is partitioned by.
  Relation partition =
      pg::open_partition(kind.table.relation, id.key, static_cast<LOCKMODE>(intent));
  if (partition == nullptr) return std::nullopt;
  place.table_ = catalog::describe_partition(kind, partition);
  place.key_index_ = catalog::key_index_of_partition(kind, partition);
  if (OidIsValid(place.key_index_) && !kind.table.has_virtual_columns) return place;
  place.close();
  return std::nullopt;
}

void Place::close() const {
  if (is_partition()) relation_close(table_.relation, NoLock);
}

IndexScan Place::find_row() const {
  ScanKeyData key;
  ScanKeyEntryInitialize(&key, 0, 1, BTEqualStrategyNumber, InvalidOid, kind_->key.collation,
                         kind_->key.equals, key_);
  return {table_, key_index_, {&key, 1}};
}

// Passes each column's position in the entity table and here.
template <class Visit>
void Place::each_column(Visit&& visit) const {
  for (int i = 0; i < kind_->table.columns->natts; ++i) {
    const Form_pg_attribute column = TupleDescAttr(kind_->table.columns, i);
    if (column->attisdropped) continue;
    const bool is_in_place =
        !is_partition() ||
        (i < table_.columns->natts &&
         namestrcmp(&TupleDescAttr(table_.columns, i)->attname, NameStr(column->attname)) == 0);
    visit(i, is_in_place ? i : attnameAttNum(table_.relation, NameStr(column->attname), false) - 1);
  }
}

Row Place::row_of(HeapTuple tuple) const {
  if (!is_partition()) return Row::of(*kind_, tuple);
  const auto values = pg::make_array<Datum>(table_.columns->natts);
  const auto nulls = pg::make_array<bool>(table_.columns->natts);
  heap_deform_tuple(tuple, table_.columns, values.data(), nulls.data());
  const Row row = Row::blank(*kind_);
  each_column([&](int column, int here) {
    row.values[column] = values[here];
    row.nulls[column] = nulls[here];
  });
  return row;
}

void Place::put(const Row& row, Datum* values, bool* nulls) const {
  std::fill_n(nulls, table_.columns->natts, true);
  each_column([&](int column, int here) {
    values[here] = row.values[column];
    nulls[here] = row.nulls[column];
  });
}

}  // namespace journal::store
