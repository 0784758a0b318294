#include "erasure/read_models.h"

#include "pg/query.h"
#include "projection/cursor.h"
#include "projection/event_array.h"
#include "projection/locks.h"

namespace journal::erasure {
namespace {

using catalog::Kind;
using projection::Projection;
using store::Event;

bool listens_to(const Projection& projection, const Kind& kind) {
  return projection.on_forget && std::ranges::binary_search(projection.kinds, kind.name);
}

// A handler may itself erase. Its cursor is then still where the batch began.
int64 handled_in_running_batch(const Projection& projection) {
  const projection::HandlerCall* call = projection::handler_calls.innermost();
  const bool is_running = call != nullptr && call->event != nullptr &&
                          strcmp(call->projection.name, projection.name) == 0;
  return is_running ? call->event->seq() : 0;
}

// Above READ COMMITTED, on_forget would not see the rows that the worker has written since the
// transaction's snapshot. After a new definition or a rebuild, that may be any row.
int64 visible_through(const Projection& projection) {
  static pg::Query query(R"(
    SELECT after_seq, live_after
    FROM journal_private.projections p LEFT JOIN journal_private.projection_cursors USING (name)
    WHERE name = $1 AND p.xmin = $2)");
  if (!IsolationUsesXactSnapshot()) return PG_INT64_MAX;
  const pg::Rows seen =
      query.run({projection.name, {XIDOID, TransactionIdGetDatum(projection.changed_by)}});
  if (seen.empty()) return 0;
  if (!projection.follows) return PG_INT64_MAX;
  if (seen[0].maybe<int64>(1) != projection::cursor_of(projection).live_after) return 0;
  return seen[0].get<int64>(0);
}

}  // namespace

void lock_projections_of(std::span<Kind* const> kinds) {
  for (const Projection& projection : projection::all()) {
    if (std::ranges::any_of(kinds,
                            [&](const Kind* kind) { return listens_to(projection, *kind); })) {
      projection::lock_projection(projection.name);
    }
  }
}

ReadModels::ReadModels(Kind& kind) : kind_(kind) {
  // One may have been defined before the kind was locked. From here on, none can be.
  lock_projections_of(std::array{&kind});
  AcceptInvalidationMessages();
  for (Projection& projection : projection::all()) {
    if (!listens_to(projection, kind)) continue;
    const int64 handled = projection.follows ? std::max(projection::cursor_of(projection).after_seq,
                                                        handled_in_running_batch(projection))
                                             : PG_INT64_MAX;
    listeners_.push_back({&projection, handled, visible_through(projection)});
  }
}

void ReadModels::note(const Event& before, const Event& after) {
  Call call{};
  for (const Listener& listener : listeners_) {
    Projection& projection = *listener.projection;
    if (before.seq() <= projection.skipped_through || before.seq() > listener.handled_through ||
        !projection.wants(kind_, before.type())) {
      continue;
    }
    if (before.seq() > listener.visible_through) {
      ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                      errmsg("could not serialize access: %s handled an event after this "
                             "transaction's snapshot",
                             projection.label),
                      errhint("Retry the transaction.")));
    }
    pg::in_context(calls_memory_, [&] {
      if (call.projection == nullptr) {
        call.before = projection::as_read(kind_, before);
        call.after = projection::as_read(kind_, after);
      }
      call.projection = &projection;
      calls_.push_back(call);
    });
  }
}

void ReadModels::tell() {
  if (calls_.empty()) return;
  MemoryContext scratch = pg::make_context("journal projection");
  for (const Call& call : calls_) {
    CHECK_FOR_INTERRUPTS();
    pg::in_context(scratch, [&] {
      catalog::as_owner_for_operator(kind_.owner, call.projection->search_path, [&] {
        call.projection->handle_erasure(projection::fields_of(call.after), call.before, call.after);
      });
    });
    MemoryContextReset(scratch);
  }
  MemoryContextDelete(scratch);
  calls_ = {};
  MemoryContextReset(calls_memory_);
}

}  // namespace journal::erasure
