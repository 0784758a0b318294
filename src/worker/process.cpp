#include "worker/process.h"

#include "archive/retention.h"
#include "background/origin.h"
#include "background/work.h"
#include "catalog/replica.h"
#include "effect/runner.h"
#include "idempotency/expiry.h"
#include "pg/role.h"
#include "projection/follow.h"
#include "seal/grow.h"
#include "sequence/mark.h"
#include "webhook/delivery.h"

extern "C" {
#include <pgstat.h>
#include <postmaster/bgworker.h>
#include <postmaster/interrupt.h>
#include <storage/sinval.h>
#include <tcop/tcopprot.h>
}

namespace journal::worker {

using background::DatabaseEntry;
using background::Due;
using background::Duty;
using background::Process;
using background::ProcessEntry;
using background::Schedule;
using background::TaskId;
using background::with_registry;

namespace {

// A task's rest after it failed or took its process down.
constexpr int retry_ms = 1000;
// Every task runs at least this often, because work can arrive without a wake-up, as it does by
// logical replication.
constexpr int longest_rest_ms = 60'000;

// Everything that the background worker does. The journal's own upkeep comes first, so that it has
// a place in the registry however many definitions there are.
std::span<const Duty> duties() {
  static const std::initializer_list<Duty> all{
      sequence::mark_duty(),  idempotency::expiry_duty, seal::duty(),    projection::duty(),
      effect::handler_duty(), effect::on_dead_duty(),   webhook::duty(), archive::retention_duty(),
  };
  return all;
}

std::span<const Task> listed;

const Task* find_listed(TaskId task, Process process) {
  const auto found = std::ranges::find(listed, task, &Task::id);
  return found != listed.end() && found->duty->process == process ? &*found : nullptr;
}

struct Outcome {
  Due due;
  int rest_ms;
};

Outcome run_batch(TaskId task, Process process) {
  if (find_listed(task, process) == nullptr) list_tasks();
  const Task* named = find_listed(task, process);
  if (named == nullptr) return {background::when_woken, 0};
  pgstat_report_activity(STATE_RUNNING,
                         psprintf("%s %s", named->duty->topic, pg::clip(named->name)));
  return {named->duty->run(named->name), 0};
}

// Under the registry's lock. If a commit made the task due during the batch, it stays due.
void release_task(DatabaseEntry& entry, ProcessEntry& self, Outcome outcome) {
  const TimestampTz now = GetCurrentTimestamp();
  if (Schedule* schedule = entry.find(self.task)) {
    const Due due = std::min(schedule->due, outcome.due);
    schedule->due = std::clamp(due, now, TimestampTzPlusMilliseconds(now, longest_rest_ms));
    schedule->rests_until = TimestampTzPlusMilliseconds(now, outcome.rest_ms);
    self.task = TaskId::none;
    // A new definition may have moved the task between the supervisor and the runners, and the
    // other side has passed over it while it ran here.
    if ((schedule->process == Process::supervisor) != (&self == &entry.supervisor)) {
      entry.announce(*schedule);
    }
  }
  self.task = TaskId::none;
  self.since = now;
}

}  // namespace

void begin_process() {
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
  background::attach_registry();
}

void connect_to(Oid database) {
  if (OidIsValid(database)) {
    with_registry([&] {
      if (DatabaseEntry* entry = background::entry_of(database)) MyProc->roleId = entry->owner;
    });
  }
  BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
  for (const auto& [name, value] : {std::pair{"search_path", pg::safe_search_path},
                                    {"default_transaction_isolation", "read committed"},
                                    {"default_transaction_read_only", "off"},
                                    {"max_parallel_workers_per_gather", "0"},
                                    {"transaction_timeout", "0"}}) {
    if (GetConfigOption(name, true, false) == nullptr) continue;
    SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
  }
  MemoryContextSwitchTo(TopMemoryContext);
}

void attend_to_signals() {
  ResetLatch(MyLatch);
  // Between batches there is nothing to cancel.
  QueryCancelPending = 0;
  CHECK_FOR_INTERRUPTS();
  if (ConfigReloadPending != 0) {
    ConfigReloadPending = 0;
    ProcessConfigFile(PGC_SIGHUP);
  }
  if (catchupInterruptPending != 0) ProcessCatchupInterrupt();
}

long prepare_to_sleep(Due alarm) {
  pgstat_report_activity(STATE_IDLE, nullptr);
  const bool has_unreported = pgstat_report_stat(false) > 0;
  const Due latest = background::due_in(has_unreported ? 1000 : longest_rest_ms);
  const TimestampTz now = GetCurrentTimestamp();
  return TimestampDifferenceMilliseconds(now, std::max(now, std::min(alarm, latest)));
}

void sleep_until(Due alarm) {
  WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, prepare_to_sleep(alarm),
            PG_WAIT_EXTENSION);
}

void recover_from(ErrorData* error, DatabaseEntry& entry) {
  MemoryContext context = CurrentMemoryContext;
  LWLockReleaseAll();
  AbortOutOfAnyTransaction();
  MemoryContextSwitchTo(context);
  const char* message = pg::clip(error->message, static_cast<int>(entry.last_error.size()) - 4);
  with_registry([&] {
    strlcpy(entry.last_error.data(), message, entry.last_error.size());
    entry.failed_at = GetCurrentTimestamp();
  });
  error->elevel = LOG;
  ThrowErrorData(error);
}

std::span<const Task> list_tasks() {
  static MemoryContext memory = pg::make_context("journal tasks", TopMemoryContext);
  listed = {};
  MemoryContextReset(memory);
  pg::Vector<Task> tasks;
  background::transact([&] {
    MemoryContextSwitchTo(memory);
    if (catalog::is_replica()) return;
    for (const Duty& duty : duties()) {
      if (duty.needs_activation && !background::is_activated()) continue;
      for (const std::string_view name : duty.tasks()) {
        tasks.push_back({background::task_id(duty.topic, name), &duty, pg::c_string(name)});
      }
    }
  });
  return listed = tasks;
}

bool run_due_task(DatabaseEntry& entry, ProcessEntry& self, Process process) {
  const TimestampTz now = GetCurrentTimestamp();
  with_registry([&] {
    Schedule* schedule = entry.first_due(process);
    if (schedule == nullptr || schedule->next() > now) return;
    schedule->due = background::when_woken;
    self.task = schedule->task;
    self.since = now;
    self.alarm = background::at_once;
    if (process == Process::runner) entry.announce_first();
  });
  if (self.task == TaskId::none) return false;

  static MemoryContext memory = pg::make_context("journal batch", TopMemoryContext);
  Outcome outcome{background::at_once, retry_ms};
  pg::in_context(memory, [&] {
    ErrorData* error = pg::intercept(
        [&] { outcome = pg::boundary([&] { return run_batch(self.task, process); }); });
    if (error != nullptr) recover_from(error, entry);
  });
  with_registry([&] { release_task(entry, self, outcome); });
  MemoryContextReset(memory);
  // A worker that never sleeps must report too, or autovacuum would not learn of its dead rows. The
  // server limits how often this does anything.
  pgstat_report_stat(false);
  return true;
}

void unregister_process(DatabaseEntry& entry, ProcessEntry& self) {
  LWLockReleaseAll();
  AbortOutOfAnyTransaction();
  with_registry([&] {
    release_task(entry, self, {background::at_once, retry_ms});
    self = {};
    entry.announce_first();
  });
}

}  // namespace journal::worker
