#include "background/progress.h"

#include "pg/shared.h"

extern "C" {
#include <storage/ipc.h>
#include <storage/proc.h>
#include <storage/spin.h>
}

namespace journal::background {
namespace {

using Facts = Progress::Facts;

// Only its process writes a slot.
struct Slot {
  slock_t mutex;
  Facts facts;
  pg_atomic_uint64 done;

  void publish(const Facts& fresh, uint64 steps) {
    SpinLockAcquire(&mutex);
    facts = fresh;
    pg_atomic_write_u64(&done, steps);
    SpinLockRelease(&mutex);
  }

  std::pair<Facts, int64> read() {
    SpinLockAcquire(&mutex);
    const std::pair<Facts, int64> copy{facts, pg_atomic_read_u64(&done)};
    SpinLockRelease(&mutex);
    return copy;
  }
};

void initialize_slots(void* area) {
  for (Slot& slot : std::span(static_cast<Slot*>(area), MaxBackends)) {
    SpinLockInit(&slot.mutex);
    slot.facts = {};
    pg_atomic_init_u64(&slot.done, 0);
  }
}

Slot* attached = nullptr;

Slot& own_slot() { return attached[MyProc - ProcGlobal->allProcs]; }

std::span<Slot> attach() {
  if (attached == nullptr) {
    attached = static_cast<Slot*>(
        pg::attach_shared("journal progress", MaxBackends * sizeof(Slot), initialize_slots));
    before_shmem_exit([](int, Datum) { own_slot().publish({}, 0); }, 0);
  }
  return {attached, static_cast<size_t>(MaxBackends)};
}

bool may_see(const Facts& facts) {
  return facts.pid != 0 && facts.database == MyDatabaseId &&
         (has_privs_of_role(GetUserId(), facts.role) ||
          has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS));
}

}  // namespace

Progress::Progress(const char* operation, std::string_view subject) {
  attach();
  Slot& slot = own_slot();
  outer_facts_ = slot.facts;
  outer_done_ = pg_atomic_read_u64(&slot.done);
  shared_done_ = &slot.done;

  Facts facts{MyProcPid, MyDatabaseId, GetUserId(), GetCurrentTimestamp(), -1, {}, {}, {}};
  namestrcpy(&facts.operation, operation);
  namestrcpy(&facts.phase, "starting");
  subject.copy(facts.subject.data(), pg_mbcliplen(subject.data(), static_cast<int>(subject.size()),
                                                  facts.subject.size() - 1));
  slot.publish(facts, 0);
}

void Progress::begin(const char* phase, std::optional<int64> total) {
  Facts facts = own_slot().facts;
  namestrcpy(&facts.phase, phase);
  facts.total = total.value_or(-1);
  done_ = 0;
  own_slot().publish(facts, 0);
}

void Progress::end() const { own_slot().publish(outer_facts_, outer_done_); }

void list_progress(const pg::ResultSet& result) {
  for (Slot& slot : attach()) {
    const auto [facts, done] = slot.read();
    if (!may_see(facts)) continue;
    // An estimate that has been passed is raised, so that nothing is more than all done.
    const std::optional<int64> total =
        facts.total < 0 ? std::nullopt : std::optional(std::max(facts.total, done));
    result.add({facts.pid, GetUserNameFromId(facts.role, true), NameStr(facts.operation),
                facts.subject.data(), NameStr(facts.phase), done, total,
                pg::Instant{facts.started_at}});
  }
}

}  // namespace journal::background
