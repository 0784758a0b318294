// The supervisor publishes the tasks, does the short duties, keeps the runners, and leaves when it
// is in the way. It runs no user's code and waits for no lock for long.
//
// The postmaster starts it again a second after any exit with code 1. So it outlives a kill and a
// crash of the server, and comes back after its database was copied or renamed.
#include "background/launch.h"
#include "background/unfinished.h"
#include "background/work.h"
#include "pg/query.h"
#include "sequence/waiters.h"
#include "webhook/delivery.h"
#include "worker/process.h"
#include "worker/runner_pool.h"

extern "C" {
#include <access/twophase.h>
#include <catalog/pg_database.h>
#include <storage/ipc.h>
#include <storage/procarray.h>
}

namespace journal::worker {
namespace {

using background::DatabaseEntry;
using background::Due;
using background::due_in;
using background::Process;
using background::Schedule;
using background::State;
using background::with_registry;

// DROP DATABASE waits five seconds for other processes to leave.
constexpr int round_ms = 500;
// How long it stays before it gives way to another database.
constexpr int time_slice_ms = 2000;

DatabaseEntry* entry = nullptr;
bool is_connected = false;
// When to list the tasks again without being asked.
Due next_review = background::at_once;
// What the entry says after an exit with code 0. Not every such exit goes through `leave`: a
// transaction that finds the extension gone ends the process by itself.
State state_after_exit = State::kept_out;

void on_exit(int code, Datum /*unused*/) {
  unregister_process(*entry, entry->supervisor);
  const bool comes_back = code != 0 && is_connected;
  with_registry([&] {
    terminate_runners(*entry);
    entry->lacks_runner = false;
    entry->state = comes_back ? State::starting : state_after_exit;
    if (entry->state == State::no_slot) {
      entry->wanted_at = std::min(
          {next_review, entry->next_due(Process::supervisor), entry->next_due(Process::runner)});
    }
    if (entry->state == State::kept_out) entry->refused_at = GetCurrentTimestamp();
    // A definition can commit after the last list of tasks and before this exit. Its session still
    // found a supervisor, and started none. So the one that leaves starts its successor, under the
    // same lock under which that session asked for the review.
    if (entry->state == State::unneeded && entry->wants_review) entry->state = State::absent;
    if (entry->state == State::absent && entry->may_restart) background::start_supervisor(*entry);
    if (entry->state == State::starting || entry->state == State::no_slot) return;
    // This may be the last supervisor, and then nobody else would start that one.
    if (DatabaseEntry* next = longest_waiting(*entry, background::when_woken))
      background::start_supervisor(*next);
  });
  // The database is gone or takes no connections, and another try would fail as well.
  if (code != 0 && !comes_back) proc_exit(0);
}

void register_process(Oid database) {
  with_registry([&] {
    DatabaseEntry* found = background::entry_of(database);
    if (found == nullptr || found->supervisor.pid != 0) return;
    entry = found;
    entry->state = State::starting;
    entry->wants_review = entry->may_restart = false;
    entry->supervisor = {.pid = MyProcPid, .proc = MyProc, .alarm = background::at_once};
  });
  if (entry == nullptr) proc_exit(0);
  before_shmem_exit(on_exit, 0);
}

[[noreturn]] void leave(State state) {
  await_runners(*entry);
  state_after_exit = state;
  proc_exit(0);
}

// Dropping, copying, renaming and moving a database each hold a lock on it while they wait for its
// sessions to end. With a client connected they fail anyway.
bool blocks_database_command() {
  LOCKTAG database;
  SET_LOCKTAG_OBJECT(database, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
  return !background::is_lock_free(database, RowExclusiveLock) &&
         CountDBConnections(MyDatabaseId) == 0;
}

// The database may have changed hands. See `connect_to`.
void follow_owner() {
  Oid owner = InvalidOid;
  background::transact([&] { owner = background::database_owner(); });
  with_registry([&] {
    entry->owner = MyProc->roleId = owner;
    for (const background::ProcessEntry& runner : entry->runners) {
      if (runner.pid != 0) runner.proc->roleId = owner;
    }
  });
}

bool is_kept_out() {
  // A session reads its database's settings only when it connects.
  static pg::Query switched_off(R"(
    SELECT FROM pg_db_role_setting, unnest(setconfig) AS setting
    WHERE setdatabase = $1 AND setrole = 0 AND setting ~* '^journal\.workers=(of|[fn0])')");
  bool kept_out = false;
  background::transact([&] {
    kept_out = background::obstacle() != nullptr ||
               !switched_off.run({{OIDOID, ObjectIdGetDatum(MyDatabaseId)}}).empty();
  });
  return kept_out;
}

// Starts the supervisor that has waited longest, in this one's place if there is no other.
bool gives_way(bool is_time_slice_over) {
  const TimestampTz now = GetCurrentTimestamp();
  DatabaseEntry* other = longest_waiting(*entry, now);
  if (other == nullptr || background::start_supervisor(*other)) return false;
  if (!is_time_slice_over) return false;
  const auto is_busy = [](const background::ProcessEntry& s) {
    return s.task != background::TaskId::none;
  };
  if (std::ranges::any_of(entry->runners, is_busy) || entry->next_due(Process::runner) <= now ||
      webhook::has_requests_in_flight()) {
    return false;
  }
  // A supervisor that is leaving does not count against the limit on supervisors.
  entry->state = State::leaving;
  if (background::start_supervisor(*other)) return true;
  entry->state = State::running;
  return false;
}

void make_round() {
  if (blocks_database_command()) {
    ereport(LOG, (errmsg("journal supervisor makes way for a command on its database")));
    await_runners(*entry);
    proc_exit(1);
  }
  if (is_kept_out()) leave(State::kept_out);
  follow_owner();
  bool is_replaced = false;
  const bool is_time_slice_over =
      TimestampDifferenceExceeds(MyStartTimestamp, GetCurrentTimestamp(), time_slice_ms);
  with_registry([&] {
    is_replaced = entry->state == State::running && gives_way(is_time_slice_over);
    dismiss_idle_runners(*entry, is_time_slice_over);
  });
  if (is_replaced) leave(State::no_slot);
}

// Every task is due after a change of definitions: it may have been resumed or given new work.
void publish(std::span<const Task> tasks, bool is_being_restored) {
  const TimestampTz now = GetCurrentTimestamp();
  with_registry([&] {
    entry->state = State::running;
    entry->may_restart &= entry->wants_review;
    entry->is_being_restored = is_being_restored;
    entry->has_too_many_tasks = tasks.size() > background::max_tasks;
    entry->task_count = std::min(tasks.size(), background::max_tasks);
    std::ranges::transform(tasks.first(entry->task_count), entry->schedules.begin(),
                           [&](const Task& task) {
                             return Schedule{task.id, task.duty->process, now, now};
                           });
    entry->announce_first();
  });
}

// Lists and publishes the tasks, and returns when to do so again.
//
// The order of the three looks matters. A prepared transaction that had ended before the list was
// made is in the list, whereas one that ended after it would be missed by a later look. A restore
// is the other way round: it may begin after an earlier look, and have its definitions in the list.
Due review(TimestampTz asked_at) {
  follow_owner();
  const bool awaits_commit = background::has_prepared_transaction();
  const std::span<const Task> tasks = list_tasks();
  bool is_being_restored = false;
  background::transact([&] { is_being_restored = background::is_being_restored(); });
  if (max_prepared_xacts > 0) {
    sequence::prepare_to_wake();
    sequence::wake_waiters_now();
  }

  const bool must_repeat = awaits_commit || is_being_restored;
  if (tasks.empty() && !must_repeat) leave(State::unneeded);
  publish(tasks.first(is_being_restored ? 0 : tasks.size()), is_being_restored);
  if (!must_repeat) return background::when_woken;
  // Most prepared transactions end within milliseconds, and a forgotten one must cost little.
  return due_in(std::clamp<int64>((GetCurrentTimestamp() - asked_at) / 1000, 10, 1000));
}

// False if `step` failed.
template <class Step>
bool survives(Step&& step) {
  static MemoryContext memory = pg::make_context("journal supervisor", TopMemoryContext);
  const bool succeeded = pg::in_context(memory, [&] {
    ErrorData* error = pg::intercept(step);
    if (error != nullptr) recover_from(error, *entry);
    return error == nullptr;
  });
  MemoryContextReset(memory);
  return succeeded;
}

}  // namespace

void supervise(Oid database) {
  begin_process();
  register_process(database);
  connect_to(database);
  is_connected = true;
  state_after_exit = State::absent;
  SetConfigOption("lock_timeout", "200ms", PGC_SUSET, PGC_S_OVERRIDE);
  // A synchronous standby that is down must not stop the supervisor.
  SetConfigOption("synchronous_commit", "local", PGC_SUSET, PGC_S_SESSION);

  Due next_round = background::at_once;
  TimestampTz review_asked_at = GetCurrentTimestamp();
  while (true) {
    attend_to_signals();
    with_registry([&] {
      entry->supervisor.alarm = background::at_once;
      if (!std::exchange(entry->wants_review, false)) return;
      next_review = review_asked_at = GetCurrentTimestamp();
    });
    if (next_round <= GetCurrentTimestamp()) {
      survives(make_round);
      next_round = due_in(round_ms);
    }
    if (next_review <= GetCurrentTimestamp()) {
      next_review = due_in(1000);
      survives([&] { next_review = review(review_asked_at); });
    }
    run_due_task(*entry, entry->supervisor, Process::supervisor);

    Due alarm = background::at_once;
    with_registry([&] {
      if (entry->wants_review) return;
      alarm = entry->supervisor.alarm =
          std::min({next_round, next_review, entry->next_due(Process::supervisor),
                    add_runner_if_needed(*entry)});
    });
    if (!webhook::has_requests_in_flight() ||
        !survives([&] { webhook::await_responses(prepare_to_sleep(alarm)); })) {
      sleep_until(alarm);
    }
  }
}

}  // namespace journal::worker
