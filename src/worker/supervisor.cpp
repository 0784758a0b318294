// The supervisor publishes the lanes, does the short duties, keeps the runners, and leaves when it
// is in the way. It runs no user's code and waits for no lock for long.
//
// The postmaster starts it again a second after any exit with code 1. So it outlives a kill and a
// crash of the server, and comes back after its database was copied or renamed.
#include "background/launch.h"
#include "background/work.h"
#include "pg/query.h"
#include "webhook/delivery.h"
#include "worker/crew.h"
#include "worker/mains.h"
#include "worker/process.h"

extern "C" {
#include <catalog/pg_database.h>
#include <storage/ipc.h>
#include <storage/procarray.h>
}

namespace journal::worker {
namespace {

using background::Due;
using background::due_in;
using background::Home;
using background::Process;
using background::Schedule;
using background::State;
using background::with_registry;

// DROP DATABASE waits five seconds for other processes to leave.
constexpr int round_ms = 500;
// How long it stays before it gives way to another database.
constexpr int least_turn_ms = 2000;

Home* home = nullptr;
bool is_connected = false;
// What the entry says after an exit with code 0. A transaction that finds the extension gone makes
// one without going through `leave`.
State farewell = State::kept_out;

void on_exit(int code, Datum /*unused*/) {
  vacate(*home, home->supervisor);
  const bool comes_back = code != 0 && is_connected;
  with_registry([&] {
    terminate_runners(*home);
    home->lacks_runner = false;
    home->state = comes_back ? State::starting : farewell;
    if (home->state == State::no_slot) {
      home->wanted_at =
          std::min(home->next_due(Process::supervisor), home->next_due(Process::runner));
    }
    if (home->state == State::kept_out) home->refused_at = GetCurrentTimestamp();
    if (home->state == State::unneeded && home->wants_review) home->state = State::absent;
    if (home->state == State::absent && home->is_called_for) background::start_supervisor(*home);
    if (home->state == State::starting || home->state == State::no_slot) return;
    // This may be the last supervisor, and then nobody else would start that one.
    if (Home* next = longest_waiting(*home, background::when_woken))
      background::start_supervisor(*next);
  });
  // The database is gone or takes no connections, and another try would fail as well.
  if (code != 0 && !comes_back) proc_exit(0);
}

void take_seat(Oid database) {
  with_registry([&] {
    Home* entry = background::home_of(database);
    if (entry == nullptr || entry->supervisor.pid != 0) return;
    home = entry;
    home->state = State::starting;
    home->wants_review = home->is_called_for = false;
    home->supervisor = {.pid = MyProcPid, .latch = MyLatch, .alarm = background::at_once};
  });
  if (home == nullptr) proc_exit(0);
  before_shmem_exit(on_exit, 0);
}

[[noreturn]] void leave(State state) {
  await_runners(*home);
  farewell = state;
  proc_exit(0);
}

// Dropping, copying, renaming and moving a database each hold a lock on it while they wait for its
// sessions to end. With a client connected they fail anyway.
bool is_in_the_way() {
  LOCKTAG database;
  SET_LOCKTAG_OBJECT(database, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
  if (LockAcquire(&database, RowExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL) {
    return CountDBConnections(MyDatabaseId) == 0;
  }
  LockRelease(&database, RowExclusiveLock, true);
  return false;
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
bool gives_way(bool is_turn_over) {
  const TimestampTz now = GetCurrentTimestamp();
  Home* other = longest_waiting(*home, now);
  if (other == nullptr || background::start_supervisor(*other)) return false;
  if (!is_turn_over) return false;
  const auto is_busy = [](const background::Seat& s) { return s.lane != background::Lane::none; };
  if (std::ranges::any_of(home->runners, is_busy) || home->next_due(Process::runner) <= now ||
      webhook::has_requests_in_flight()) {
    return false;
  }
  home->state = State::leaving;
  if (background::start_supervisor(*other)) return true;
  home->state = State::running;
  return false;
}

void make_round() {
  if (is_in_the_way()) {
    ereport(LOG, (errmsg("journal supervisor makes way for a command on its database")));
    await_runners(*home);
    proc_exit(1);
  }
  if (is_kept_out()) leave(State::kept_out);
  bool is_replaced = false;
  const bool is_turn_over =
      TimestampDifferenceExceeds(MyStartTimestamp, GetCurrentTimestamp(), least_turn_ms);
  with_registry([&] {
    is_replaced = home->state == State::running && gives_way(is_turn_over);
    dismiss_idle_runners(*home, is_turn_over);
  });
  if (is_replaced) leave(State::no_slot);
}

// Every lane is due after a change of definitions: it may have been resumed or given new work.
void publish_lanes() {
  const std::span<const NamedLane> lanes = list_lanes();
  if (lanes.empty()) leave(State::unneeded);
  const TimestampTz now = GetCurrentTimestamp();
  with_registry([&] {
    home->state = State::running;
    home->is_called_for &= home->wants_review;
    home->lane_count = std::min(lanes.size(), background::max_lanes);
    std::ranges::transform(lanes.first(home->lane_count), home->schedules.begin(),
                           [&](const NamedLane& named) {
                             return Schedule{named.lane, named.duty->process, now, now};
                           });
    home->announce_first();
  });
  if (lanes.size() > background::max_lanes) {
    pg::Error(pg::Code::limit_exceeded, "the worker runs only %zu of %zu effects and projections",
              background::max_lanes, lanes.size())
        .raise();
  }
}

// False if `step` failed.
template <class Step>
bool survives(Step&& step) {
  static MemoryContext memory = pg::make_context("journal supervisor", TopMemoryContext);
  const bool succeeded = pg::in_context(memory, [&] {
    ErrorData* error = pg::intercept(step);
    if (error != nullptr) recover_from(error, *home);
    return error == nullptr;
  });
  MemoryContextReset(memory);
  return succeeded;
}

}  // namespace

void supervise(Oid database) {
  begin_process();
  take_seat(database);
  connect_to(database);
  is_connected = true;
  farewell = State::absent;
  SetConfigOption("lock_timeout", "200ms", PGC_SUSET, PGC_S_OVERRIDE);
  // A synchronous standby that is down must not stop the supervisor.
  SetConfigOption("synchronous_commit", "local", PGC_SUSET, PGC_S_SESSION);

  Due next_round = background::at_once;
  Due next_review = background::at_once;
  while (true) {
    attend_to_signals();
    with_registry([&] {
      home->supervisor.alarm = background::at_once;
      if (std::exchange(home->wants_review, false)) next_review = background::at_once;
    });
    if (next_round <= GetCurrentTimestamp()) {
      survives(make_round);
      next_round = due_in(round_ms);
    }
    if (next_review <= GetCurrentTimestamp()) {
      next_review = survives(publish_lanes) ? background::when_woken : due_in(1000);
    }
    run_due_lane(*home, home->supervisor, Process::supervisor);

    Due alarm = background::at_once;
    with_registry([&] {
      if (home->wants_review) return;
      alarm = home->supervisor.alarm =
          std::min({next_round, next_review, home->next_due(Process::supervisor),
                    add_runner_if_needed(*home)});
    });
    if (!webhook::has_requests_in_flight() ||
        !survives([&] { webhook::await_responses(prepare_to_sleep(alarm)); })) {
      sleep_until(alarm);
    }
  }
}

}  // namespace journal::worker
