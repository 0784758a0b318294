#include "background/launch.h"

extern "C" {
#include <catalog/pg_database.h>
}

namespace journal::background {
namespace {

FormData_pg_database database_row() {
  HeapTuple row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
  if (!HeapTupleIsValid(row)) return {};
  const FormData_pg_database copy = *reinterpret_cast<Form_pg_database>(GETSTRUCT(row));
  ReleaseSysCache(row);
  return copy;
}

// Supervisors take at most half of the slots, or there might be none left for any runner.
bool has_room_for_supervisor() {
  const auto count = std::ranges::count_if(entries(), [](const DatabaseEntry& entry) {
    return entry.state == State::starting || entry.state == State::running;
  });
  return count < std::max(1, max_worker_processes / 2);
}

}  // namespace

void define_setting() {
  DefineCustomBoolVariable("journal.workers", "Lets the journal start background workers.", nullptr,
                           &workers_enabled, true, PGC_USERSET, 0, nullptr, nullptr, nullptr);
}

void start_at_boot() {
  BackgroundWorker launcher = describe_process("launcher", InvalidOid);
  RegisterBackgroundWorker(&launcher);
}

const char* obstacle() {
  if (!workers_enabled) return "journal.workers is off";
  if (RecoveryInProgress()) return "the server is in recovery";
  if (IsBinaryUpgrade || !IsUnderPostmaster) return "the server is in a maintenance mode";
  return database_row().datistemplate ? "the database is a template" : nullptr;
}

Oid database_owner() { return database_row().datdba; }

BackgroundWorker describe_process(const char* role, Oid database) {
  BackgroundWorker process{};
  snprintf(process.bgw_name, BGW_MAXLEN, "journal %s", role);
  snprintf(process.bgw_type, BGW_MAXLEN, "journal %s", role);
  snprintf(process.bgw_library_name, BGW_MAXLEN, "journal");
  snprintf(process.bgw_function_name, BGW_MAXLEN, "journal_%s_main", role);
  process.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  process.bgw_start_time = BgWorkerStart_RecoveryFinished;
  process.bgw_restart_time = BGW_NEVER_RESTART;
  process.bgw_main_arg = ObjectIdGetDatum(database);
  return process;
}

bool start_supervisor(DatabaseEntry& entry) {
  BackgroundWorker process = describe_process("supervisor", entry.database);
  // The postmaster starts it again after it fails and after the server crashes, but not after an
  // exit with code 0.
  process.bgw_restart_time = 1;
  const bool started =
      has_room_for_supervisor() && RegisterDynamicBackgroundWorker(&process, nullptr);
  if (!started) {
    entry.refused_at = GetCurrentTimestamp();
    if (entry.state != State::no_slot) entry.wanted_at = entry.refused_at;
  }
  entry.state = started ? State::starting : State::no_slot;
  return started;
}

bool awaits_start(const DatabaseEntry& entry, TimestampTz now) {
  constexpr int64 no_slot_us = 500'000;
  constexpr int64 kept_out_us = 10'000'000;
  if (entry.state == State::no_slot)
    return std::max(entry.wanted_at, entry.refused_at + no_slot_us) <= now;
  return entry.state == State::absent ||
         (entry.state == State::kept_out && entry.refused_at + kept_out_us <= now);
}

}  // namespace journal::background
