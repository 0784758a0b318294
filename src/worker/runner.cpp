// A runner takes whichever lane is due, and sleeps when none is. It goes with its supervisor.
#include "worker/mains.h"
#include "worker/process.h"

extern "C" {
#include <storage/ipc.h>
}

namespace journal::worker {
namespace {

using background::Seat;
using background::with_registry;

background::Home* home = nullptr;
Seat* seat = nullptr;

void take_seat() {
  with_registry([] {
    home = background::home_of(MyDatabaseId);
    if (home == nullptr || home->state != background::State::running) return;
    const auto free = std::ranges::find(home->runners, 0, &Seat::pid);
    if (free == home->runners.end()) return;
    seat = &*free;
    *seat = {.pid = MyProcPid,
             .latch = MyLatch,
             .alarm = background::at_once,
             .since = GetCurrentTimestamp()};
    home->supervisor.rouse(background::at_once);
  });
  if (seat == nullptr) proc_exit(0);
  before_shmem_exit([](int /*code*/, Datum /*unused*/) { vacate(*home, *seat); }, 0);
}

bool is_dismissed() {
  bool dismissed = false;
  with_registry([&] { dismissed = seat->is_dismissed; });
  return dismissed;
}

}  // namespace

void run_lanes(Oid database) {
  begin_process();
  connect_to(database);
  take_seat();
  while (true) {
    attend_to_signals();
    if (is_dismissed()) proc_exit(0);
    if (run_due_lane(*home, *seat, background::Process::runner)) continue;
    background::Due alarm = 0;
    with_registry([&] { alarm = seat->alarm = home->next_due(background::Process::runner); });
    sleep_until(alarm);
  }
}

}  // namespace journal::worker
