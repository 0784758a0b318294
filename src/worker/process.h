// What the worker's processes have in common: their session, their sleep and their lanes.
#pragma once

#include "background/registry.h"
#include "pg/error.h"

namespace journal::worker {

// Takes signals from here on, and maps the registry.
void begin_process();

// Connects as the bootstrap superuser, and overrides the database's defaults that would hurt.
void connect_to(Oid database);

// Call it on every turn of a main loop, before looking for work.
void attend_to_signals();

// Reports statistics, and gives the milliseconds that the process may sleep if nothing wakes it.
long prepare_to_sleep(background::Due alarm);
void sleep_until(background::Due alarm);

// Rolls back, logs the error and keeps it for journal.status.
void recover_from(ErrorData* error, background::Home& home);

struct NamedLane {
  background::Lane lane;
  const background::Duty* duty;
  std::string_view name;
};

// Asks every duty, in a transaction of its own. The answer is good until the next call.
std::span<const NamedLane> list_lanes();

// Runs one batch of the lane that has been due longest. False if none is due.
bool run_due_lane(background::Home& home, background::Seat& seat, background::Process process);

// For a process that exits: rolls back, and gives up its seat and any lane that it was running.
void vacate(background::Home& home, background::Seat& seat);

}  // namespace journal::worker
