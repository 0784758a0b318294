#include "import/source.h"

#include "catalog/kind.h"
#include "common/error.h"
#include "common/limits.h"
#include "pg/each_row.h"
#include "pg/json.h"
#include "pg/role.h"
#include "pg/transaction.h"
#include "store/provenance.h"

namespace journal::importing {
namespace {

using catalog::Kind;

enum Column : uint8_t {
  position,
  kind,
  entity_id,
  type,
  data,
  version,
  meta,
  recorded_at,
  id,
  command_id,
  correlation_id,
  erased_at,
  cause_seq,
  // The query adds these if the source has cause_seq.
  cause_place,
  cause_version,
  cause_kind,
  cause_id,
};

struct Expected {
  const char* name;
  // What the query casts it to, if anything.
  const char* cast;
  const char* described;
  // Empty: any type.
  std::array<Oid, 3> types;
};

constexpr std::array<Oid, 3> integers{INT2OID, INT4OID, INT8OID};
constexpr std::array<Oid, 3> json_types{JSONBOID, JSONOID, TEXTOID};

// Those before `version` are required. A time without a zone would depend on the session's.
constexpr auto expected_columns = std::to_array<Expected>({
    {"position", "int8", "an integer", integers},
    {"kind", "text"},
    {"entity_id"},
    {"type", "text"},
    {"data", nullptr, "jsonb, json or text", json_types},
    {"version", "int8", "an integer", integers},
    {"meta", nullptr, "jsonb, json or text", json_types},
    {"recorded_at", nullptr, "timestamptz", {TIMESTAMPTZOID}},
    {"id", nullptr, "uuid", {UUIDOID}},
    {"command_id", nullptr, "uuid", {UUIDOID}},
    {"correlation_id", nullptr, "uuid", {UUIDOID}},
    {"erased_at", nullptr, "timestamptz", {TIMESTAMPTZOID}},
    {"cause_seq", "int8", "an integer", integers},
});

// The seq of journal.events stands in for a missing position.
const char* name_in(Oid source, size_t column) {
  const auto has = [&](const char* name) { return get_attnum(source, name) != InvalidAttrNumber; };
  return column == position && !has("position") && has("seq") ? "seq"
                                                              : expected_columns[column].name;
}

// Under any domain; InvalidOid if the source has no such column.
using Types = std::array<Oid, expected_columns.size()>;

[[noreturn]] void refuse_column(Oid source, const char* column, const char* fault) {
  Error(Code::invalid_data, "column \"%s\" of the source \"%s\" %s", column, get_rel_name(source),
        fault)
      .with("column", column)
      .hint("Import from a view that renames and casts the columns.")
      .raise();
}

// A misspelled optional column would otherwise be lost without a word.
void note_ignored_columns(Relation source) {
  for (int i = 0; i < source->rd_att->natts; ++i) {
    const Form_pg_attribute column = TupleDescAttr(source->rd_att, i);
    const std::string_view name = NameStr(column->attname);
    if (column->attisdropped || name == name_in(RelationGetRelid(source), position) ||
        std::ranges::find(expected_columns, name, &Expected::name) != expected_columns.end()) {
      continue;
    }
    ereport(NOTICE, (errmsg("column \"%s\" of the source is not imported", name.data())));
  }
}

Types describe(Oid source) {
  Relation relation = relation_open(source, AccessShareLock);
  Types types{};
  for (size_t i = 0; i < types.size(); ++i) {
    const Expected& expected = expected_columns[i];
    const AttrNumber number = get_attnum(source, name_in(source, i));
    if (number == InvalidAttrNumber) {
      if (i < version) refuse_column(source, expected.name, "is missing");
      continue;
    }
    types[i] = getBaseType(get_atttype(source, number));
    if (expected.described != nullptr && std::ranges::count(expected.types, types[i]) == 0) {
      refuse_column(source, name_in(source, i),
                    psprintf("is %s, not %s", format_type_be(types[i]), expected.described));
    }
  }
  note_ignored_columns(relation);
  relation_close(relation, NoLock);
  return types;
}

// With cause_seq, each row is joined to its cause, and the source is still read only once. The join
// is a FULL one, under a condition that the planner cannot reduce, because that rules out a nested
// loop, which a wrong estimate of the source's size would make quadratic.
const char* query_of(Oid source, const Types& types) {
  StringInfo rows = makeStringInfo();
  for (size_t i = 0; i < types.size(); ++i) {
    const Expected& column = expected_columns[i];
    appendStringInfo(rows, "%s %s", i == 0 ? "SELECT" : ",",
                     OidIsValid(types[i]) ? psprintf("s.\"%s\"", name_in(source, i)) : "NULL");
    if (column.cast != nullptr) appendStringInfo(rows, "::pg_catalog.%s", column.cast);
    appendStringInfo(rows, " AS \"%s\"", column.name);
  }
  appendStringInfo(rows, " FROM %s s", pg::qualified_name(source));
  if (!OidIsValid(types[cause_seq])) return psprintf("%s ORDER BY 1", rows->data);
  const char* counted =
      R"(pg_catalog.row_number() OVER (PARTITION BY kind, entity_id::pg_catalog.text
                                                         ORDER BY "position"))";
  return psprintf(R"(
    WITH rows AS MATERIALIZED (%s),
    causes AS (SELECT "position", pg_catalog.row_number() OVER (ORDER BY "position") AS place, kind,
                      entity_id, coalesce(version, %s) AS version FROM rows)
    SELECT s.*, c.place, c.version, c.kind, c.entity_id
    FROM rows s FULL JOIN causes c ON c."position" OPERATOR(pg_catalog.=) s.cause_seq
    WHERE s."position" IS NOT NULL OR c."position" IS NULL ORDER BY 1)",
                  rows->data, counted);
}

class Reader {
 public:
  Reader(const Types& types, Sorter& sorter) : types_(types), sorter_(sorter) {}

  void read(const Datum* values, const bool* nulls) {
    if (nulls[position]) Error(Code::invalid_data, "a source row has no position").raise();
    at_ = DatumGetInt64(values[position]);
    if (std::exchange(previous_, at_) == at_) {
      Error(Code::invalid_data, "two rows have this position").raise();
    }
    for (size_t i = kind; i < version; ++i) {
      if (nulls[i]) Error(Code::invalid_data, "%s is NULL", expected_columns[i].name).raise();
    }

    Record record{.position = DatumGetInt64(values[position]),
                  .rank = rows_++,
                  .kind = index_of(pg::view(values[kind])),
                  .type = pg::view(values[type]),
                  .data = json(data, values[data]),
                  .meta = nulls[meta] ? nullptr : json(meta, values[meta])};
    record.entity_id = kinds_[record.kind]->key.parse({types_[entity_id], values[entity_id]}).text;
    if (!nulls[version]) record.version = DatumGetInt64(values[version]);
    if (!nulls[recorded_at]) record.recorded_at = DatumGetTimestampTz(values[recorded_at]);
    if (!nulls[id]) record.id = *DatumGetUUIDP(values[id]);
    read_provenance(record, values, nulls);
    // A built-in event is as large as its row.
    const catalog::EventType* known = kinds_[record.kind]->find_type(record.type);
    const bool is_built_in = known != nullptr && known->built_in != catalog::BuiltIn::no;
    if (!is_built_in) limits::check_json("data", record.data, limits::data_bytes);
    if (record.meta != nullptr) store::check_meta(record.meta);
    sorter_.add(record);
    at_.reset();
  }

  std::optional<int64> at() const { return at_; }
  Contents contents() const {
    const auto names = pg::make_array<std::string_view>(kinds_.size());
    std::ranges::transform(kinds_, names.begin(), &Kind::name);
    return {names, rows_, OidIsValid(types_[cause_seq])};
  }

 private:
  void read_provenance(Record& record, const Datum* values, const bool* nulls) {
    if (!nulls[command_id]) record.command_id = *DatumGetUUIDP(values[command_id]);
    if (!nulls[correlation_id]) record.correlation_id = *DatumGetUUIDP(values[correlation_id]);
    if (!nulls[erased_at]) record.erased_at = DatumGetTimestampTz(values[erased_at]);
    if (record.erased_at && TIMESTAMP_NOT_FINITE(*record.erased_at)) {
      Error(Code::invalid_data, "erased_at is infinite").raise();
    }
    if (nulls[cause_seq] || nulls[cause_kind] || nulls[cause_id]) return;
    const uint32 index = index_of(pg::view(values[cause_kind]));
    record.cause = {DatumGetInt64(values[cause_place]) - 1, DatumGetInt64(values[cause_version]),
                    kinds_[index]->name,
                    kinds_[index]->key.parse({types_[entity_id], values[cause_id]}).text};
  }

  Jsonb* json(Column column, Datum value) const {
    if (types_[column] == JSONBOID) return DatumGetJsonbP(value);
    return pg::parse_json(TextDatumGetCString(value));
  }

  uint32 index_of(std::string_view name) {
    const auto* known = std::ranges::find(kinds_, name, &Kind::name);
    if (known != kinds_.end()) return known - kinds_.begin();
    pg::in_context(memory_, [&] {
      Kind& found = catalog::lock_kind(name, catalog::Intent::write);
      if (!has_privs_of_role(caller_, found.owner)) {
        aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(found.governing().oid));
      }
      if (found.is_entity) found.require_table();
      kinds_.push_back(&found);
    });
    return kinds_.size() - 1;
  }

  const Types& types_;
  Sorter& sorter_;
  MemoryContext memory_ = CurrentMemoryContext;
  Oid caller_ = GetUserId();
  pg::Vector<Kind*> kinds_;
  int64 rows_ = 0;
  std::optional<int64> at_;
  std::optional<int64> previous_;
};

// A view's functions run as whoever selects from it, so a caller who outranks the source's owner
// steps down to that owner. A policy raises an error instead of hiding rows.
template <class Body>
void as_reader_of(Oid source, Body&& body) {
  const auto unfiltered = [&] {
    pg::set_local("row_security", "off");
    pg::as_new_statement(body);
  };
  const Oid owner = pg::owner_of(source);
  if (owner != GetUserId() && has_privs_of_role(GetUserId(), owner)) {
    pg::as_role(owner, pg::Sandbox::all_rows, unfiltered);
  } else {
    pg::with_local_settings(unfiltered);
  }
}

}  // namespace

Contents read_source(Oid source, Sorter& sorter, background::Progress& progress) {
  pg::require_privilege(source, ACL_SELECT);
  const Types types = describe(source);
  Reader reader(types, sorter);
  const auto read = [&](const Datum* values, const bool* nulls) {
    reader.read(values, nulls);
    progress.advance();
  };
  with_position_in_errors(
      [&] { as_reader_of(source, [&] { pg::each_row(query_of(source, types), {}, read); }); },
      [&] { return reader.at(); });
  return reader.contents();
}

}  // namespace journal::importing
