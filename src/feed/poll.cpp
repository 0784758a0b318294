// A poll that finds nothing and may wait gives up every lock it took, and has written nothing.
// So while it sleeps it keeps out neither other consumers nor migrations.
#include "feed/poll.h"

#include "feed/pending.h"
#include "fold/fold.h"
#include "pg/transaction.h"
#include "sequence/horizon.h"

namespace journal::feed {
namespace {

using catalog::Kind;
using store::Event;

// Looking at this many events again costs less than a commit that says they were passed.
constexpr int64 worth_noting = 128;

auto in_partition_of(const Cursor& cursor) {
  return [&](int32 partition, int64 /*seq*/) { return partition == cursor.partition; };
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
    store::require_untrimmed(kinds, seen_.scanned_through);
    const int64 horizon = sequence::horizon();
    int32 count = 0;
    const auto add = [&](Kind& kind, Event& event) {
      fold::upcast(kind, event);
      result_.add(event.values.data(), event.nulls.data());
      return ++count < request_.max_count;
    };
    const int64 clear_through = each_pending(cursor.filter, kinds, seen_.scanned_through, horizon,
                                             in_partition_of(cursor), add);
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
    const int64 horizon = sequence::horizon();
    each_pending(cursor.filter, lock_kinds(cursor.filter),
                 std::max(seen_.peeked_through, seen_.scanned_through), horizon,
                 in_partition_of(cursor), [&](Kind&, Event&) { return !(found = true); });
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

}  // namespace

void poll(const Poll& request, const pg::ResultSet& result) {
  Poller poller(request, result);
  look_until(request.deadline, [&](bool is_last) { return poller.try_once(is_last); });
}

}  // namespace journal::feed
