#include "past/past.h"

#include "common/error.h"
#include "pg/json.h"
#include "recovery/sweep.h"
#include "recovery/verify.h"

namespace journal::past {
namespace {

using catalog::Kind;

// The members of `after` that `before` lacks or has otherwise, apart from the key and the version.
Jsonb* changes(const Kind& kind, Jsonb* before, Jsonb* after) {
  if (after == nullptr) return nullptr;
  pg::JsonBuilder changed;
  changed.object();
  for (int i = 0; i < kind.table.columns->natts; ++i) {
    const char* column = kind.table.column_name(i);
    std::optional<JsonbValue> is = pg::member(&after->root, column);
    if (!is || kind.is_bookkeeping(i)) continue;
    Jsonb* value = JsonbValueToJsonb(&*is);
    std::optional<JsonbValue> was = before ? pg::member(&before->root, column) : std::nullopt;
    if (!was || !pg::same_json(JsonbValueToJsonb(&*was), value)) changed.member(column, value);
  }
  return changed.end_object().finish();
}

class HistoryRows final : public fold::Observer {
 public:
  HistoryRows(Kind& kind, const pg::ResultSet& result) : kind_(kind), result_(result) {}

  void folded(const store::Event& event, const fold::Replayed& replayed) override {
    Jsonb* state = recovery::state_json(kind_, replayed);
    result_.add({event.version(), event.type(), pg::Instant{event.recorded_at()}, event.meta(),
                 event.data(), state, changes(kind_, before_, state)});
    if (before_ != nullptr) pfree(before_);
    before_ = state == nullptr ? nullptr : pg::in_context(memory_, [&] {
      return DatumGetJsonbPCopy(JsonbPGetDatum(state));
    });
  }

 private:
  Kind& kind_;
  const pg::ResultSet& result_;
  MemoryContext memory_ = CurrentMemoryContext;
  Jsonb* before_ = nullptr;
};

Kind& kind_of_row_type(Oid type) {
  const Oid table = get_typ_typrelid(type);
  Kind* kind = OidIsValid(table) ? catalog::find_kind(table, catalog::Intent::read) : nullptr;
  if (kind == nullptr || !kind->is_defined || kind->table.oid != table) {
    Error(Code::not_defined, "%s is not the table of an entity", format_type_be(type))
        .hint("Name the entity's table as a type: journal.as_of(NULL::orders, '2024-01-01').")
        .raise();
  }
  return *kind;
}

}  // namespace

void history(std::string_view kind, pg::Value entity_id, const pg::ResultSet& result) {
  recovery::with_readable_history(kind, entity_id, [&](const history::History& history) {
    history::require_untrimmed(history.kind, history.id, history::Access(history.kind), 0);
    HistoryRows rows(history.kind, result);
    recovery::replay_history(history, {}, &rows);
  });
}

void as_of(Oid row_type, TimestampTz time, const pg::ResultSet& result) {
  catalog::with_kind(kind_of_row_type(row_type), [&](Kind& kind) {
    const history::Access access(kind);
    access.require_any(ACL_SELECT);
    store::Events(kind).require_untrimmed_after_time(time);
    // The executor read the type before the table was locked.
    TupleDesc wanted = result.descriptor();
    bool same_columns = wanted->natts == kind.table.columns->natts;
    for (int i = 0; same_columns && i < wanted->natts; ++i) {
      same_columns =
          TupleDescAttr(wanted, i)->atttypid == TupleDescAttr(kind.table.columns, i)->atttypid;
    }
    if (!same_columns) {
      ereport(ERROR,
              (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
               errmsg("table \"%s\" was altered as the query began", get_rel_name(kind.table.oid)),
               errhint("Run the query again.")));
    }

    background::with_progress("as_of", kind.name, [&](background::Progress& progress) {
      recovery::Sweep{kind, access, progress, time}.run([&](const recovery::Swept& swept) {
        const fold::State state =
            swept.replayed != nullptr
                ? swept.replayed->state
                : recovery::replay_shown(kind, kind.key.parse_stored(swept.id), access,
                                         {.time = time})
                      .state;
        if (state.exists) result.add(state.row.values, state.row.nulls);
      });
    });
  });
}

}  // namespace journal::past
