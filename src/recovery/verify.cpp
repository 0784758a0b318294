#include "recovery/verify.h"

#include "fold/row_json.h"

namespace journal::recovery {
namespace {

Jsonb* state_json(catalog::Kind& kind, const fold::Replayed& replayed) {
  return fold::managed_json(kind, replayed.state.exists ? &replayed.state.row : nullptr);
}

}  // namespace

fold::Replayed replay_history(const store::History& history, fold::Until until,
                              fold::Observer* observer) {
  if (history.head.version > 0) return fold::replay(history.kind, history.id, until, observer);
  if (history.row) {
    pg::Error(pg::Code::no_history, "the row has no events")
        .about(history.kind.name, history.id.text)
        .raise();
  }
  return {};
}

bool row_agrees(const store::History& history, const fold::Replayed& replayed) {
  if (!history.row || !replayed.state.exists)
    return history.row.has_value() == replayed.state.exists;
  bool same = false;
  fold::as_owner(history.kind, [&](fold::Owner& owner) {
    same = fold::same_managed_values(owner, history.kind, *history.row, replayed.state.row);
  });
  return same;
}

Jsonb* replay(std::string_view kind, pg::Value entity_id, fold::Until until) {
  Jsonb* row = nullptr;
  with_readable_history(kind, entity_id, [&](const store::History& history) {
    row = state_json(history.kind, replay_history(history, until));
  });
  return row;
}

Verdict verify(std::string_view kind, pg::Value entity_id) {
  Verdict verdict{};
  with_readable_history(kind, entity_id, [&](const store::History& history) {
    const fold::Replayed replayed = replay_history(history);
    verdict = {row_agrees(history, replayed), state_json(history.kind, replayed),
               fold::managed_json(history.kind, history.row ? &*history.row : nullptr)};
  });
  return verdict;
}

}  // namespace journal::recovery
