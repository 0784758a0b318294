#include "fold/replay.h"

#include "common/error.h"
#include "common/settings.h"
#include "fold/restart.h"
#include "store/events.h"

namespace journal::fold {

using store::Event;
using store::Field;

namespace {

// A trim leaves the row at its mark, or else that version deleted the row. Only an import leaves a
// mark with neither, just below the row.adopted with which the history arrived.
bool hides_row(catalog::Kind& kind, const catalog::EntityId& id, store::TrimMark mark) {
  bool is_adopted = false;
  store::Events(kind).history(id, {mark.version, mark.version + 1}).each([&](const Event& next) {
    is_adopted = next.type() == name_of(catalog::BuiltIn::adopted);
    return false;
  });
  return !mark.is_replaced && is_adopted;
}

}  // namespace

Fields fields_folded(catalog::Kind& kind, TimestampTz until) {
  using store::bit_of;
  Fields fields = bit_of(Field::kind) | bit_of(Field::entity_id) | bit_of(Field::version) |
                  bit_of(Field::type) | bit_of(Field::data);
  if (until != DT_NOEND) fields |= bit_of(Field::recorded_at);
  for (const Reducer& reducer : kind.part<Program>().reducers) fields |= reducer.fields_read();
  return fields;
}

Fault Replayed::add(Owner& owner, const Fold& fold, Event& event) {
  // A history that has lost its beginning, or had it trimmed, starts again with the whole row.
  if (version == 0 && event.type() == name_of(catalog::BuiltIn::adopted) && fold.kind().is_entity) {
    version = event.version() - 1;
  }
  if (version == 0 && event.version() > 1) {
    version = store::Events(fold.kind())
                  .trim_mark(catalog::EntityId::stored(event[Field::entity_id]))
                  .version;
  }
  if (event.version() != version + 1) return version == 0 ? Fault::late_start : Fault::gap;
  // Once here, rather than in every operator that reads it.
  event.set(Field::data, JsonbPGetDatum(event.data()));
  const catalog::EventType* type = fold.upcast(owner, event);
  if (type == nullptr) {
    if (!fold.kind().any_type) return Fault::unknown_type;
  } else if (fold.kind().is_entity) {
    const Reducer& reducer = fold.program().of(*type);
    const Step step = fold.decide(owner, reducer, state, event);
    if (step == Step::no_row) return Fault::no_row;
    if (step == Step::row_exists) return Fault::row_exists;
    fold.apply(owner, step, reducer, state, event);
  }
  ++version;
  return Fault::none;
}

Error Replayed::explain(Fault fault, const Event& event) const {
  const long long at = event.version();
  const char* type = pg::clip(event.type());
  const auto error = [&]() -> Error {
    switch (fault) {
      case Fault::late_start: return {Code::no_history, "the history starts at version %lld", at};
      case Fault::gap:
        return {Code::history_gap, "version %lld is missing", static_cast<long long>(version + 1)};
      case Fault::no_row:
        return {Code::replay_failed, "version %lld, \"%s\", finds no row and has no on_create", at,
                type};
      case Fault::row_exists:
        return {Code::replay_failed, "version %lld, \"%s\", finds a row and has no on_update", at,
                type};
      default: return {Code::replay_failed, "version %lld has the undefined type \"%s\"", at, type};
    }
  };
  return error().about(event.kind(), event.entity_id()).with("version", version + 1);
}

Replayed replay(catalog::Kind& kind, const catalog::EntityId& id, Until until, Observer* observer) {
  kind.require_table();
  if (until.version != PG_INT64_MAX || until.time != DT_NOEND) {
    const store::TrimMark mark = store::Events(kind).trim_mark(id);
    if (mark.version > 0 && (until.version < mark.version || until.time < mark.recorded_at ||
                             (until.version == mark.version && hides_row(kind, id, mark)))) {
      store::Events(kind).refuse_trimmed(id, mark);
    }
  }
  const Fold fold(kind);
  Replayed replayed = Replayed::start(fold, id);
  // Where trimming has reached the end of the earlier life, the history starts as any trimmed one.
  if (until.after > 0 && until.after > store::Events(kind).trim_mark(id).version) {
    replayed = {fold.start(id, until.after), until.after};
  }
  MemoryContext scratch = pg::make_context("journal replay");
  bool in_reducer = false;
  Restarts restarts{id, until};

  const auto add = [&](Owner& owner, Event& event) {
    in_reducer = true;
    const Fault fault = restarts.add(owner, fold, replayed, event);
    in_reducer = false;
    if (fault != Fault::none) replayed.explain(fault, event).raise();
  };
  const Fields fields = observer != nullptr ? all_fields : fields_folded(kind, until.time);
  const auto each_event = [&](auto&& take) {
    store::Events(kind)
        .history(id, {until.after > 0 ? until.after : PG_INT64_MIN, until.version})
        .only(fields)
        .each([&](Event& event) {
          if (until.is_before(event)) return false;
          pg::in_context(scratch, [&] { take(event); });
          MemoryContextReset(scratch);
          return true;
        });
  };
  const auto add_all = [&] {
    if (observer == nullptr) {
      return as_owner(kind,
                      [&](Owner& owner) { each_event([&](Event& event) { add(owner, event); }); });
    }
    each_event([&](Event& event) {
      as_owner(kind, [&](Owner& owner) { add(owner, event); });
      observer->folded(event, replayed);
    });
  };
  pg::rewording(add_all, [&](const ErrorData& error) {
    if (!in_reducer) return;
    Error(Code::replay_failed, "the reducer of version %lld fails: %s",
          static_cast<long long>(replayed.version + 1), pg::clip(error.message, 500))
        .about(kind.name, id.text)
        .with("version", replayed.version + 1)
        .with("cause", unpack_sql_state(error.sqlerrcode))
        .raise();
  });
  MemoryContextDelete(scratch);
  if (tracing) {
    trace("replayed %s %s through version %lld", kind.name.data(), pg::clip(id.text),
          static_cast<long long>(replayed.version));
  }
  return replayed;
}

}  // namespace journal::fold
