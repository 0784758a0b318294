// The partitions of a subscription look for their next events together, so no event is read twice.
// A scan starts at the lowest cursor, and ends once every cursor that it has reached has its event.
#include "feed/lag.h"

#include "feed/pending.h"
#include "sequence/horizon.h"

namespace journal::feed {
namespace {

struct Lag {
  int64 behind;
  std::optional<pg::Instant> next_recorded_at;
};

// The parts of the feed that lie between jumps of the sequence. Their width bounds how many events
// a cursor has left. Finding them opens every kind, so it is done once for all cursors.
class Stretches {
 public:
  Stretches(int64 after, int64 horizon) { add(after, horizon); }

  int64 events_at_most(int64 after) const {
    int64 count = 0;
    for (const store::Range& stretch : stretches_) {
      count += std::max<int64>(0, stretch.through - std::max(after, stretch.after));
    }
    return count;
  }

 private:
  // A wide range may hold a jump, so it is trimmed to its first and last event, and halved.
  void add(int64 after, int64 through) {
    constexpr int64 wide = 1 << 20;
    if (through - after <= wide) {
      stretches_.push_back({after, through});
      return;
    }
    const auto outermost = [&](ScanDirection direction) {
      return store::first_merged_seq(store::lock_every_kind(), after, through, direction);
    };
    const int64 first = outermost(ForwardScanDirection);
    if (first == 0) return;
    const int64 last = outermost(BackwardScanDirection);
    const int64 middle = first + (last - first) / 2;
    add(first - 1, middle);
    add(middle, last);
  }

  pg::Vector<store::Range> stretches_;
};

// Both spans are by partition.
void find_next_events(std::span<const Cursor> cursors, int64 horizon, const Stretches& stretches,
                      std::span<Lag> lags) {
  const Filter& filter = cursors[0].filter;
  const std::span<catalog::Kind*> kinds = lock_kinds(filter);
  const auto positions = pg::make_array<int64>(cursors.size());
  std::ranges::transform(cursors, positions.begin(), &Cursor::position);
  std::ranges::sort(positions);

  const auto is_sought = [&](size_t partition, int64 seq) {
    return lags[partition].behind == 0 && cursors[partition].position() < seq;
  };
  size_t found = 0;
  for (bool has_stopped = true; found < cursors.size() && std::exchange(has_stopped, false);) {
    each_pending(filter, kinds, positions[found], horizon, is_sought,
                 [&](const catalog::Kind& /*kind*/, const store::Event& event) {
                   lags[partition_of(event.entity_id(), filter.partitions)] = {
                       stretches.events_at_most(event.seq() - 1), pg::Instant{event.recorded_at()}};
                   has_stopped = ++found == cursors.size() || positions[found] >= event.seq();
                   return !has_stopped;
                 });
  }
}

void list_partitions(std::span<const Cursor> cursors, int64 horizon, const Stretches& stretches,
                     const pg::ResultSet& result) {
  const auto lags = pg::make_array<Lag>(cursors.size());
  if (cursors[0].is_callers()) {
    find_next_events(cursors, horizon, stretches, lags);
  } else if (has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS)) {
    std::ranges::transform(cursors, lags.begin(), [&](const Cursor& cursor) {
      return Lag{stretches.events_at_most(cursor.position())};
    });
  } else {
    return;
  }
  for (size_t i = 0; i < cursors.size(); ++i) {
    const Cursor& cursor = cursors[i];
    result.add({cursor.name, cursor.partition, GetUserNameFromId(cursor.owner, true),
                cursor.filter.kinds, cursor.filter.types, cursor.filter.partitions,
                cursor.checkpoint, lags[i].behind, lags[i].next_recorded_at});
  }
}

}  // namespace

void list_subscriptions(const pg::ResultSet& result) {
  const int64 horizon = sequence::horizon();
  const std::span<const Cursor> cursors = all_cursors();
  if (cursors.empty()) return;
  const Stretches stretches(std::ranges::min_element(cursors, {}, &Cursor::position)->position(),
                            horizon);
  for (std::span<const Cursor> rest = cursors; !rest.empty();) {
    const auto count = static_cast<size_t>(rest[0].filter.partitions);
    if (count == 0 || count > rest.size()) elog(ERROR, "a subscription has lost a cursor");
    list_partitions(rest.first(count), horizon, stretches, result);
    rest = rest.subspan(count);
  }
}

}  // namespace journal::feed
