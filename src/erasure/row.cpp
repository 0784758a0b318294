#include "erasure/row.h"

#include "erasure/built_in.h"
#include "fold/row_json.h"
#include "pg/json.h"
#include "pg/transaction.h"
#include "recovery/repair.h"
#include "recovery/verify.h"
#include "store/events.h"
#include "store/statement.h"
#include "write/recording.h"
#include "write/row_writer.h"

namespace journal::erasure {
namespace {

using catalog::Kind;
using history::History;

// What a damaged history still gives: holes are passed over, and so are events that fail.
fold::State replay_what_is_left(const History& history) {
  const fold::Fold fold(history.kind);
  fold::Replayed replayed = fold::Replayed::start(fold, history.id);
  const auto add = [&](fold::Owner& owner, store::Event& event) {
    replayed.version = event.version() - 1;
    const fold::Fault fault = replayed.add(owner, fold, event);
    if (fault != fold::Fault::no_row && fault != fold::Fault::row_exists) return;
    replayed.state.exists = !replayed.state.exists;
    replayed.add(owner, fold, event);
  };
  MemoryContext scratch = pg::make_context("journal replay");
  store::Events(history.kind).history(history.id).each([&](store::Event& event) {
    pg::in_context(scratch, [&] {
      pg::attempt_raising_transient(
          [&] { fold::as_owner(history.kind, [&](fold::Owner& owner) { add(owner, event); }); });
    });
    MemoryContextReset(scratch);
    return true;
  });
  MemoryContextDelete(scratch);
  return replayed.state;
}

// A stored row may break such a constraint, and then takes no update at all.
bool has_unvalidated_check(const Kind& kind) {
  const TupleConstr* constraints = kind.table.columns->constr;
  return constraints != nullptr &&
         !std::all_of(constraints->check, constraints->check + constraints->num_check,
                      [](const ConstrCheck& check) { return check.ccvalid; });
}

void write_row(History& history, const std::optional<history::Row>& row) {
  const history::Access access(history.kind);
  store::as_one_statement([&] {
    if (!row) return write::delete_row(history, access);
    write::store_row(history, *row, history.kind.part<fold::Program>().managed, access);
    write::record_trigger_changes(history, *row);
  });
}

// Returns the error of a constraint that refuses what `write` stores, which is then undone.
template <class Write>
ErrorData* refusal_of(History& history, Write&& write) {
  const History saved = history;
  ErrorData* error = pg::attempt(write);
  if (error == nullptr) return nullptr;
  if (ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION) {
    pg::raise_again(error);
  }
  history.row = saved.row;
  history.row_location = saved.row_location;
  return error;
}

}  // namespace

RowErasure::RowErasure(History& history) : history_(history) {
  ErrorData* error = pg::attempt_raising_transient([&] {
    const fold::Replayed replayed = recovery::replay_whole(history);
    before_ = replayed.state;
    agreed_ = recovery::row_agrees(history.kind, recovery::row_of(history), replayed);
  });
  if (error == nullptr) return;
  damage_ = error;
  if (history.row) before_ = replay_what_is_left(history);
}

// Unset if no column changes.
std::optional<history::Row> RowErasure::erased_row(const fold::State& after,
                                                   RemovedValues& removed) const {
  Kind& kind = history_.kind;
  const std::span<const bool> managed = kind.part<fold::Program>().managed;
  const history::Row& stored = *history_.row;
  const history::Row row = history::Row::blank(kind);
  std::copy_n(stored.values, managed.size(), row.values);
  std::copy_n(stored.nulls, managed.size(), row.nulls);
  const std::span<const bool> changed(row.assigned, managed.size());

  fold::as_owner(kind, [&](fold::Owner& owner) {
    const auto holds_removed_value = [&](int i) {
      owner.meet({.formats = true, .user_code = true}, pg::safe_search_path);
      return removed.occur_in(pg::to_json(
          {TupleDescAttr(kind.table.columns, i)->atttypid, stored.values[i], stored.nulls[i]}));
    };
    for (int i = 0; i < static_cast<int>(managed.size()); ++i) {
      if (!managed[i] || kind.is_bookkeeping(i)) continue;
      if (fold::same_value(owner, kind, stored, after.row, i)) continue;
      // The replay of a damaged history is trusted only with a column that it got right before.
      const bool is_affected =
          !fold::same_value(owner, kind, before_.row, after.row, i) &&
          (damage_ == nullptr || fold::same_value(owner, kind, stored, before_.row, i));
      if (!is_affected && !holds_removed_value(i)) continue;
      row.values[i] = after.row.values[i];
      row.nulls[i] = after.row.nulls[i];
      row.assigned[i] = true;
    }
    // A reducer may have changed a value on its way into the row, as lower() does.
    owner.meet({.formats = true, .user_code = true}, pg::safe_search_path);
    removed.add(fold::columns_json(kind, stored, changed), fold::columns_json(kind, row, changed));
  });
  if (std::ranges::find(changed, true) == changed.end()) return std::nullopt;
  return row;
}

// Deletes the row if `row` is unset. The usual case takes no subtransaction, of which forget_meta
// would need one for each history.
const ErrorData* RowErasure::store(const std::optional<history::Row>& row) {
  if (agreed_ && !has_unvalidated_check(history_.kind)) {
    write_row(history_, row);
    return nullptr;
  }
  ErrorData* refusal = refusal_of(history_, [&] { write_row(history_, row); });
  if (refusal == nullptr || !agreed_) return refusal;
  // The erased form is to blame if the row can be stored as it is.
  const std::optional<history::Row> unchanged = history_.row;
  if (refusal_of(history_, [&] { write_row(history_, unchanged); }) == nullptr) {
    pg::raise_again(refusal);
  }
  return refusal;
}

const ErrorData* RowErasure::finish(RemovedValues& removed) {
  // An erased list needs no history to reach the row.
  if (history_.head.version == 0 && !listed_columns(history_.kind, history_.id.text).empty()) {
    return nullptr;
  }
  if (history_.head.version == 0 || (damage_ != nullptr && !history_.row)) return damage_;
  // A trigger on the events table may have changed the application's columns.
  if (history_.row) history::refresh_row(history_);
  const ErrorData* refusal = nullptr;
  pg::as_new_statement([&] {
    const fold::State after =
        damage_ != nullptr ? replay_what_is_left(history_) : recovery::replay_whole(history_).state;
    // These two happen where delete_when read the erased data.
    const bool is_deleted = damage_ == nullptr && before_.exists && !after.exists;
    const bool is_revived = !before_.exists && after.exists;
    if (!history_.row) {
      if (is_revived) refusal = refusal_of(history_, [&] { recovery::mend(history_); });
    } else if (is_deleted) {
      refusal = store(std::nullopt);
    } else if (const std::optional<history::Row> row = erased_row(after, removed)) {
      refusal = store(row);
    }
  });
  return damage_ != nullptr ? damage_ : refusal;
}

}  // namespace journal::erasure
