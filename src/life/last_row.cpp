#include "life/last_row.h"

#include "fold/replay.h"
#include "life/ends.h"
#include "life/memo.h"
#include "pg/bytes.h"
#include "pg/digest.h"
#include "pg/json.h"
#include "pg/row_security.h"
#include "pg/transaction.h"

namespace journal::life {
namespace {

using catalog::EntityId;
using catalog::Kind;
using history::Row;

constexpr fold::Needs input_and_output{.formats = true, .locale = true, .user_code = true};

// These print and read the same under any settings, which spares fixing those.
bool is_plain_type(Oid type) {
  constexpr auto plain = std::to_array<Oid>(
      {TEXTOID, VARCHAROID, NAMEOID, UUIDOID, INT2OID, INT4OID, INT8OID, BOOLOID});
  return std::ranges::count(plain, type) > 0;
}

struct PolicyColumns {
  Bitmapset* columns;

  static PolicyColumns load(const Kind& kind) {
    return {pg::columns_in_any_policy(kind.table.oid)};
  }
};

// False if the text is no longer a value of the column's type.
bool read_kept(const Kind& kind, const JsonbValue& kept, const Row& row, int column) {
  row.nulls[column] = kept.type != jbvString;
  if (row.nulls[column]) return true;
  const Form_pg_attribute attribute = TupleDescAttr(kind.table.columns, column);
  return succeeds([&] {
    fold::as_owner(kind, [&](fold::Owner& owner) {
      if (!is_plain_type(attribute->atttypid)) owner.meet(input_and_output, pg::safe_search_path);
      Oid input = InvalidOid;
      Oid parameter = InvalidOid;
      getTypeInputInfo(attribute->atttypid, &input, &parameter);
      row.values[column] = OidInputFunctionCall(
          input, const_cast<char*>(pg::c_string(pg::view(kept))), parameter, attribute->atttypmod);
    });
  });
}

// Names the end and all that the active snapshot sees, since an erasure changes what a replay
// gives. No transaction can begin below a snapshot's xmax, so the running ones can only get fewer,
// and equal counts mean equal commits. The rest tells this transaction's own changes apart.
pg_uuid_t memo_key(const EntityId& id, int64 end) {
  const Snapshot snapshot = GetActiveSnapshot();
  const auto state = std::to_array<int64>({end, snapshot->xmax, snapshot->xcnt, snapshot->subxcnt,
                                           snapshot->curcid, GetTopTransactionIdIfAny(),
                                           GetCurrentSubTransactionId()});
  return pg::Digest().add(id.text).add(pg::bytes_of(state)).finish();
}

std::optional<Row> replayed_row(Kind& kind, const EntityId& id, int64 end) {
  const pg_uuid_t key = memo_key(id, end);
  if (void* known = kind.part<Memo>().find(key)) {
    HeapTupleData tuple{};
    tuple.t_data = static_cast<HeapTupleHeader>(known);
    tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
    return Row::of(kind, &tuple);
  }
  // A life whose row went unseen ends with an event that is no delete.
  fold::Until until{.version = end - 1, .after = end_of_life_before(kind, id, end)};
  store::Events(kind).history(id, {end - 1, end}).each([&](const store::Event& event) {
    if (deletes(kind, event.type()) == Deletes::never) until.version = end;
    return false;
  });
  fold::State state{};
  if (!replays(kind, id, until.after, [&] { state = fold::replay(kind, id, until).state; }) ||
      !state.exists) {
    return std::nullopt;
  }
  const HeapTuple tuple = heap_form_tuple(kind.table.columns, state.row.values, state.row.nulls);
  const void* flat = DatumGetPointer(heap_copy_tuple_as_datum(tuple, kind.table.columns));
  kind.part<Memo>().put(key, flat, VARSIZE(flat));
  return state.row;
}

// A replay casts a column's earlier values to its new type, but knows nothing of a USING clause.
// That may have given one tenant's number to another.
bool is_retyped_since(Kind& kind, const EntityId& id, int64 end, int number) {
  if (kind.column_changes.empty() || !kind.always_managed[number]) return false;
  std::string_view column = kind.table.column_name(number);
  int64 seq = 0;
  store::Events(kind).history(id, {end - 1, end}).each([&](const store::Event& event) {
    seq = event.seq();
    return false;
  });
  using Type = catalog::ColumnChange::Type;
  for (auto change = kind.column_changes.rbegin();
       change != kind.column_changes.rend() && change->through_seq >= seq; ++change) {
    if (change->type == Type::rename && change->to == column) column = change->column;
    if (change->column != column) continue;
    if (change->type == Type::retype) return true;
    if (change->type == Type::drop) break;
  }
  return false;
}

}  // namespace

const char* kept_text(fold::Owner& owner, pg::Value value) {
  if (value.is_null) return nullptr;
  if (!is_plain_type(value.type)) owner.meet(input_and_output, pg::safe_search_path);
  return pg::printed(value.datum, value.type);
}

Jsonb* values_to_keep(Kind& kind, const Row& row, bool has_generated_values) {
  const Bitmapset* columns = kind.part<PolicyColumns>().columns;
  pg::JsonBuilder kept;
  kept.object();
  fold::as_owner(kind, [&](fold::Owner& owner) {
    for (int i = -1; (i = bms_next_member(columns, i)) >= 0;) {
      const Form_pg_attribute column = TupleDescAttr(kind.table.columns, i);
      if (kind.is_bookkeeping(i) || (column->attgenerated != '\0' && !has_generated_values))
        continue;
      kept.member(kind.table.column_name(i),
                  kept_text(owner, {column->atttypid, row.values[i], row.nulls[i]}));
    }
  });
  return kept.end_object().finish();
}

std::optional<Row> last_row(Kind& kind, const EntityId& id, const Record& end,
                            const Bitmapset* needed) {
  const Row row = fold::Fold(kind).start(id, end.version - 1).row;
  std::optional<Row> replayed;
  for (int i = -1; (i = bms_next_member(needed, i)) >= 0;) {
    if (kind.is_bookkeeping(i)) continue;
    const std::optional<JsonbValue> kept =
        pg::member(&end.last_row->root, kind.table.column_name(i));
    if (kept && read_kept(kind, *kept, row, i)) continue;
    if (!kind.part<fold::Program>().managed[i]) return std::nullopt;
    if (is_retyped_since(kind, id, end.version, i)) return std::nullopt;
    if (!replayed) replayed = replayed_row(kind, id, end.version);
    if (!replayed) return std::nullopt;
    row.values[i] = replayed->values[i];
    row.nulls[i] = replayed->nulls[i];
  }
  return row;
}

void forget_kept_values(Kind& kind, const EntityId& id) {
  if (!kind.is_entity) return;
  if (!kind.has_table() || !kind.is_defined) {
    // No reducer is left to say which columns came from events.
    return remove_kept_values(kind.name, id.text, std::nullopt);
  }
  const std::span<const bool> managed = kind.part<fold::Program>().managed;
  pg::Vector<std::string_view> columns;
  for (int i = 0; i < kind.table.columns->natts; ++i) {
    const bool is_generated = TupleDescAttr(kind.table.columns, i)->attgenerated != '\0';
    if (managed[i] || is_generated) columns.push_back(kind.table.column_name(i));
  }
  remove_kept_values(kind.name, id.text, pg::Texts(columns));
}

bool replays(Kind& kind, const EntityId& id, int64 after, pg::Callback<void()> replay) {
  const store::Events events(kind);
  bool has_start = false;
  events.history(id, {.after = after}).each([&](const store::Event& first) {
    has_start = first.version() == after + 1 ||
                first.type() == name_of(catalog::BuiltIn::adopted) ||
                first.version() == events.trim_mark(id).first_version();
    return false;
  });
  return has_start && succeeds(replay);
}

bool succeeds(pg::Callback<void()> body) {
  if (IsInParallelMode()) {
    // No subtransaction may begin, and the error may quote a life that the role must not see.
    pg::rewording(body, [](const ErrorData&) {
      ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                      errmsg("cannot judge a history that fails to replay in a parallel query"),
                      errhint("Set max_parallel_workers_per_gather to 0 for this query.")));
    });
    return true;
  }
  return pg::attempt_raising_transient(body) == nullptr;
}

}  // namespace journal::life
