#include "store/events.h"

#include "catalog/tables.h"
#include "pg/each_row.h"
#include "pg/query.h"
#include "pg/row_security.h"
#include "pg/table_writer.h"
#include "store/archive.h"
#include "store/archive_scan.h"
#include "store/shape.h"
#include "store/statement.h"
#include "store/trimmed_heads.h"

extern "C" {
#include <optimizer/plancat.h>
}

namespace journal::store {
namespace {

using pg::TableWriter;

struct Writers {
  TableWriter::Cache cache;
  static Writers load(const catalog::Kind& /*kind*/) { return {}; }
};

struct Statements {
  const char* table;
  pg::Statement* insert;
  pg::Statement* rewrite;
  pg::Statement* find;
  // It asks the policies for INSERT, also if the event is already there.
  pg::Statement* insert_again;

  static Statements load(const catalog::Kind& kind) {
    const char* table = pg::qualified_name(kind.events.oid);
    const auto make = [](const char* sql) { return pg::Statement::make(sql); };
    return {table,
            make(psprintf(
                "INSERT INTO %s VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)",
                table)),
            make(psprintf("UPDATE %s SET type = $2, data = $3, meta = $4, erased_at = $5 "
                          "WHERE raw_seq OPERATOR(pg_catalog.=) $1",
                          table)),
            make(psprintf("SELECT FROM %s WHERE raw_seq OPERATOR(pg_catalog.=) $1", table)),
            make(psprintf(
                "INSERT INTO %s VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) "
                "ON CONFLICT DO NOTHING",
                table))};
  }
};

struct ReadPolicies {
  pg::RowSecurity* of_table;
  static ReadPolicies load(const catalog::Kind& kind) {
    return {pg::RowSecurity::make(kind.events.oid)};
  }
};

std::array<pg::Value, field_count> parameters_of(const Event& event) {
  std::array<pg::Value, field_count> parameters;
  for (size_t i = 0; i < parameters.size(); ++i) {
    parameters[i] = {field_types[i], event.values[i], event.nulls[i]};
  }
  return parameters;
}

// Returns how many rows it wrote.
uint64 run_own(const catalog::Kind& kind, pg::Statement* statement,
               std::span<const pg::Value> parameters) {
  own_writes.innermost()->note_statement(kind.events.oid);
  return statement->run_without_firing(parameters).processed;
}

void insert_directly(TableWriter& writer, std::span<const Event> events) {
  // Enough to fill pages, few enough that copies of large events do not add up.
  std::array<TupleTableSlot*, 128> slots;
  constexpr size_t chunk_bytes = size_t{1} << 20;
  while (!events.empty()) {
    CHECK_FOR_INTERRUPTS();
    size_t count = 0;
    for (size_t bytes = 0; count < std::min(slots.size(), events.size()) && bytes < chunk_bytes;
         ++count) {
      const Event& event = events[count];
      TupleTableSlot* slot = slots[count] = writer.make_slot();
      std::ranges::copy(event.values, slot->tts_values);
      std::ranges::copy(event.nulls, slot->tts_isnull);
      for (const Field field : {Field::data, Field::meta}) {
        bytes += VARSIZE_ANY(DatumGetPointer(event[field]));
      }
    }
    const auto chunk = std::span(slots).first(count);
    writer.insert(chunk);
    std::ranges::for_each(chunk, ExecDropSingleTupleTableSlot);
    events = events.subspan(count);
  }
}

}  // namespace

Events::Events(catalog::Kind& kind) : kind_(kind), shape_(kind.part<Shape>()) {}

EventScan Events::history(const catalog::EntityId& id, Versions versions, ScanDirection direction,
                          Snapshot snapshot) const {
  return live_history(id, versions, direction, snapshot)
      .with_archive(Field::version, snapshot, [&](ArchiveScan& archived) {
        archived.select_history(pg::view(id.text_datum), versions, direction);
      });
}

EventScan Events::live_history(const catalog::EntityId& id, Versions versions,
                               ScanDirection direction, Snapshot snapshot) const {
  std::array<ScanKeyData, 3> keys;
  size_t count = 0;
  ScanKeyInit(&keys[count++], 1, BTEqualStrategyNumber, F_TEXTEQ, id.text_datum);
  if (versions.after != PG_INT64_MIN) {
    ScanKeyInit(&keys[count++], 2, BTGreaterStrategyNumber, F_INT8GT,
                Int64GetDatum(versions.after));
  }
  if (versions.through != PG_INT64_MAX) {
    ScanKeyInit(&keys[count++], 2, BTLessEqualStrategyNumber, F_INT8LE,
                Int64GetDatum(versions.through));
  }
  EventScan scan(kind_, shape_.history_index, direction);
  scan.start(std::span(keys).first(count), snapshot);
  return scan;
}

EventScan Events::range(int64 after, int64 through, ScanDirection direction) const {
  return live_range({after, through}, direction)
      .with_archive(Field::seq, GetActiveSnapshot(), [&](ArchiveScan& archived) {
        archived.select_range({after, through}, direction);
      });
}

EventScan Events::live_range(Range seqs, ScanDirection direction) const {
  std::array<ScanKeyData, 2> keys;
  ScanKeyInit(keys.data(), 1, BTGreaterStrategyNumber, F_INT8GT, Int64GetDatum(seqs.after));
  ScanKeyInit(&keys[1], 1, BTLessEqualStrategyNumber, F_INT8LE, Int64GetDatum(seqs.through));
  return EventScan(kind_, shape_.seq_index, direction).start(keys, GetActiveSnapshot());
}

// New events fill the space that archived ones have left, so the table's order then says nothing.
// They fill it page by page, which keeps the index from jumping about.
EventScan Events::all() const {
  if (Archive::of(kind_)) return range(PG_INT64_MIN, PG_INT64_MAX);
  return {kind_, InvalidOid, ForwardScanDirection};
}

EventScan Events::by_seq() const { return {kind_, shape_.seq_index, ForwardScanDirection}; }

int64 Events::estimated_count() const {
  BlockNumber pages = 0;
  double rows = 0;
  double all_visible = 0;
  Relation table = table_open(kind_.events.oid, NoLock);
  estimate_rel_size(table, nullptr, &pages, &rows, &all_visible);
  table_close(table, NoLock);
  const std::optional<Archive> archive = Archive::of(kind_);
  return static_cast<int64>(rows) + (archive ? archive->estimated_count() : 0);
}

void Events::insert(std::span<const Event> events, Policies policies) const {
  if (policies == Policies::passed) {
    Relation table = table_open(kind_.events.oid, NoLock);
    TableWriter::use({table, kind_.events.columns, catalog::is_guard}, &kind_.part<Writers>().cache,
                     [&](TableWriter& writer) { insert_directly(writer, events); });
    return table_close(table, NoLock);
  }
  for (const Event& event : events) {
    run_own(kind_, kind_.part<Statements>().insert, parameters_of(event));
  }
}

void Events::rewrite(const Event& event) const {
  const std::array<pg::Value, 5> parameters{event.seq(), event.type(), event.data(), event.meta(),
                                            pg::Value(TIMESTAMPTZOID, event[Field::erased_at])};
  if (run_own(kind_, kind_.part<Statements>().rewrite, parameters) == 1) return;
  const std::optional<Archive> archive = Archive::of(kind_);
  if (!archive) elog(ERROR, "event " INT64_FORMAT " was not updated", event.seq());
  archive->rewrite(event);
}

bool Events::policies_show_archived(const Event& event) const {
  return kind_.part<ReadPolicies>().of_table->shows(event.values.data(), event.nulls.data());
}

int64 Events::remove(const catalog::EntityId* id) const {
  const char* sql = psprintf("DELETE FROM %s%s", kind_.part<Statements>().table,
                             id != nullptr ? " WHERE entity_id OPERATOR(pg_catalog.=) $1" : "");
  const std::array parameters{id != nullptr ? pg::Value(id->text) : pg::Value(0)};
  own_writes.innermost()->note_statement(kind_.events.oid);
  // Live events first: that waits for a batch that is moving some, and keeps the rest from moving.
  const auto live =
      static_cast<int64>(pg::execute(sql, parameters, pg::Sees::latest_for_write).processed);
  const std::optional<Archive> archive = Archive::of(kind_);
  if (!archive) return live;
  return live + (id != nullptr ? archive->remove_history(id->text) : archive->clear());
}

bool Events::policies_show(int64 seq) const {
  if (kind_.part<Statements>().find->run({seq}, pg::Sees::caller).processed > 0) return true;
  ArchiveScan* archived = ArchiveScan::open(kind_, GetActiveSnapshot());
  if (archived == nullptr) return false;
  Event event{};
  const bool is_archived = archived->find(seq) != nullptr;
  if (is_archived) archived->fill(event, all_fields);
  const bool is_shown = is_archived && policies_show_archived(event);
  archived->close();
  return is_shown;
}

bool Events::policies_show(const catalog::EntityId& id, const Head& head) const {
  if (!head.is_archived || trim_mark(id).version != head.version) return policies_show(head.seq);
  Event place{};
  place.nulls.fill(true);
  place.set(Field::seq, Int64GetDatum(head.seq));
  place.set(Field::kind, kind_.name_datum);
  place.set(Field::entity_id, id.text_datum);
  place.set(Field::version, Int64GetDatum(head.version));
  place.set(Field::recorded_at, TimestampTzGetDatum(head.recorded_at));
  return restore_trimmed_head(kind_, place) && policies_show_archived(place);
}

// An archived event would be inserted a second time, so the attempt is always rolled back. For a
// trimmed one, the next that is left stands in.
void Events::require_policies_accept(const catalog::EntityId& id, int64 version) const {
  bool is_accepted = false;
  ErrorData* error = pg::attempt([&] {
    as_one_statement([&] {
      history(id, {.after = version - 1}).each([&](const Event& event) {
        run_own(kind_, kind_.part<Statements>().insert_again, parameters_of(event));
        is_accepted = true;
        return false;
      });
      pg::deny("the policies of table \"%s\" have no event to judge",
               get_rel_name(kind_.events.oid));
    });
  });
  if (!is_accepted || pg::is_transient(*error)) pg::raise_again(error);
}

void Events::each_archived(Fields fields, pg::Callback<void(const Event&)> visit) const {
  ArchiveScan* archived = ArchiveScan::open(kind_, GetActiveSnapshot());
  if (archived == nullptr) return;
  MemoryContext scratch = pg::make_context("journal archived event");
  archived->select_range({}, ForwardScanDirection);
  for (Event event{}; archived->next() != nullptr; MemoryContextReset(scratch)) {
    archived->fill(event, fields);
    pg::in_context(scratch, [&] { visit(event); });
  }
  MemoryContextDelete(scratch);
  archived->close();
}

void Events::each_shown(pg::Callback<void(Datum, int64)> visit) const {
  each_archived(all_fields, [&](const Event& event) {
    if (policies_show_archived(event)) visit(event[Field::entity_id], event.version());
  });
  pg::each_row(
      psprintf("SELECT entity_id, version FROM %s", kind_.part<Statements>().table), {},
      [&](const Datum* values, const bool*) { visit(values[0], DatumGetInt64(values[1])); });
}

void Events::each_id_with_meta(Jsonb* match, pg::Callback<void(Datum)> visit) const {
  ArrayBuildState* archived = initArrayResult(TEXTOID, CurrentMemoryContext, true);
  each_archived(bit_of(Field::entity_id) | bit_of(Field::meta), [&](const Event& event) {
    if (DatumGetBool(
            DirectFunctionCall2(jsonb_contains, event[Field::meta], JsonbPGetDatum(match)))) {
      accumArrayResult(archived, event[Field::entity_id], false, TEXTOID, archived->mcontext);
    }
  });
  pg::each_row(psprintf("SELECT entity_id COLLATE pg_catalog.\"C\" FROM %s "
                        "WHERE meta OPERATOR(pg_catalog.@>) $1 "
                        "UNION SELECT pg_catalog.unnest($2) ORDER BY 1",
                        kind_.part<Statements>().table),
               {match, {TEXTARRAYOID, makeArrayResult(archived, CurrentMemoryContext)}},
               [&](const Datum* values, const bool*) { visit(values[0]); });
}

void Events::refuse_if_needed(Oid index) const {
  Relation table = table_open(kind_.events.oid, NoLock);
  if (!Shape::of(table, index).is_whole()) catalog::refuse_losing_index(kind_.name, table, index);
  table_close(table, NoLock);
}

}  // namespace journal::store
