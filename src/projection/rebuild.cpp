#include "projection/rebuild.h"

#include "common/error.h"
#include "pg/transaction.h"
#include "projection/cursor.h"
#include "projection/locks.h"
#include "store/merge.h"
#include "store/provenance.h"

namespace journal::projection {
namespace {

using background::Progress;

Projection& owned(const char* name) {
  Projection& projection = named(name);
  require_ownership(projection.kinds);
  return projection;
}

Projection& resettable(const char* name) {
  Projection& projection = owned(name);
  if (!projection.reset) {
    Error(Code::bad_definition, "%s has no reset", projection.label)
        .hint("Define it with reset => a function that empties its read model.")
        .raise();
  }
  store::require_untrimmed(lock_kinds(projection.kinds), 0);
  return projection;
}

void switch_to_cursor(const char* name) {
  const Projection& projection = resettable(name);
  background::wake_at_commit(task_id(name));
  if (projection.follows) return;
  WriterHold().take(projection.kinds);
  start_following(projection);
}

// This needs a transaction of its own. If the writers were still held, the reset's TRUNCATE would
// wait for a writer that has read the read model, while that writer waits for the hold.
void reset(Projection& projection) {
  const std::optional<Cursor> cursor = find_cursor(projection.name);
  const int64 live_after = cursor ? std::max(cursor->after_seq, cursor->live_after)
                                  : newest_event(projection.kinds, Among::committed).seq;
  const Oid owner = lock_kinds(projection.kinds)[0]->owner;
  HandlerCall call{projection, true};
  handler_calls.run(call, [&] {
    catalog::as_owner_for_operator(owner, projection.search_path, [&] {
      store::with_provenance({}, [&] { projection.reset->call({}); });
    });
  });
  set_skipped_through(projection.name, 0);
  move_cursor(projection.name, 0, live_after);
}

// Until the cursor is at `goal` or at the horizon.
void advance_to(pg::Batches& batches, const char* name, int64 goal, Progress& progress) {
  for (bool done = false; !done;) {
    batches.run([&] {
      Projection& projection = owned(name);
      Replay batch = next_batch(cursor_of(projection));
      batch.progress = &progress;
      done = advance(projection, batch) || batch.after >= goal;
    });
  }
}

void switch_to_inline(pg::Batches& batches, const char* name, Progress& progress) {
  WriterHold hold;
  for (bool done = false; !done;) {
    advance_to(batches, name, PG_INT64_MAX, progress);
    batches.run([&] {
      if (!hold.try_to_take(owned(name).kinds)) return;
      hold = {};
      done = stop_following(owned(name), brief_deadline(), &progress);
    });
  }
}

}  // namespace

int64 rerun(pg::Batches& batches, const char* name, int64 after_seq, int64 batch_size) {
  Replay replay{.after = after_seq, .max_count = batch_size};
  background::with_progress("rerun", name, [&](Progress& progress) {
    replay.progress = &progress;
    batches.run([&] {
      // Only an owner may wait for the lock, and the definition can change during that wait.
      owned(name);
      lock_projection(name);
      const Projection& projection = owned(name);
      // What the projection has not seen yet is left to the worker.
      replay.through = projection.follows ? cursor_of(projection).after_seq
                                          : newest_event(projection.kinds, Among::committed).seq;
      set_skipped_through(name, std::min(projection.skipped_through, after_seq));
      progress.begin("replaying", count_events(projection, replay.after, replay.through));
    });
    for (bool done = false; !done;) {
      batches.run([&] {
        lock_projection(name);
        Projection& projection = owned(name);
        // A rebuild may have begun meanwhile.
        if (projection.follows) {
          replay.through = std::min(replay.through, cursor_of(projection).after_seq);
        }
        pg::as_new_statement([&] { done = replay.run(projection); });
      });
    }
  });
  return replay.handled;
}

void rebuild(pg::Batches& batches, const char* name) {
  background::with_progress("rebuild", name, [&](Progress& progress) {
    progress.begin("waiting for writers");
    batches.run([&] {
      resettable(name);
      lock_projection_for_session(name);
      switch_to_cursor(name);
    });

    progress.begin("resetting");
    batches.run([&] { reset(resettable(name)); });

    bool is_async = false;
    int64 goal = 0;
    batches.run([&] {
      const Projection& projection = owned(name);
      is_async = projection.is_async;
      goal = newest_event(projection.kinds, Among::committed).seq;
      progress.begin("replaying", count_events(projection, 0));
    });
    advance_to(batches, name, goal, progress);

    progress.begin("catching up");
    if (!is_async) switch_to_inline(batches, name, progress);
    batches.run([&] {
      unlock_projection_for_session(name);
      background::wake_at_commit(task_id(name));
    });
  });
}

}  // namespace journal::projection
