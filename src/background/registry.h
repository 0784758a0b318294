// The shared record of each database's worker: its processes, and when each lane is due.
//
// One lock guards all of it. Whoever makes a lane due also sets the latch of a process that would
// otherwise sleep past it, so a commit reaches an idle runner without a detour.
#pragma once

#include "background/duty.h"
#include "background/wake.h"

extern "C" {
#include <storage/latch.h>
#include <storage/lwlock.h>
}

namespace journal::background {

constexpr size_t max_lanes = 1000;
constexpr size_t max_runners = 16;
// How long a due lane waits for a busy runner before another one is started.
constexpr int64 patience_us = 50'000;

enum class State : uint8_t {
  absent,
  // It could not be started, or it gave way to another database.
  no_slot,
  starting,
  running,
  leaving,
  // It left because no duty has a lane.
  unneeded,
  // It left because it may not run here.
  kept_out,
};

struct Seat {
  pid_t pid;
  Latch* latch;
  // When it will look at the lanes unasked.
  Due alarm;
  // What it is running.
  Lane lane;
  // When it last began or ended a batch.
  TimestampTz since;
  bool is_dismissed;

  bool is_idle() const { return pid != 0 && lane == Lane::none && !is_dismissed; }
  // Wakes it if it would sleep past `due`.
  bool rouse(Due due);
};

struct Schedule {
  Lane lane;
  Process process;
  Due due;
  Due rests_until;

  Due next() const { return std::max(due, rests_until); }
};

// One database's entry.
struct Home {
  Oid database;
  State state;
  bool wants_review;
  // A journal call, and not a restore, has changed definitions since the lanes were listed.
  bool is_called_for;
  // It has work for a runner, and no slot to start one in.
  bool lacks_runner;
  // In State::no_slot: from when it has work.
  Due wanted_at;
  // When it last found no slot, or was kept out.
  TimestampTz refused_at;
  Seat supervisor;
  std::array<Seat, max_runners> runners;
  TimestampTz failed_at;
  std::array<char, 500> last_error;
  size_t lane_count;
  std::array<Schedule, max_lanes> schedules;

  std::span<Schedule> lanes() { return std::span(schedules).first(lane_count); }
  Schedule* find(Lane lane);
  bool is_running(Lane lane) const;
  int runner_count() const;
  // Of the lanes for this kind of process that nobody is running, the one that is due first.
  Schedule* first_due(Process process);
  Due next_due(Process process);
  // Sees to it that a process will be awake when the lane is due.
  void announce(const Schedule& schedule);
  // The same for the runners' first lane, after a runner has taken one or left.
  void announce_first();
};

// Maps the registry. Unlike the rest, this may raise.
void attach_registry();
LWLock* registry_lock();
std::span<Home> homes();

// `body` must not raise.
template <class Body>
void with_registry(Body&& body) {
  LWLockAcquire(registry_lock(), LW_EXCLUSIVE);
  body();
  LWLockRelease(registry_lock());
}

// Under the lock. A new entry may replace one that has no process; null if there is none such.
Home* home_of(Oid database);

}  // namespace journal::background
