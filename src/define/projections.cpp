// A projection is born following a cursor, with its kinds' writers held. An inline one then catches
// up and is handed to the writers, so each event is either there to be read or projected by its
// writer. A replaced one goes on from where it stood.
#include "define/projections.h"

#include "catalog/definition.h"
#include "define/effects.h"
#include "define/listeners.h"
#include "pg/transaction.h"
#include "projection/cursor.h"
#include "projection/inline.h"
#include "projection/locks.h"
#include "store/merge.h"

namespace journal::define {
namespace {

using projection::Projection;

// The present definition, if any, once the caller has its lock. Only its owner gets to wait.
const Projection* claim(std::string_view name) {
  PreventCommandIfReadOnly("a journal definition");
  if (projection::is_projecting() || projection::handler_calls.depth() > 0) {
    refuse(catalog::label("projection", name), "it cannot change in the middle of a write",
           "Define and drop projections in a migration.");
  }
  const auto owned = [&] {
    const Projection* found = projection::find(name);
    if (found != nullptr) projection::require_ownership(found->kinds);
    return found;
  };
  owned();
  projection::lock_projection(name);
  return owned();
}

void place_cursor(const ProjectionDefinition& definition, const Projection* before) {
  if (before != nullptr && before->follows) {
    const projection::Cursor cursor = projection::cursor_of(*before);
    return projection::move_cursor(definition.name, cursor.after_seq, cursor.live_after);
  }
  if (before == nullptr && definition.backfill) {
    store::require_untrimmed(projection::lock_kinds(definition.kinds), 0);
  }
  const int64 newest =
      projection::newest_event(definition.kinds, projection::Among::committed_and_own).seq;
  if (before == nullptr && !definition.backfill)
    projection::set_skipped_through(definition.name, newest);
  projection::move_cursor(definition.name, before == nullptr && definition.backfill ? 0 : newest,
                          newest);
}

void fill(Projection& defined) {
  background::with_progress("define_projection", defined.name, [&](background::Progress& progress) {
    pg::as_new_statement([&] {
      progress.begin("backfilling",
                     projection::count_events(defined, projection::cursor_of(defined).after_seq));
    });
    projection::stop_following(defined, DT_NOEND, &progress);
  });
}

}  // namespace

void define_projection(ProjectionDefinition definition, bool replace) {
  catalog::check_name("projection", definition.name);
  const char* label = catalog::label("projection", definition.name);
  if (definition.mode != "inline" && definition.mode != "async") {
    refuse(label, psprintf("there is no mode \"%s\"", pg::clip(definition.mode)),
           "Pass 'inline' or 'async'.");
  }
  if (definition.kinds.empty()) refuse(label, "kinds is empty", "Name at least one kind.");
  definition.kinds = pg::as_set(definition.kinds);
  projection::require_ownership(definition.kinds);
  const Kinds kinds = projection::lock_kinds(definition.kinds);
  if (definition.types) {
    definition.types = pg::as_set(*definition.types);
    check_types(*definition.types, kinds, label);
  }
  const bool takes_array = projection::names_array_handler(definition.handler);
  const char* handler = checked_function(
      definition.handler,
      takes_array ? projection::array_handler_signature() : projection::handler_signature(), kinds,
      label);
  const char* reset = definition.reset
                          ? checked_function(*definition.reset, projection::reset_signature(),
                                             kinds.first(1), label)
                          : nullptr;
  const char* on_forget =
      definition.on_forget
          ? checked_function(*definition.on_forget, projection::on_forget_signature(), kinds, label)
          : nullptr;

  const Projection* before = claim(definition.name);
  const catalog::Saved saved =
      catalog::save({.table = "projections",
                     .label = label,
                     .key = {{"name", definition.name}},
                     .given = {{"kinds", definition.kinds},
                               {"types", definition.types},
                               {"handler", handler},
                               {"takes_array", takes_array},
                               {"reset", reset},
                               {"mode", definition.mode},
                               {"on_forget", on_forget}},
                     .derived = {{"search_path", pg::current_search_path()}, {"follows", true}}},
                    replace);
  if (saved == catalog::Saved::unchanged && !replace) return;

  projection::WriterHold().take(before != nullptr ? pg::as_set(definition.kinds, before->kinds)
                                                  : definition.kinds);
  place_cursor(definition, before);
  CommandCounterIncrement();
  if (definition.mode == "inline") {
    fill(projection::named(definition.name));
  } else {
    if (before == nullptr || !before->is_async) check_worker_limit(label);
    background::wake_at_commit(projection::task_id(definition.name));
  }
}

void drop_projection(std::string_view name, bool if_exists) {
  if (const Projection* dropped = claim(name)) {
    projection::WriterHold().take(dropped->kinds);
    projection::drop_cursor(name);
  }
  catalog::remove({.table = "projections",
                   .label = catalog::label("projection", name),
                   .key = {{"name", name}}},
                  if_exists);
}

}  // namespace journal::define
