// A poll that finds nothing and may wait gives up every lock it took, and has written nothing.
// So while it sleeps it keeps out neither other consumers nor migrations.
#include "feed/poll.h"

#include "feed/policies.h"
#include "fold/fold.h"
#include "pg/error.h"
#include "pg/transaction.h"
#include "store/commits.h"
#include "store/horizon.h"
#include "store/merge.h"
#include "store/readable.h"

extern "C" {
#include <utils/resowner.h>
}

namespace journal::feed {
namespace {

using catalog::Kind;
using store::Event;

// Looking at this many events again costs less than a commit that says they were passed.
constexpr int64 worth_noting = 128;

std::span<Kind*> lock_kinds(const Filter& filter) {
  pg::Vector<Kind*> kinds;
  AcceptInvalidationMessages();
  for (const catalog::StoredKind& stored : catalog::stored_kinds()) {
    if (filter.kinds && !std::ranges::binary_search(*filter.kinds, stored.name)) continue;
    if (Kind* kind = store::lock_if_readable(stored)) kinds.push_back(kind);
  }
  return {kinds.data(), kinds.size()};
}

// A kind that was asked for by name is never left out in silence.
void require_every_kind(const Filter& filter, std::span<Kind*> readable) {
  if (!filter.kinds || filter.kinds->size() == readable.size()) return;
  for (const std::string_view name : *filter.kinds) {
    if (Kind* kind = catalog::find_kind(name, catalog::Intent::read)) {
      store::Access(*kind).require_any(ACL_SELECT);
    }
  }
}

bool belongs_to(const Cursor& cursor, const Kind& kind, const Event& event) {
  const Filter& filter = cursor.filter;
  return (!filter.types || kind.is_among(event.type(), *filter.types)) &&
         (filter.partitions == 1 ||
          partition_of(event.entity_id(), filter.partitions) == cursor.partition);
}

// Calls `visit(Kind&, Event&)` for the partition's events after `after` that the caller may read,
// until it returns false. Returns the seq up to which there is none, readable or not: what a
// policy hides now, it may show under another setting.
template <class Visit>
int64 each_pending(const Cursor& cursor, std::span<Kind*> kinds, int64 after, int64 through,
                   Visit&& visit) {
  int64 clear_through = through;
  if (after >= through) return clear_through;
  pg::Vector<Policies> policies;
  for (Kind* kind : kinds) policies.push_back(Policies(*kind));
  MemoryContext scratch = pg::make_context("journal poll");
  store::MergedScan scan(kinds, after, through);
  for (bool goes_on = true; goes_on; MemoryContextReset(scratch)) {
    Event* event = scan.next();
    if (event == nullptr) break;
    pg::in_context(scratch, [&] {
      Kind& kind = *kinds[scan.kind_index()];
      if (!belongs_to(cursor, kind, *event)) return;
      clear_through = std::min(clear_through, event->seq() - 1);
      if (policies[scan.kind_index()].show(*event)) goes_on = visit(kind, *event);
    });
  }
  scan.close();
  MemoryContextDelete(scratch);
  return clear_through;
}

class Poller {
 public:
  Poller(const Poll& request, const pg::ResultSet& result) : request_(request), result_(result) {}

  // False if there is nothing to return and the poll may still wait.
  bool try_once(bool is_last) {
    const Cursor cursor = lock_cursor(request_.name, request_.partition);
    if (cursor.made_by != seen_.made_by || cursor.position() < seen_.from) seen_ = {cursor.made_by};
    seen_.from = cursor.position();
    seen_.clear_through = std::max(seen_.clear_through, seen_.from);
    seen_.scanned_through = std::max(seen_.scanned_through, seen_.from);

    bool found = false;
    pg::as_new_statement([&] { found = deliver(cursor); });
    if (!found && !is_last && !awaits_next_transaction(cursor)) return false;
    if (seen_.clear_through - seen_.from >= worth_noting && !XactReadOnly) {
      pass(cursor, seen_.clear_through);
    }
    return true;
  }

 private:
  bool deliver(const Cursor& cursor) {
    const std::span<Kind*> kinds = lock_kinds(cursor.filter);
    require_every_kind(cursor.filter, kinds);
    const int64 horizon = store::horizon();
    int32 count = 0;
    const int64 clear_through =
        each_pending(cursor, kinds, seen_.scanned_through, horizon, [&](Kind& kind, Event& event) {
          fold::upcast(kind, event);
          result_.add(event.values.data(), event.nulls.data());
          return ++count < request_.max_count;
        });
    if (seen_.clear_through == seen_.scanned_through) {
      seen_.clear_through = std::max(seen_.clear_through, clear_through);
    }
    seen_.scanned_through = std::max(seen_.scanned_through, horizon);
    return count > 0;
  }

  // Above READ COMMITTED new events cannot be returned, but they do end the wait.
  bool awaits_next_transaction(const Cursor& cursor) {
    if (!IsolationUsesXactSnapshot()) return false;
    bool found = false;
    PushActiveSnapshot(GetLatestSnapshot());
    const int64 horizon = store::horizon();
    each_pending(cursor, lock_kinds(cursor.filter),
                 std::max(seen_.peeked_through, seen_.scanned_through), horizon,
                 [&](Kind&, Event&) { return !(found = true); });
    PopActiveSnapshot();
    seen_.peeked_through = horizon;
    return found;
  }

  const Poll& request_;
  const pg::ResultSet& result_;
  // What this call has learnt about the events after `from`.
  struct {
    TransactionId made_by;
    int64 from;
    int64 clear_through;
    int64 scanned_through;
    int64 peeked_through;
  } seen_{};
};

// Keeps the locks that `body` takes only if it returns true.
template <class Body>
bool keeping_locks_if(Body&& body) {
  ResourceOwner outer = CurrentResourceOwner;
  ResourceOwner owner = CurrentResourceOwner = ResourceOwnerCreate(outer, "journal poll");
  const bool keep = body();
  CurrentResourceOwner = outer;
  for (const ResourceReleasePhase phase :
       {RESOURCE_RELEASE_BEFORE_LOCKS, RESOURCE_RELEASE_LOCKS, RESOURCE_RELEASE_AFTER_LOCKS}) {
    ResourceOwnerRelease(owner, phase, keep, false);
  }
  ResourceOwnerDelete(owner);
  return keep;
}

}  // namespace

void poll(const Poll& request, const pg::ResultSet& result) {
  // Other people's commits wake a poll at most this often.
  constexpr int64 least_round_us = 1000;
  Poller poller(request, result);
  MemoryContext scratch = pg::make_context("journal poll");
  for (TimestampTz now = GetCurrentTimestamp(), last_round = 0; now < request.deadline;
       now = GetCurrentTimestamp()) {
    const store::Ticket ticket = store::Ticket::take();
    if (pg::in_context(scratch,
                       [&] { return keeping_locks_if([&] { return poller.try_once(false); }); })) {
      return MemoryContextDelete(scratch);
    }
    MemoryContextReset(scratch);
    if (now - std::exchange(last_round, now) < least_round_us) pg_usleep(least_round_us);
    ticket.wait_until(request.deadline);
  }
  pg::in_context(scratch, [&] { poller.try_once(true); });
  MemoryContextDelete(scratch);
}

void list_subscriptions(const pg::ResultSet& result) {
  const bool is_monitor = has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
  const int64 horizon = store::horizon();
  for (const Cursor& cursor : all_cursors()) {
    int64 behind = 0;
    std::optional<pg::Instant> next_recorded_at;
    if (cursor.is_callers()) {
      each_pending(cursor, lock_kinds(cursor.filter), cursor.position(), horizon,
                   [&](Kind&, Event& event) {
                     behind = horizon - event.seq() + 1;
                     next_recorded_at = {event.recorded_at()};
                     return false;
                   });
    } else if (is_monitor) {
      behind = std::max<int64>(0, horizon - cursor.position());
    } else {
      continue;
    }
    result.add({cursor.name, cursor.partition, cursor.owner, cursor.filter.kinds,
                cursor.filter.types, cursor.filter.partitions, cursor.checkpoint, behind,
                next_recorded_at});
  }
}

}  // namespace journal::feed
