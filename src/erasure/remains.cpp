#include "erasure/remains.h"

#include "erasure/built_in.h"
#include "fold/current_columns.h"
#include "fold/program.h"
#include "pg/json.h"
#include "pg/query.h"
#include "pg/transaction.h"
#include "projection/projection.h"

namespace journal::erasure {
namespace {

// A job that has never been claimed will read the event as it is then. It is locked, so that no
// claim gives the event out before the erasure commits. One that is locked already is being
// claimed.
bool are_all_unclaimed(const effect::Effect& effect, ArrayBuildState* seqs) {
  static pg::Query unclaimed(R"(
    SELECT FROM journal_private.jobs
    WHERE effect = $1 AND attempt = 0 AND seq IN (SELECT unnest($2)) FOR UPDATE SKIP LOCKED)");
  const pg::Value array(INT8ARRAYOID, makeArrayResult(seqs, CurrentMemoryContext));
  effect.wake_at_commit();
  return std::cmp_equal(unclaimed.run({effect.number, array}, pg::Sees::latest_for_write).processed,
                        seqs->nelems);
}

}  // namespace

void Remains::add(std::string_view what, std::string_view name, std::string_view kind) {
  if (std::ranges::count(places_, std::array{what, name, kind}) > 0) return;
  pg::in_context(memory_, [&] {
    places_.push_back({what, pg::c_string(name), pg::c_string(kind)});
  });
}

Jsonb* Remains::json() {
  std::ranges::sort(places_);
  pg::JsonBuilder json;
  json.array();
  for (const auto& [what, name, kind] : places_) {
    json.object().member("what", what).member("name", name).member("kind", kind).end_object();
  }
  return json.end_array().finish();
}

Recipients::Recipients(catalog::Kind& kind, Remains& remains) : kind_(kind), remains_(remains) {
  pg::with_latest_snapshot([&] { subscriptions_ = feed::all_cursors(); });
  for (const effect::Effect& effect : effect::all_effects()) {
    if (effect.kind != kind.name) continue;
    effects_.push_back({&effect, initArrayResult(INT8OID, CurrentMemoryContext, false)});
  }
}

void Recipients::note_readers_of(const store::Event& event) {
  const auto passes = [&](const std::optional<pg::Texts>& types) {
    return !types || kind_.passes_filter(event.type(), *types);
  };
  for (const projection::Projection& projection : projection::all()) {
    if (!projection.on_forget && std::ranges::count(projection.kinds, kind_.name) > 0 &&
        event.seq() > projection.skipped_through && passes(projection.types)) {
      remains_.add("projection", projection.name, kind_.name);
    }
  }
  // A poll leaves no trace, so an event past the checkpoint may have been given out too.
  for (const feed::Cursor& cursor : subscriptions_) {
    const feed::Filter& filter = cursor.filter;
    if (cursor.partition == 0 &&
        (!filter.kinds || std::ranges::count(*filter.kinds, kind_.name) > 0) &&
        passes(filter.types)) {
      remains_.add("subscription", cursor.name, kind_.name);
    }
  }
  for (const auto& [effect, seqs] : effects_) {
    if (passes(effect->types)) {
      accumArrayResult(seqs, Int64GetDatum(event.seq()), false, INT8OID, seqs->mcontext);
    }
  }
}

bool Recipients::is_listed(std::string_view column, std::string_view id) {
  if (!listed_) listed_ = pg::in_context(memory_, [&] { return listed_columns(kind_, id); });
  return std::ranges::count(*listed_, column) > 0;
}

void Recipients::note_columns_of(const store::Event& event) {
  const catalog::EventType* type = kind_.find_type(event.type());
  if (type == nullptr || type->built_in == catalog::BuiltIn::no) return;
  Jsonb* data = event.data();
  if (!pg::is_object(data)) return;
  pg::each_member(data, [&](JsonbValue& name, JsonbValue& value) {
    const auto column = fold::current_column_name(kind_, event.seq(), pg::view(name));
    if (!column || value.type == jbvNull || is_listed(*column, event.entity_id())) return;
    if (kind_.has_table() && kind_.is_bookkeeping(kind_.table.column_named(pg::c_string(*column))))
      return;
    remains_.add("column", *column, kind_.name);
  });
}

void Recipients::note_row(const history::History& history, bool has_list_applied) {
  if (!history.row) return;
  const std::span<const bool> managed = kind_.part<fold::Program>().managed;
  for (int i = 0; i < std::ssize(managed); ++i) {
    const bool is_reached = (managed[i] && history.head.version > 0) || kind_.is_bookkeeping(i);
    if (is_reached || history.row->nulls[i]) continue;
    if (TupleDescAttr(kind_.table.columns, i)->attgenerated != '\0') continue;
    const char* name = kind_.table.column_name(i);
    if (!has_list_applied || !is_listed(name, history.id.text))
      remains_.add("column", name, kind_.name);
  }
}

void Recipients::finish() {
  static pg::Query former("SELECT name FROM journal_private.former_tables WHERE kind = $1");
  for (const pg::Row& table : former.run({kind_.name}, pg::Sees::latest)) {
    remains_.add("table", table.get<std::string_view>(0), kind_.name);
  }
  for (const auto& [effect, seqs] : effects_) {
    if (seqs->nelems > 0 && !are_all_unclaimed(*effect, seqs)) {
      remains_.add("effect", effect->name, kind_.name);
    }
  }
}

}  // namespace journal::erasure
