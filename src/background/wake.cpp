// Nothing may fail after a commit, so all that can (mapping the registry, reading catalogs, growing
// the list of lanes) is done before it.
#include "background/wake.h"

#include "background/launch.h"

extern "C" {
#include <access/parallel.h>
#include <commands/extension.h>
#include <utils/resowner.h>
}

namespace journal::background {
namespace {

// What this transaction has asked for. A savepoint's rollback leaves it: a needless wake is
// harmless.
pg::Vector<Lane> lanes_to_wake;
bool wants_review = false;

// This database's entry, once a call has found that the database may have a worker. A restore sets
// off triggers but calls no function, so it starts no worker on data that is half there.
const Home* known_home = nullptr;

void start_if_absent(Home& home, TimestampTz now) {
  if (known_home != nullptr && workers_enabled && awaits_start(home, now)) start_supervisor(home);
}

void make_due(Home& home, std::span<const Lane> lanes, TimestampTz now) {
  for (const Lane lane : lanes) {
    Schedule* schedule = home.find(lane);
    if (schedule == nullptr || schedule->due <= now) continue;
    schedule->due = now;
    home.announce(*schedule);
    if (home.state == State::no_slot) home.wanted_at = std::min(home.wanted_at, now);
  }
}

void ask_for_review(Home& home, TimestampTz now) {
  home.wants_review = true;
  home.is_called_for |= known_home != nullptr;
  home.supervisor.rouse(at_once);
  if (home.state == State::unneeded || home.state == State::kept_out) home.state = State::absent;
  if (home.state == State::no_slot) home.wanted_at = std::min(home.wanted_at, now);
}

void tell_worker(std::span<const Lane> lanes, bool review, TimestampTz now) {
  with_registry([&] {
    Home* home = home_of(MyDatabaseId);
    if (home == nullptr) return;
    if (review) ask_for_review(*home, now);
    make_due(*home, lanes, now);
    start_if_absent(*home, now);
  });
}

// Not in a transaction's callback, which comes before its invalidations are sent: a process woken
// then would still go by the old definitions.
void after_release(ResourceReleasePhase phase, bool is_commit, bool is_top, void* /*unused*/) {
  if (phase != RESOURCE_RELEASE_AFTER_LOCKS || !is_top) return;
  if (lanes_to_wake.empty() && !wants_review) return;
  if (is_commit) tell_worker(lanes_to_wake, wants_review, GetCurrentTransactionStopTimestamp());
  lanes_to_wake.clear();
  wants_review = false;
}

}  // namespace

Lane lane_of(std::string_view topic, std::string_view name) {
  return Lane{pg::hash(name, pg::hash(topic)) | 1};
}

void wake_at_commit(Lane lane) {
  if (std::ranges::find(lanes_to_wake, lane) != lanes_to_wake.end()) return;
  attach_registry();
  pg::in_context(TopMemoryContext, [&] { lanes_to_wake.push_back(lane); });
}

void wake_now(Lane lane) {
  attach_registry();
  tell_worker({&lane, 1}, false, GetCurrentTimestamp());
}

void review_at_commit() {
  attach_registry();
  wants_review = true;
}

void note_call() {
  if (!workers_enabled) {
    known_home = nullptr;
    return;
  }
  // Read without the lock: a stale answer only puts the start off to the next call or commit.
  if (known_home != nullptr && known_home->database == MyDatabaseId &&
      !awaits_start(*known_home, GetCurrentStatementStartTimestamp())) {
    return;
  }
  if (creating_extension || IsParallelWorker() || obstacle() != nullptr) return;
  attach_registry();
  const bool is_first = known_home == nullptr;
  with_registry([&] {
    Home* home = home_of(MyDatabaseId);
    known_home = home;
    if (home == nullptr) return;
    // What kept the worker out may have changed since.
    if (is_first && home->state == State::kept_out) home->state = State::absent;
    start_if_absent(*home, GetCurrentTimestamp());
  });
}

void watch_transactions() { RegisterResourceReleaseCallback(after_release, nullptr); }

}  // namespace journal::background
