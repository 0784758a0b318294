#include "background/registry.h"

#include "pg/shared.h"

namespace journal::background {
namespace {

struct alignas(Home) Header {
  LWLock lock;
};

Header* header = nullptr;

// One for every worker that there can be, and some for databases that wait for a slot.
size_t home_count() { return static_cast<size_t>(max_worker_processes) + 32; }
size_t registry_bytes() { return sizeof(Header) + home_count() * sizeof(Home); }

// How much is lost by forgetting the entry.
int worth(const Home& home) {
  if (!OidIsValid(home.database)) return 0;
  if (home.runner_count() > 0) return 3;
  if (home.state == State::absent || home.state >= State::unneeded) return 1;
  return home.state == State::no_slot ? 2 : 3;
}

}  // namespace

bool Seat::rouse(Due due) {
  if (pid == 0 || alarm <= due) return false;
  alarm = at_once;
  SetLatch(latch);
  return true;
}

Schedule* Home::find(Lane lane) {
  const auto found = std::ranges::find(lanes(), lane, &Schedule::lane);
  return found == lanes().end() ? nullptr : &*found;
}

bool Home::is_running(Lane lane) const {
  return supervisor.lane == lane || std::ranges::find(runners, lane, &Seat::lane) != runners.end();
}

int Home::runner_count() const {
  return static_cast<int>(std::ranges::count_if(runners, [](const Seat& s) { return s.pid != 0; }));
}

Schedule* Home::first_due(Process process) {
  Schedule* first = nullptr;
  for (Schedule& schedule : lanes()) {
    if (schedule.process != process || (first && first->next() <= schedule.next())) continue;
    if (!is_running(schedule.lane)) first = &schedule;
  }
  return first;
}

Due Home::next_due(Process process) {
  const Schedule* first = first_due(process);
  return first != nullptr ? first->next() : when_woken;
}

void Home::announce_first() {
  if (const Schedule* first = first_due(Process::runner)) announce(*first);
}

void Home::announce(const Schedule& schedule) {
  const Due due = schedule.next();
  if (due == when_woken || is_running(schedule.lane)) return;
  if (schedule.process == Process::supervisor) {
    supervisor.rouse(due);
    return;
  }
  // A runner that is awake and idle announces the next lane when it takes one.
  const auto idle = std::ranges::find_if(runners, &Seat::is_idle);
  if (idle != runners.end()) {
    idle->rouse(due);
  } else {
    supervisor.rouse(runner_count() == 0 ? due : due + patience_us);
  }
}

void attach_registry() {
  if (header != nullptr) return;
  header =
      static_cast<Header*>(pg::attach_shared("journal workers", registry_bytes(), [](void* at) {
        memset(at, 0, registry_bytes());
        LWLockInitialize(&static_cast<Header*>(at)->lock, LWLockNewTrancheId());
      }));
  LWLockRegisterTranche(header->lock.tranche, "JournalWorkers");
}

LWLock* registry_lock() { return &header->lock; }

std::span<Home> homes() { return {reinterpret_cast<Home*>(header + 1), home_count()}; }

Home* home_of(Oid database) {
  static Home* last = nullptr;
  if (last != nullptr && last->database == database) return last;
  const auto found = std::ranges::find(homes(), database, &Home::database);
  if (found != homes().end()) return last = &*found;

  Home& spare = *std::ranges::min_element(homes(), {}, worth);
  if (worth(spare) == 3) return nullptr;
  memset(&spare, 0, offsetof(Home, schedules));
  spare.database = database;
  return last = &spare;
}

}  // namespace journal::background
