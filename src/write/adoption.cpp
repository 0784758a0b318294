#include "write/adoption.h"

#include "audit/log.h"
#include "common/error.h"
#include "fold/replay.h"
#include "fold/row_json.h"
#include "idempotency/sources.h"
#include "pg/json.h"
#include "write/drafts.h"
#include "write/row_writer.h"

namespace journal::write {
namespace {

using catalog::Kind;
using history::History;
using store::Event;

history::Row row_built_by(fold::Owner& owner, const History& history, Event event) {
  Kind& kind = history.kind;
  const fold::Fold fold(kind);
  fold::Replayed replayed = fold::Replayed::start(fold, history.id);
  const fold::Fault fault = replayed.add(owner, fold, event);
  if (fault != fold::Fault::none) {
    replayed.explain(fault, event).hint("Adopt with an event type that has on_create.").raise();
  }
  if (kind.has_upcasts) {
    check_data(kind, history.id, *kind.find_type(event.type()), event.data(), 0);
  }
  return replayed.state.row;
}

[[noreturn]] void refuse_other_value(const History& history, const history::Row& built,
                                     const history::Row& row, int column) {
  const char* name = history.kind.table.column_name(column);
  const auto text_in = [&](const history::Row& source) {
    std::optional<JsonbValue> value =
        pg::member(&fold::managed_json(history.kind, &source)->root, name);
    return value ? pg::json_text(JsonbValueToJsonb(&*value)) : "null";
  };
  const char* expected = text_in(built);
  const char* actual = text_in(row);
  Error(Code::value_mismatch, "the event gives %s for column \"%s\", but the row has %s",
        pg::clip(expected), name, pg::clip(actual))
      .about(history.kind.name, history.id.text)
      .with("column", name)
      .with("expected", expected)
      .with("actual", actual)
      .hint("Define an event whose on_create sets every managed column from its data.")
      .raise();
}

void check_rebuilds(const History& history, const Event& event, const history::Row& row) {
  Kind& kind = history.kind;
  const std::span<const bool> managed = kind.part<fold::Program>().managed;
  history::Row built{};
  std::optional<int> differing;
  fold::as_owner(kind, [&](fold::Owner& owner) {
    built = row_built_by(owner, history, event);
    for (int i = 0; !differing && i < static_cast<int>(managed.size()); ++i) {
      if (managed[i] && i != kind.version_column && !fold::same_value(owner, kind, built, row, i)) {
        differing = i;
      }
    }
  });
  if (differing) refuse_other_value(history, built, row, *differing);
}

}  // namespace

void check_adoptable(const History& history) {
  if (history.head.version > 0) {
    Error(Code::conflict, "the history already has events, through version %lld",
          static_cast<long long>(history.head.version))
        .about(history.kind.name, history.id.text)
        .with("expected", int64{0})
        .with("actual", history.head.version)
        .hint("Adopt a row once, before anything is appended to it.")
        .raise();
  }
  if (!history.row) {
    Error(Code::no_row, "there is no row to adopt")
        .about(history.kind.name, history.id.text)
        .hint("Create a new entity with journal.append.")
        .raise();
  }
}

void adopt_row(History& history, const Event& event) {
  Kind& kind = history.kind;
  const history::Row row = history.row.value_or(history::Row{});
  check_rebuilds(history, event, row);
  if (row.version(kind, 1) == 1) return;
  history.row_location = store_version(kind, history.row_location, 1);
  row.set_version(kind, 1);
}

int64 adopt(std::string_view kind_name, pg::Value entity_id, Draft draft) {
  catalog::with_kind(kind_name, catalog::Intent::write, [&](Kind& kind) {
    pg::require_ownership(kind.governing().oid);
    kind.require_table();
    Change change{idempotency::parse_and_note(kind, entity_id), {&draft, 1}};
    change.has_effects = false;
    check_draft(kind, change.id, draft, 0);
    draft.meta = checked_meta(draft.meta);
    pg::as_table_owner(kind.owner, [&] {
      const history::Access access(kind);
      Commit(kind, access, Source::adoption).run({&change, 1});
    });
    audit::record({"adopt", kind.name, change.id.text});
  });
  return 1;
}

}  // namespace journal::write
