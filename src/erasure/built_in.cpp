#include "erasure/built_in.h"

#include "fold/current_columns.h"
#include "fold/row_json.h"
#include "fold/value_json.h"
#include "pg/json.h"
#include "pg/query.h"
#include "pg/transaction.h"
#include "write/recording.h"
#include "write/row_writer.h"

extern "C" {
#include <funcapi.h>
#include <parser/parser.h>
}

namespace journal::erasure {
namespace {

using catalog::Kind;

struct ErasedValue {
  std::string_view column;
  pg::Value value;
};

std::span<const ErasedValue> fields_of(Datum record) {
  HeapTupleHeader row = DatumGetHeapTupleHeader(record);
  TupleDesc shape =
      lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(row), HeapTupleHeaderGetTypMod(row));
  pg::Vector<ErasedValue> fields;
  for (int i = 0; i < shape->natts; ++i) {
    const Form_pg_attribute field = TupleDescAttr(shape, i);
    bool is_null = false;
    const Datum value = GetAttributeByNum(row, field->attnum, &is_null);
    fields.push_back({NameStr(field->attname), {field->atttypid, value, is_null}});
  }
  return fields;
}

// Get it with `kind.part<ErasedList>()`.
class ErasedList {
 public:
  static ErasedList load(const Kind& kind) {
    static pg::Query query(R"(
      SELECT erased_query, 'pg_catalog, ' || search_path, erased_key_size
      FROM journal_private.kinds WHERE kind = $1 AND erased_query IS NOT NULL)");
    ErasedList list;
    for (const pg::Row& row : query.run({kind.name}, pg::Sees::latest)) {
      list.query_ = row.get<const char*>(0);
      list.statement_ = pg::Statement::make(list.query_);
      list.search_path_ = row.get<const char*>(1);
      list.key_size_ = row.get<int32>(2);
    }
    return list;
  }

  bool exists() const { return statement_ != nullptr; }

  std::span<const ErasedValue> values(fold::Owner& owner, const Kind& kind,
                                      std::string_view id) const {
    owner.meet({.formats = true, .locale = true, .user_code = true}, search_path_);
    if (!kind.has_table()) return values_or_nulls(id);
    const auto values = evaluate(id);
    for (const auto& [name, value] : values) {
      const int column = kind.table.column_named(name.data());
      const Oid type =
          column >= 0 ? TupleDescAttr(kind.table.columns, column)->atttypid : value.type;
      if (type != value.type) domain_check(value.datum, value.is_null, type, nullptr, nullptr);
    }
    return values;
  }

 private:
  std::span<const ErasedValue> evaluate(std::string_view id) const {
    return fields_of(statement_->run({parts_of(id)}, pg::Sees::caller)[0].values[0]);
  }

  // Once the table is gone, nothing keeps the list's types and functions from being dropped, and no
  // call can give another list. The events must stay erasable, and no row needs a placeholder.
  std::span<const ErasedValue> values_or_nulls(std::string_view id) const {
    std::span<const ErasedValue> values;
    ErrorData* error = pg::attempt_raising_transient([&] { values = evaluate(id); });
    if (error == nullptr) return values;
    Node* outer = linitial_node(RawStmt, raw_parser(query_, RAW_PARSE_DEFAULT))->stmt;
    Node* inner = linitial_node(RangeSubselect, castNode(SelectStmt, outer)->fromClause)->subquery;
    pg::Vector<ErasedValue> nulls;
    for (const ResTarget* target : pg::items<ResTarget>(castNode(SelectStmt, inner)->targetList)) {
      nulls.push_back({target->name, {TEXTOID, 0, true}});
    }
    return nulls;
  }

  pg::Texts parts_of(std::string_view id) const {
    if (key_size_ == 1) return {pg::make<std::string_view>(id), 1};
    TupleDesc texts = CreateTemplateTupleDesc(key_size_);
    for (AttrNumber i = 1; i <= key_size_; ++i) {
      TupleDescInitEntry(texts, i, nullptr, TEXTOID, -1, 0);
    }
    pg::Vector<std::string_view> parts;
    for (const ErasedValue& part : fields_of(OidInputFunctionCall(
             F_RECORD_IN, pg::c_string(id), RECORDOID, BlessTupleDesc(texts)->tdtypmod))) {
      parts.push_back(part.value.is_null ? "" : pg::view(part.value.datum));
    }
    return parts;
  }

  const char* query_ = nullptr;
  pg::Statement* statement_ = nullptr;
  const char* search_path_ = nullptr;
  int key_size_ = 0;
};

}  // namespace

bool erase_built_in(fold::Owner& owner, Kind& kind, store::Event& event) {
  const ErasedList& list = kind.part<ErasedList>();
  if (!list.exists()) return false;
  Jsonb* data = event.data();
  if (!pg::is_object(data) || JB_ROOT_COUNT(data) == 0) return true;

  const std::span<const ErasedValue> erased = list.values(owner, kind, event.entity_id());
  JsonbParseState* state = nullptr;
  pushJsonbValue(&state, WJB_BEGIN_OBJECT, nullptr);
  pg::each_member(data, [&](JsonbValue& name, JsonbValue& value) {
    const auto column = fold::current_column_name(kind, event.seq(), pg::view(name));
    if (!column) return;
    pushJsonbValue(&state, WJB_KEY, &name);
    const auto found = std::ranges::find(erased, *column, &ErasedValue::column);
    if (found != erased.end()) {
      fold::push_exact_json(owner, &state, found->value);
    } else {
      pushJsonbValue(&state, WJB_VALUE, &value);
    }
  });
  event.set(store::Field::data,
            JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, nullptr))));
  return true;
}

pg::Texts listed_columns(Kind& kind, std::string_view id) {
  const ErasedList& list = kind.part<ErasedList>();
  if (!list.exists()) return {};
  pg::Vector<std::string_view> names;
  fold::as_owner(kind, [&](fold::Owner& owner) {
    for (const ErasedValue& erased : list.values(owner, kind, id)) names.push_back(erased.column);
  });
  return {names.data(), names.size()};
}

void erase_unrecorded_columns(history::History& history, RemovedValues& removed) {
  Kind& kind = history.kind;
  if (!history.row || !kind.part<ErasedList>().exists()) return;
  const std::span<const bool> managed = kind.part<fold::Program>().managed;
  const history::Row stored = *history.row;
  const history::Row row = stored.copy(kind);
  const std::span<const bool> changed(row.assigned, managed.size());
  fold::as_owner(kind, [&](fold::Owner& owner) {
    for (const auto& [name, value] : kind.part<ErasedList>().values(owner, kind, history.id.text)) {
      const int column = kind.table.column_named(name.data());
      if (column < 0 || (managed[column] && history.head.version > 0)) continue;
      row.values[column] = value.datum;
      row.nulls[column] = value.is_null;
      row.assigned[column] = !row.same_as(stored, kind, column);
    }
    removed.add(fold::columns_json(kind, stored, changed), fold::columns_json(kind, row, changed));
  });
  if (std::ranges::count(changed, true) == 0) return;
  pg::as_new_statement([&] {
    store::as_one_statement([&] {
      write::store_row(history, row, managed, history::Access(kind));
      write::record_trigger_changes(history, row);
    });
  });
}

}  // namespace journal::erasure
