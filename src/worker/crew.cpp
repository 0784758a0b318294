#include "worker/crew.h"

#include "background/launch.h"
#include "worker/process.h"

namespace journal::worker {

using background::Due;
using background::due_in;
using background::Home;
using background::Seat;
using background::State;

namespace {

// After a runner could not be started, or left before it took a seat.
constexpr int retry_ms = 500;
constexpr int64 spare_lifetime_us = 30'000'000;

// The runner that has been asked for and has no seat yet.
BackgroundWorkerHandle* newcomer = nullptr;
Due next_start = background::at_once;

int runner_limit() {
  return std::clamp(max_worker_processes / 2, 2, static_cast<int>(background::max_runners));
}

bool awaits_newcomer(const Home& home) {
  if (newcomer == nullptr) return false;
  pid_t pid = 0;
  const BgwHandleStatus status = GetBackgroundWorkerPid(newcomer, &pid);
  if (status == BGWH_NOT_YET_STARTED) return true;
  if (status != BGWH_STARTED) {
    next_start = due_in(retry_ms);
  } else if (std::ranges::find(home.runners, pid, &Seat::pid) == home.runners.end()) {
    return true;
  }
  pfree(std::exchange(newcomer, nullptr));
  return false;
}

void dismiss(Seat& runner) {
  if (runner.pid == 0) return;
  runner.is_dismissed = true;
  SetLatch(runner.latch);
}

}  // namespace

Due add_runner_if_needed(Home& home) {
  const int runners = home.runner_count();
  const Due due = home.next_due(background::Process::runner);
  const TimestampTz now = GetCurrentTimestamp();
  if (awaits_newcomer(home) || due == background::when_woken || runners >= runner_limit() ||
      std::ranges::any_of(home.runners, &Seat::is_idle)) {
    home.lacks_runner = false;
    return background::when_woken;
  }
  const Due start_at = std::max(next_start, runners == 0 ? due : due + background::patience_us);
  if (start_at > now) return start_at;

  BackgroundWorker process = background::describe_process("runner", home.database);
  process.bgw_notify_pid = MyProcPid;
  home.lacks_runner = !pg::in_context(
      TopMemoryContext, [&] { return RegisterDynamicBackgroundWorker(&process, &newcomer); });
  if (!home.lacks_runner) return background::when_woken;
  return next_start = due_in(retry_ms);
}

void dismiss_idle_runners(Home& home, bool is_turn_over) {
  const TimestampTz now = GetCurrentTimestamp();
  const bool others_need_a_slot = (is_turn_over && longest_waiting(home, now) != nullptr) ||
                                  std::ranges::any_of(background::homes(), [&](const Home& other) {
                                    return &other != &home && other.state == State::running &&
                                           other.lacks_runner && other.runner_count() == 0;
                                  });
  bool is_spare = std::ranges::none_of(home.lanes(), [](const background::Schedule& schedule) {
    return schedule.process == background::Process::runner;
  });
  for (Seat& runner : home.runners) {
    if (!runner.is_idle()) continue;
    if (others_need_a_slot || (is_spare && runner.since + spare_lifetime_us < now)) dismiss(runner);
    is_spare = true;
  }
  // Leaves the other database time to take the slot.
  if (others_need_a_slot) next_start = std::max(next_start, now + background::patience_us);
}

Home* longest_waiting(const Home& home, Due by) {
  Home* longest = nullptr;
  for (Home& other : background::homes()) {
    if (&other == &home || other.state != State::no_slot || other.wanted_at > by) continue;
    if (longest == nullptr || other.wanted_at < longest->wanted_at) longest = &other;
  }
  return longest;
}

void await_runners(Home& home) {
  const Due deadline = due_in(500);
  for (bool any_left = true; any_left && GetCurrentTimestamp() < deadline;) {
    attend_to_signals();
    background::with_registry([&] {
      home.state = State::leaving;
      for (Seat& runner : home.runners) dismiss(runner);
      any_left = home.runner_count() > 0;
    });
    if (any_left) sleep_until(due_in(5));
  }
}

void terminate_runners(Home& home) {
  for (Seat& runner : home.runners) {
    dismiss(runner);
    if (runner.lane != background::Lane::none) kill(runner.pid, SIGTERM);
  }
}

}  // namespace journal::worker
