#include "define/effects.h"

#include "background/duty.h"
#include "catalog/definition.h"
#include "common/error.h"
#include "define/listeners.h"
#include "effect/effect.h"
#include "effect/enqueue.h"
#include "pg/query.h"
#include "stats/count.h"

namespace journal::define {
namespace {

using catalog::Intent;
using catalog::Kind;

void check_options(const EffectDefinition& definition, const char* label) {
  if (definition.handler && definition.service) {
    refuse(label, "it has both a handler and a service", "Define one effect for each.");
  }
  if (definition.max_attempts < 1) {
    refuse(label, "max_attempts is below 1", "Pass 1 for a job that is never tried again.");
  }
  if (effect::microseconds_in(*definition.timeout).value_or(0) < 1000) {
    refuse(label, "timeout is out of range", "Pass an interval from 1 ms to 100 years.");
  }
}

void check_service(std::string_view name, const char* label) {
  static pg::Query query("SELECT FROM journal_private.services WHERE name = $1");
  catalog::lock_definitions("services");
  if (query.run({name}, pg::Sees::latest).empty()) {
    refuse(label, psprintf("there is no %s", catalog::label("service", name)),
           "Define it first, with journal.define_service.");
  }
}

const effect::Effect* present(std::string_view name) {
  AcceptInvalidationMessages();
  return effect::find_effect(name);
}

// Above READ COMMITTED, the trigger that drops an effect's jobs misses those after the snapshot.
void remove_jobs(int32 number) {
  static pg::Query query("DELETE FROM journal_private.jobs WHERE effect = $1");
  query.run({number}, pg::Sees::latest_for_write);
}

int32 next_number(Kind& kind) {
  static pg::Query query("SELECT coalesce(max(number), 0) + 1 FROM journal_private.effects");
  const auto number = query.run({}, pg::Sees::latest)[0].get<int32>(0);
  remove_jobs(number);
  stats::reset_jobs(kind, number);
  return number;
}

// The waiting jobs come under the new definition.
void carry_jobs_over(const effect::Effect& before, const EffectDefinition& now) {
  static pg::Query list(
      "UPDATE journal_private.jobs SET place = version WHERE effect = $1 AND place IS NULL");
  static pg::Query let_go(
      "UPDATE journal_private.jobs SET state = 'q' WHERE effect = $1 AND state = 'h'");
  if (!before.follows_histories() && (now.ordered || now.cancel_on)) {
    list.run({before.number}, pg::Sees::latest_for_write);
  }
  if (before.ordered && !now.ordered) let_go.run({before.number}, pg::Sees::latest_for_write);
  static pg::Query bury(
      "UPDATE journal_private.jobs SET state = 'd' WHERE effect = $1 AND state = 'o'");
  if (before.on_dead != nullptr && !now.on_dead)
    bury.run({before.number}, pg::Sees::latest_for_write);
  before.wake_at_commit();
  before.wake_on_dead_at_commit();
}

void define_on(Kind& kind, EffectDefinition definition, bool replace) {
  const char* label = catalog::label("effect", definition.name);
  const std::array kinds{&kind};
  check_options(definition, label);
  if (definition.cancel_on && definition.cancel_on->empty()) definition.cancel_on.reset();
  for (std::optional<pg::Texts>* types : {&definition.types, &definition.cancel_on}) {
    if (*types) check_types(types->emplace(pg::as_set(**types)), kinds, label);
  }
  const char* handler =
      definition.handler
          ? checked_function(*definition.handler, effect::handler_signature(), kinds, label)
          : nullptr;
  const char* on_dead =
      definition.on_dead
          ? checked_function(*definition.on_dead, effect::on_dead_signature(), kinds, label)
          : nullptr;
  const char* run_at = fold::Expression::qualify(&kind, effect::schedule, definition.run_at,
                                                 psprintf("run_at of %s", label));
  if (definition.service) check_service(*definition.service, label);

  catalog::lock_definitions("effects");
  const effect::Effect* before = present(definition.name);
  if (before != nullptr && before->kind != kind.name) {
    refuse(label, psprintf("it is defined on the kind \"%s\"", before->kind.data()),
           "Choose another name, or call journal.drop_effect first.");
  }
  const catalog::Saved saved =
      catalog::save({.table = "effects",
                     .label = label,
                     .kind = kind.name,
                     .key = {{"name", definition.name}},
                     .given = {{"kind", kind.name},
                               {"handler", handler},
                               {"types", definition.types},
                               {"service", definition.service},
                               {"max_attempts", definition.max_attempts},
                               {"timeout", definition.timeout},
                               {"ordered", definition.ordered},
                               {"run_at", definition.run_at},
                               {"cancel_on", definition.cancel_on},
                               {"on_dead", on_dead}},
                     .derived = {{"number", before != nullptr ? before->number : next_number(kind)},
                                 {"run_at_sql", run_at},
                                 {"search_path", pg::current_search_path()}}},
                    replace);
  if (definition.on_dead || ((definition.handler || definition.service) &&
                             (before == nullptr || before->is_for_application()))) {
    check_worker_limit(label);
  }
  if (before != nullptr && saved == catalog::Saved::replaced) carry_jobs_over(*before, definition);
}

}  // namespace

void check_worker_limit(const char* label) {
  static pg::Query count(R"(
    SELECT (SELECT count(handler) + count(service) + count(on_dead) FROM journal_private.effects)
         + (SELECT count(*) FROM journal_private.projections WHERE mode = 'async'))");
  // Definers of both sorts take this lock, or two of them could each find room for the last one.
  catalog::lock_definitions("effects");
  constexpr int64 limit = background::max_defined_tasks;
  if (count.run({}, pg::Sees::latest)[0].get<int64>(0) <= limit) return;
  Error(Code::limit_exceeded,
        "%s: the worker runs at most " INT64_FORMAT " effects and async projections", label, limit)
      .with("limit", limit)
      .hint("Let one handler serve several event types, or use another database.")
      .raise();
}

void define_effect(EffectDefinition definition, bool replace) {
  catalog::check_name("effect", definition.name);
  catalog::with_kind(definition.kind, Intent::define,
                     [&](Kind& kind) { define_on(kind, definition, replace); });
}

void drop_effect(std::string_view name, bool if_exists) {
  // The kind's lock comes first, and the name may pass to another kind while this waits for it.
  const effect::Effect* dropped = present(name);
  for (std::string_view locked; dropped != nullptr && dropped->kind != locked;
       dropped = present(name)) {
    locked = dropped->kind;
    catalog::lock_stored_kind(locked, Intent::define);
    catalog::lock_definitions("effects");
  }
  if (dropped == nullptr) {
    if (if_exists) return;
    effect::refuse_unknown_effect(name);
  }
  remove_jobs(dropped->number);
  catalog::remove(
      {.table = "effects", .label = catalog::label("effect", name), .key = {{"name", name}}},
      if_exists);
}

}  // namespace journal::define
