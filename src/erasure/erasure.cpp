#include "erasure/erasure.h"

#include "common/error.h"
#include "common/settings.h"
#include "erasure/built_in.h"
#include "erasure/copies.h"
#include "erasure/kept_values.h"
#include "erasure/row.h"
#include "pg/json.h"
#include "pg/transaction.h"
#include "store/archive.h"
#include "store/events.h"
#include "store/statement.h"
#include "tag/reindex.h"

namespace journal::erasure {
namespace {

using catalog::Intent;
using catalog::Kind;
using history::History;
using store::Event;
using store::Field;

std::span<Kind*> owned_kinds(std::optional<pg::Texts> names, Intent intent) {
  pg::Vector<Kind*> kinds;
  const auto take = [&](std::string_view name) {
    Kind* kind = catalog::find_kind(name, intent);
    if (kind == nullptr) return false;
    pg::require_ownership(kind->governing().oid);
    kinds.push_back(kind);
    return true;
  };
  if (!names) {
    for (const catalog::StoredKind& stored : catalog::stored_kinds()) take(stored.name);
  }
  for (const std::string_view name : names.value_or(pg::Texts{})) {
    if (!take(name)) catalog::refuse_unknown_kind(name);
  }
  return {kinds.data(), kinds.size()};
}

bool has_data(const Event& event) {
  Jsonb* data = event.data();
  JsonbValue scalar;
  return JsonbExtractScalar(&data->root, &scalar) ? scalar.type != jbvNull
                                                  : JB_ROOT_COUNT(data) > 0;
}

}  // namespace

std::span<Kind*> lock_owned_kinds(std::optional<pg::Texts> names) {
  lock_projections_of(owned_kinds(names, Intent::read));
  return owned_kinds(names, Intent::write);
}

void Erasure::finish() {
  if (unerasable.empty()) {
    if (!is_dry_run) clear_answers_holding(removed);
    return;
  }
  std::ranges::sort(unerasable);
  StringInfo names = makeStringInfo();
  pg::JsonBuilder types;
  types.array();
  for (const auto& [kind, type] : unerasable) {
    appendStringInfo(names, "%s\"%s\" of %s", names->len > 0 ? ", " : "", pg::clip(type),
                     kind.data());
    types.value(type);
  }
  Error error(Code::not_erasable, "these event types have no erased form: %s", names->data);
  if (unerasable[0].first == unerasable.back().first) error.about(unerasable[0].first, entity_id);
  error.with_json("types", pg::json_text(types.end_array().finish())).raise();
}

KindErasure::KindErasure(Erasure& erasure, Kind& kind)
    : erasure_(erasure),
      kind_(kind),
      access_(kind),
      meta_form_(kind),
      read_models_(kind),
      recipients_(kind, erasure.remains),
      amendment_(kind) {
  store::hold_off_trims(kind);
}

History KindErasure::lock(const catalog::EntityId& id) const {
  History history = history::lock_history(kind_, id, access_, history::OtherSpelling::ignore);
  // A misspelled id is refused, so that it cannot pass for a history with nothing to erase.
  if (history.version() == 0) history::lock_history(kind_, id, access_);
  return history;
}

// Events whose id is no value of the key have no row, and need no lock, since no write reaches
// them.
History KindErasure::lock_stored(Datum id_text) const {
  auto id = catalog::EntityId::stored(id_text);
  ErrorData* error = pg::attempt_raising_transient([&] { id = kind_.key.parse_stored(id_text); });
  if (error == nullptr) {
    return history::lock_history(kind_, id, access_, history::OtherSpelling::ignore);
  }
  return {kind_, id};
}

void KindErasure::note_unerasable(std::string_view type) {
  auto& types = erasure_.unerasable;
  if (std::ranges::count(types, std::pair(kind_.name, type)) > 0) return;
  pg::in_context(erasure_.memory, [&] {
    types.push_back({pg::c_string(kind_.name), pg::c_string(type)});
  });
}

// False if there is no form to apply.
bool KindErasure::apply_forms(Event& event) {
  bool has_form = false;
  fold::as_owner(kind_, [&](fold::Owner& owner) {
    if (erasure_.parts == Parts::data_and_meta) {
      has_form = erase_data(owner, kind_, event);
      if (!has_form && has_data(event)) note_unerasable(event.type());
    }
    has_form |= meta_form_.erase(owner, event);
  });
  return has_form;
}

// Stores the event's erased form, unless that is stored and stamped already.
void KindErasure::erase_event(const Event& stored, TimestampTz now, RemovedValues& removed) {
  Event event = stored;
  const bool is_stamped = !stored.is_null(Field::erased_at);
  // A form that reads the stamp must give the same the next time.
  if (!is_stamped) event.set(Field::erased_at, TimestampTzGetDatum(now));
  if (!apply_forms(event) || !erasure_.unerasable.empty()) return;
  const bool is_same = event.type() == stored.type() &&
                       pg::same_json(event.data(), stored.data()) &&
                       pg::same_json(event.meta(), stored.meta());
  // What an earlier erasure could not reach is still out there.
  if (erasure_.parts == Parts::data_and_meta) {
    if (is_stamped || !is_same) recipients_.note_readers_of(stored);
    recipients_.note_columns_of(event);
  }
  if (is_stamped && is_same) return;

  removed.add(stored.data(), event.data());
  removed.add(stored.meta(), event.meta());
  if (!erasure_.is_dry_run) read_models_.note(stored, event);
  amendment_.before_rewrite(stored, event);
  store::as_one_statement([&] { store::Events(kind_).rewrite(event); });
  ++events_;
}

bool KindErasure::erase(History& history, Choice is_chosen) {
  const int64 events_before = events_;
  RemovedValues removed;
  std::optional<RowErasure> row;
  // Otherwise the row may have passed to somebody else since the chosen events.
  bool is_newest_chosen = true;
  pg::as_new_statement([&] {
    if (kind_.has_table()) row.emplace(history);
    const TimestampTz now = GetCurrentTimestamp();
    MemoryContext scratch = pg::make_context("journal erasure");
    store::Events(kind_).history(history.id).each([&](const Event& event) {
      pg::in_context(scratch, [&] {
        is_newest_chosen = is_chosen(event);
        if (is_newest_chosen) erase_event(event, now, removed);
      });
      MemoryContextReset(scratch);
      return true;
    });
    MemoryContextDelete(scratch);
  });
  // The call is going to fail, and goes on only to name all the types.
  if (!erasure_.unerasable.empty()) return true;

  const ErrorData* obstacle = row ? row->finish(removed) : nullptr;
  if (erasure_.parts == Parts::data_and_meta) {
    if (is_newest_chosen) erase_unrecorded_columns(history, removed);
    if (obstacle != nullptr && history.row)
      erasure_.remains.add("row", history.id.text, kind_.name);
    pg::as_new_statement([&] { recipients_.note_row(history, is_newest_chosen); });
  }
  erasure_.removed.add(removed);
  if (obstacle != nullptr && history.row) {
    ereport(WARNING, (errcode(obstacle->sqlerrcode),
                      errmsg("the row of %s %s cannot be repaired, and may keep erased values",
                             kind_.name.data(), pg::clip(history.id.text)),
                      errhint("journal.repair says why. Clear the row with an event.")));
  }
  if (events_ > events_before) {
    ++histories_;
    tag::reindex_history(kind_, history.id);
  }
  clear_copies(kind_, history.id);
  if (erasure_.parts == Parts::data_and_meta)
    erase_kept_values(kind_, history.id, removed, erasure_.remains);
  read_models_.tell();
  trace("erased %lld events of %s %s", static_cast<long long>(events_ - events_before),
        kind_.name.data(), pg::clip(history.id.text));
  return obstacle == nullptr;
}

void KindErasure::finish(const audit::Entry& entry) {
  recipients_.finish();
  amendment_.finish(entry);
}

}  // namespace journal::erasure
