#include "background/registry.h"

#include "pg/shared.h"

namespace journal::background {
namespace {

struct alignas(DatabaseEntry) Header {
  LWLock lock;
};

Header* header = nullptr;

// One for every worker that there can be, and some for databases that wait for a slot.
size_t entry_count() { return static_cast<size_t>(max_worker_processes) + 32; }
size_t registry_bytes() { return sizeof(Header) + entry_count() * sizeof(DatabaseEntry); }

// What would be lost if the entry went to another database, from the least to the most.
enum class Use : uint8_t { free, no_known_work, waits_for_slot, has_process };

Use use_of(const DatabaseEntry& entry) {
  if (!OidIsValid(entry.database)) return Use::free;
  if (entry.runner_count() > 0) return Use::has_process;
  if (entry.state == State::absent || entry.state >= State::unneeded) return Use::no_known_work;
  return entry.state == State::no_slot ? Use::waits_for_slot : Use::has_process;
}

}  // namespace

bool ProcessEntry::wake_by(Due due) {
  if (pid == 0 || alarm <= due) return false;
  alarm = at_once;
  SetLatch(&proc->procLatch);
  return true;
}

Schedule* DatabaseEntry::find(TaskId task) {
  const auto found = std::ranges::find(tasks(), task, &Schedule::task);
  return found == tasks().end() ? nullptr : &*found;
}

bool DatabaseEntry::is_running(TaskId task) const {
  return supervisor.task == task ||
         std::ranges::find(runners, task, &ProcessEntry::task) != runners.end();
}

int DatabaseEntry::runner_count() const {
  return static_cast<int>(
      std::ranges::count_if(runners, [](const ProcessEntry& s) { return s.pid != 0; }));
}

Schedule* DatabaseEntry::first_due(Process process) {
  Schedule* first = nullptr;
  for (Schedule& schedule : tasks()) {
    if (schedule.process != process || (first && first->next() <= schedule.next())) continue;
    if (!is_running(schedule.task)) first = &schedule;
  }
  return first;
}

Due DatabaseEntry::next_due(Process process) {
  const Schedule* first = first_due(process);
  return first != nullptr ? first->next() : when_woken;
}

void DatabaseEntry::announce_first() {
  if (const Schedule* first = first_due(Process::runner)) announce(*first);
}

void DatabaseEntry::announce(const Schedule& schedule) {
  const Due due = schedule.next();
  if (due == when_woken || is_running(schedule.task)) return;
  if (schedule.process == Process::supervisor) {
    supervisor.wake_by(due);
    return;
  }
  // A runner that is awake and idle announces the next task when it takes one.
  const auto idle = std::ranges::find_if(runners, &ProcessEntry::is_idle);
  if (idle != runners.end()) {
    idle->wake_by(due);
  } else {
    supervisor.wake_by(runner_count() == 0 ? due : due + runner_wait_us);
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

std::span<DatabaseEntry> entries() {
  return {reinterpret_cast<DatabaseEntry*>(header + 1), entry_count()};
}

DatabaseEntry* entry_of(Oid database) {
  static DatabaseEntry* last = nullptr;
  if (last != nullptr && last->database == database) return last;
  const auto found = std::ranges::find(entries(), database, &DatabaseEntry::database);
  if (found != entries().end()) return last = &*found;

  DatabaseEntry& spare = *std::ranges::min_element(entries(), {}, use_of);
  if (use_of(spare) == Use::has_process) return nullptr;
  memset(&spare, 0, offsetof(DatabaseEntry, schedules));
  spare.database = database;
  return last = &spare;
}

}  // namespace journal::background
