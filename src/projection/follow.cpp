#include "projection/follow.h"

#include "background/work.h"
#include "history/access.h"
#include "pg/transaction.h"
#include "projection/cursor.h"
#include "projection/locks.h"
#include "sequence/waiters.h"
#include "store/merge.h"

namespace journal::projection {
namespace {

using background::Due;

pg::Texts tasks() {
  pg::Vector<std::string_view> names;
  for (const Projection& projection : all()) {
    if (projection.follows) names.push_back(pstrdup(projection.name));
  }
  return names;
}

Due after_backoff(int32 failures) {
  constexpr int64 first_ms = 100;
  constexpr int64 longest_ms = 30'000;
  return background::due_in(std::min(first_ms << std::min(failures - 1, 20), longest_ms));
}

// The events before the one that failed were rolled back with it. They are applied by themselves,
// so that the projection stops right at the failure.
Due stop_at_failure(Projection& projection, Cursor cursor, Replay batch, ErrorData* error) {
  std::optional<int64> failed_seq = batch.failed_seq;
  while (batch.failed_seq && batch.after > cursor.after_seq) {
    batch = {.after = cursor.after_seq, .through = batch.after, .live_after = cursor.live_after};
    if (ErrorData* earlier = pg::attempt([&] { advance(projection, batch); })) {
      error = earlier;
      failed_seq = batch.failed_seq;
    } else {
      cursor.failures = 0;
    }
  }
  cursor.retry_at = after_backoff(++cursor.failures);
  record_failure(projection.name, cursor, failed_seq, *error);
  ereport(LOG, (errcode(error->sqlerrcode),
                errmsg("journal: %s failed: %s", projection.label, error->message)));
  return cursor.retry_at;
}

// An open writer of any kind can keep the horizon below this projection's committed events, and its
// end wakes only the tasks of its own kind. So while events wait, the task looks again by the
// clock, and less often the longer they have waited.
Due when_settled(const Projection& projection, int64 after_seq) {
  const Newest newest = newest_event(projection.kinds, Among::committed);
  if (newest.seq <= after_seq) return background::when_woken;
  const int64 waited_ms = (GetCurrentTimestamp() - newest.recorded_at) / 1000;
  return background::due_in(std::clamp<int64>(waited_ms / 4, 1, 200));
}

// Null if it is not the worker's to run.
Projection* following(std::string_view name) {
  Projection* projection = find(name);
  return projection != nullptr && projection->follows ? projection : nullptr;
}

struct Outcome {
  Due due;
  bool may_go_inline = false;
};

Outcome run_batch(std::string_view name) {
  // Whoever has the lock, such as a rebuild, may be cancelled without waking this task. So it looks
  // again by the clock.
  if (!try_lock_projection(name)) return {background::due_in(100)};
  Projection* projection = following(name);
  if (projection == nullptr) return {background::when_woken};
  const Cursor cursor = cursor_of(*projection);
  if (cursor.retry_at > GetCurrentTimestamp()) return {cursor.retry_at};

  // If a deferred constraint failed at commit, nothing would say which event broke it.
  pg::stop_deferring_triggers();
  Replay batch = next_batch(cursor);
  bool finished = false;
  if (ErrorData* error = pg::attempt([&] { finished = advance(*projection, batch); })) {
    return {stop_at_failure(*projection, cursor, batch, error)};
  }
  if (!finished) return {background::at_once};
  return {when_settled(*projection, batch.after), !projection->is_async};
}

// Hands an inline projection back to its writers, after a rebuild that did not get that far. The
// hold is kept from one batch to the next, so that each try waits longer.
Due finish_rebuild(std::string_view name) {
  static WriterHold hold;
  if (!try_lock_projection(name)) return background::due_in(100);
  Projection* projection = following(name);
  if (projection == nullptr || projection->is_async) return background::at_once;
  if (!hold.try_to_take(projection->kinds)) return background::at_once;
  hold = {};
  stop_following(named(name), brief_deadline());
  return background::at_once;
}

Due run(std::string_view name) {
  Outcome outcome{};
  background::transact([&] { outcome = run_batch(name); });
  if (outcome.may_go_inline) background::transact([&] { outcome.due = finish_rebuild(name); });
  return outcome.due;
}

void require_some_privilege(const Projection& projection) {
  const auto is_granted = [](catalog::Kind* kind) {
    return history::Access(*kind).has_any(ACL_SELECT | history::any_write);
  };
  if (std::ranges::none_of(lock_kinds(projection.kinds), is_granted)) {
    pg::deny("permission denied for %s", projection.label);
  }
}

bool has_reached(std::string_view name, int64 seq) {
  const std::optional<Cursor> cursor = find_cursor(name);
  // One commit removes the cursor and turns the projection inline. So a missing cursor is followed
  // by a look at the definition, which then sees that commit too.
  return cursor ? cursor->after_seq >= seq : !named(name).follows;
}

}  // namespace

background::Duty duty() {
  return {.topic = task_topic, .process = background::Process::runner, .tasks = tasks, .run = run};
}

CatchUp catch_up(std::string_view name) {
  Projection* projection = following(name);
  if (projection == nullptr) return {};
  const Cursor cursor = cursor_of(*projection);
  pg::stop_deferring_triggers();
  Replay rest{.after = cursor.after_seq, .live_after = cursor.live_after};
  ErrorData* error = pg::attempt_raising_transient([&] { advance(*projection, rest); });
  if (error != nullptr) stop_at_failure(*projection, cursor, rest, error);
  const int64 after_seq = cursor_of(*projection).after_seq;
  return {after_seq, after_seq != cursor.after_seq, error != nullptr};
}

bool wait_for(std::string_view name, TimestampTz deadline) {
  const Projection& projection = named(name);
  require_some_privilege(projection);
  const int64 target = newest_event(projection.kinds, Among::committed).seq;
  MemoryContext scratch = pg::make_context("journal wait");
  for (bool first = true;; first = false) {
    const sequence::WakeRequest request = sequence::WakeRequest::take();
    if (pg::in_context(scratch, [&] { return has_reached(name, target); })) return true;
    MemoryContextReset(scratch);
    if (first) background::wake_now(task_id(name));
    if (GetCurrentTimestamp() >= deadline || !request.wait_until(deadline)) return false;
  }
}

std::optional<int64> lag(std::string_view name) {
  const Projection* projection = find(name);
  if (projection == nullptr) return std::nullopt;
  const std::optional<Cursor> cursor = find_cursor(name);
  return cursor ? count_events(*projection, cursor->after_seq) : 0;
}

std::optional<pg::Instant> oldest_due(std::string_view name) {
  const Projection* projection = find(name);
  const std::optional<Cursor> cursor = find_cursor(name);
  if (projection == nullptr || !cursor) return std::nullopt;
  std::optional<pg::Instant> oldest;
  store::each_merged_event(lock_kinds(projection->kinds), cursor->after_seq, PG_INT64_MAX,
                           [&](const catalog::Kind& /*kind*/, const store::Event& event) {
                             oldest = pg::Instant{event.recorded_at()};
                             return false;
                           });
  return oldest;
}

}  // namespace journal::projection
