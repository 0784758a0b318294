#include "define/managed.h"

#include "common/error.h"
#include "common/settings.h"
#include "fold/replay.h"
#include "fold/row_json.h"
#include "history/all_rows.h"
#include "store/events.h"

namespace journal::define {
namespace {

using catalog::Kind;
using history::Row;

// The columns that this transaction has taken out of the reducers. To be renamed, a column is taken
// out and put back type by type, and its values need not agree with the replay in between.
struct Released {
  MemoryContextCallback forget;
  pg::Vector<std::pair<Oid, int>> columns;
};
Released* released = nullptr;

void note_released(Oid table, int column) {
  pg::in_context(TopTransactionContext, [&] {
    if (released == nullptr) {
      released = pg::make<Released>(MemoryContextCallback{[](void*) { released = nullptr; }});
      MemoryContextRegisterResetCallback(TopTransactionContext, &released->forget);
    }
    released->columns.push_back({table, column});
  });
}

bool was_released(Oid table, int column) {
  return released != nullptr && std::ranges::count(released->columns, std::pair(table, column)) > 0;
}

// Nothing if the events give no row, or cannot be replayed for want of a version or of a type.
// No repair takes a value from such a row.
std::optional<Row> replayed_row(fold::Owner& owner, Kind& kind, const catalog::EntityId& id) {
  const fold::Fold fold(kind);
  fold::Replayed replayed = fold::Replayed::start(fold, id);
  MemoryContext scratch = pg::make_context("journal replay");
  bool is_whole = true;
  store::Events(kind).history(id).each([&](store::Event& event) {
    MemoryContextReset(scratch);
    return is_whole = pg::in_context(
               scratch, [&] { return replayed.add(owner, fold, event) == fold::Fault::none; });
  });
  return is_whole && replayed.state.exists ? std::optional(replayed.state.row) : std::nullopt;
}

[[noreturn]] void refuse(const Kind& kind, const catalog::EntityId& id, int column,
                         const char* fault) {
  const char* name = kind.table.column_name(column);
  Error(Code::bad_definition, "column \"%s\" cannot become managed: %s", name, fault)
      .about(kind.name, id.text)
      .with("column", name)
      .hint("First record its values with journal.adopt_all, naming it in columns, or empty it.")
      .raise();
}

void check_row(fold::Owner& owner, Kind& kind, const Row& row, std::span<const int> columns) {
  const catalog::EntityId id = kind.key.id_of(row.values);
  std::optional<Row> replayed;
  const int first = *std::ranges::find_if(columns, [&](int column) { return !row.nulls[column]; });
  pg::rewording([&] { replayed = replayed_row(owner, kind, id); },
                [&](const ErrorData&) {
                  refuse(kind, id, first, "it has a value in a row whose replay fails");
                });
  if (!replayed) return;
  const Row& defaults = kind.part<fold::Program>().start;
  for (const int column : columns) {
    if (row.nulls[column] || fold::same_value(owner, kind, row, *replayed, column)) continue;
    if (replayed->nulls[column] || !fold::same_value(owner, kind, row, defaults, column)) {
      refuse(kind, id, column, "it holds values that a replay would lose");
    }
  }
}

}  // namespace

void refuse_losing_values(const Kind& kind, std::span<const bool> before,
                          const fold::Columns& after) {
  pg::Vector<int> columns;
  for (int i = 0; i < std::ssize(before); ++i) {
    if (before[i] && !after.managed[i]) note_released(kind.table.oid, i);
    if (!before[i] && after.managed[i] && !was_released(kind.table.oid, i)) columns.push_back(i);
  }
  if (columns.empty() || direct_writes_allowed) return;

  // All the kind's types are read and compiled only if there is a row to replay.
  Kind* whole = nullptr;
  MemoryContext scratch = pg::make_context("journal row");
  fold::as_owner(kind, [&](fold::Owner& owner) {
    // Partitions can be written by name, so all writers are out only once they are locked too.
    history::each_row(kind, ShareLock, [&](const Row& row, store::RowLocation) {
      if (std::ranges::all_of(columns, [&](int column) { return row.nulls[column]; })) return;
      pg::in_context(scratch, [&] {
        if (whole == nullptr) whole = &catalog::lock_kind(kind.name, catalog::Intent::define);
        catalog::with_kind(*whole, [&](Kind& open) { check_row(owner, open, row, columns); });
      });
      MemoryContextReset(scratch);
    });
  });
  MemoryContextDelete(scratch);
}

}  // namespace journal::define
