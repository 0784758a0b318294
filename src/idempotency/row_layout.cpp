#include "idempotency/row_layout.h"

#include "catalog/definition_rows.h"
#include "idempotency/key.h"
#include "pg/digest.h"
#include "pg/json.h"

extern "C" {
#include <port/pg_bswap.h>
#include <utils/json.h>
}

namespace journal::idempotency {
namespace {

using catalog::Kind;

// What a layout says of a column whose value is left out.
constexpr std::string_view id_as_string = "id", id_as_number = "numeric id",
                           the_version = "version";

// Empty if the column's value has to be stored.
std::string_view word_for(const Kind& kind, int column) {
  if (column == kind.version_column) return the_version;
  for (int i = 0; i < kind.table.columns->natts; ++i) {
    if (kind.key.contains(i) != (i == column)) return {};
  }
  const Oid type = TupleDescAttr(kind.table.columns, column)->atttypid;
  if (type == TEXTOID || type == VARCHAROID || type == UUIDOID) return id_as_string;
  if (type == INT2OID || type == INT4OID || type == INT8OID) return id_as_number;
  return {};
}

// One way to pack a kind's rows.
struct Packing {
  // Null for no row.
  Jsonb* columns;
  pg::Vector<int> stored;
  std::optional<int32> number;

  static Packing of_rows(const Kind& kind, bool leaves_out_version) {
    Packing packing{};
    pg::JsonBuilder columns;
    columns.object();
    for (int i = 0; i < kind.table.columns->natts; ++i) {
      if (TupleDescAttr(kind.table.columns, i)->attisdropped) continue;
      const std::string_view word = kind.is_bookkeeping(i) ? word_for(kind, i) : "";
      if (word.empty() || (word == the_version && !leaves_out_version)) {
        columns.member(kind.table.column_name(i), static_cast<int32>(packing.stored.size()));
        packing.stored.push_back(i);
      } else {
        columns.member(kind.table.column_name(i), word);
      }
    }
    packing.columns = columns.end_object().finish();
    return packing;
  }
};

// Storing or removing a layout drops every cached kind, and so does rolling that back.
struct Packings {
  Packing no_row;
  Packing row;
  // For a row whose version column disagrees with its history.
  Packing row_with_version;

  static Packings load(const Kind& kind) {
    if (!kind.has_table()) return {};
    return {{}, Packing::of_rows(kind, true), Packing::of_rows(kind, false)};
  }

  Packing& of(const history::History& history) {
    if (!history.row) return no_row;
    const int64 version = history.head.version;
    return history.row->version(history.kind, version) == version ? row : row_with_version;
  }
};

void append_integer(StringInfo json, int64 value) {
  enlargeStringInfo(json, MAXINT8LEN + 1);
  json->len += pg_lltoa(value, json->data + json->len);
}

}  // namespace

// The common types are spared the way through jsonb.
void append_json(StringInfo json, pg::Value value) {
  switch (value.is_null ? InvalidOid : value.type) {
    case InvalidOid: return appendStringInfoString(json, "null");
    case BOOLOID: return appendStringInfoString(json, DatumGetBool(value.datum) ? "true" : "false");
    case INT4OID: return append_integer(json, DatumGetInt32(value.datum));
    case INT8OID: return append_integer(json, DatumGetInt64(value.datum));
    case TEXTOID:
    case VARCHAROID: return escape_json(json, TextDatumGetCString(value.datum));
    case UUIDOID:
      return escape_json(json, DatumGetCString(DirectFunctionCall1(uuid_out, value.datum)));
    case TIMESTAMPTZOID:
      return escape_json(json, JsonEncodeDateTime(nullptr, value.datum, value.type, nullptr));
    case NUMERICOID: {
      const char* text = DatumGetCString(DirectFunctionCall1(numeric_out, value.datum));
      // JSON has NaN and Infinity as strings.
      return strpbrk(text, "NI") ? escape_json(json, text) : appendStringInfoString(json, text);
    }
    default: Jsonb* converted = pg::to_json(value); JsonbToCString(json, &converted->root, 0);
  }
}

int32 pack_row(const history::History& history, StringInfo values) {
  Kind& kind = history.kind;
  Packing& packing = kind.part<Packings>().of(history);
  for (const int i : packing.stored) {
    appendStringInfoCharMacro(values, ',');
    const history::Row& row = *history.row;
    append_json(values,
                {TupleDescAttr(kind.table.columns, i)->atttypid, row.values[i], row.nulls[i]});
  }
  if (packing.number) return *packing.number;
  const RowLayouts::Number number = RowLayouts().number_of(kind.name, packing.columns);
  if (number.is_stored) return *(packing.number = number.value);

  // The number is not cached yet, because a write around this one may go on with the same copy of
  // the kind after this one's subtransaction has been rolled back.
  static pg::Query insert("INSERT INTO journal_private.row_layouts VALUES ($1, $2, $3)");
  insert.run({number.value, kind.name, packing.columns});
  CommandCounterIncrement();
  return number.value;
}

RowLayouts::RowLayouts() {
  for (const pg::Row& row : catalog::definition_rows({.table = "row_layouts",
                            .columns = {"kind", "number", "columns"},
                            .snapshot = SnapshotSelf})) {
    by_number_.push_back({row.get<int32>(1), row.get<std::string_view>(0), row.maybe<Jsonb*>(2)});
  }
  std::ranges::sort(by_number_, {}, &Layout::number);
}

const RowLayouts::Layout* RowLayouts::find(int32 number) const {
  const Layout* found = std::ranges::lower_bound(by_number_, number, {}, &Layout::number);
  return found != by_number_.end() && found->number == number ? found : nullptr;
}

// The number comes from the layout itself. Transactions that meet a layout for the first time at
// once therefore agree on it without waiting for each other, and merely store it twice. A number
// that another layout has taken is passed over.
RowLayouts::Number RowLayouts::number_of(std::string_view kind, Jsonb* columns) const {
  pg::Digest digest;
  digest.add(kind);
  if (columns != nullptr) digest.add(columns);
  uint32 candidate = 0;
  memcpy(&candidate, digest.finish().data, sizeof(candidate));
  for (candidate = pg_ntoh32(candidate);; ++candidate) {
    const auto number = static_cast<int32>(candidate);
    const Layout* taken = find(number);
    if (taken == nullptr) return {number, false};
    const bool has_same_columns = taken->columns != nullptr && columns != nullptr
                                      ? pg::same_json(taken->columns, columns)
                                      : taken->columns == columns;
    if (taken->kind == kind && has_same_columns) return {number, true};
  }
}

Jsonb* RowLayouts::unpack_row(int32 layout, std::string_view entity_id, int64 version, Jsonb* array,
                              uint32 first) const {
  const Layout* found = find(layout);
  if (found == nullptr || found->columns == nullptr) return nullptr;
  if (!pg::is_object(found->columns)) refuse_damaged_key();
  const auto value_of = [&](const JsonbValue& place) -> pg::Value {
    if (place.type == jbvNumeric) {
      const int32 index =
          DatumGetInt32(DirectFunctionCall1(numeric_int4, NumericGetDatum(place.val.numeric)));
      JsonbValue* value = getIthJsonbValueFromContainer(&array->root, first + index);
      if (index < 0 || value == nullptr) refuse_damaged_key();
      return JsonbValueToJsonb(value);
    }
    if (place.type != jbvString) refuse_damaged_key();
    if (pg::view(place) == the_version) return version;
    if (pg::view(place) == id_as_number) return pg::parse_json(pg::c_string(entity_id));
    if (pg::view(place) != id_as_string) refuse_damaged_key();
    return entity_id;
  };
  pg::JsonBuilder row;
  row.object();
  pg::each_member(found->columns, [&](JsonbValue& name, JsonbValue& place) {
    row.member(pg::view(name), value_of(place));
  });
  return row.end_object().finish();
}

}  // namespace journal::idempotency
