// Only a process that is connected to a database can tell whether it has the extension. So every
// database gets a supervisor, one at a time, and those that find nothing to do leave.
#include "background/launch.h"
#include "worker/process.h"

extern "C" {
#include <access/heapam.h>
#include <catalog/pg_database.h>
#include <storage/ipc.h>
}

namespace journal::worker {
namespace {

using background::State;

pg::Vector<Oid> list_databases() {
  pg::Vector<Oid> databases;
  StartTransactionCommand();
  Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
  TableScanDesc scan = table_beginscan_catalog(catalog, 0, nullptr);
  while (HeapTuple row = heap_getnext(scan, ForwardScanDirection)) {
    const auto* database = reinterpret_cast<Form_pg_database>(GETSTRUCT(row));
    if (!database->datallowconn || database->datistemplate) continue;
    pg::in_context(TopMemoryContext, [&] { databases.push_back(database->oid); });
  }
  table_endscan(scan);
  table_close(catalog, AccessShareLock);
  CommitTransactionCommand();
  return databases;
}

// A database that gets no slot is left to the other supervisors.
void start_and_await(Oid database) {
  const background::Due deadline = background::due_in(5000);
  // The supervisor is started only once. If it finds no extension or an outdated one, it leaves the
  // entry absent again.
  bool is_first = true;
  for (bool is_starting = true; is_starting && GetCurrentTimestamp() < deadline;) {
    background::with_registry([&] {
      background::DatabaseEntry* entry = background::entry_of(database);
      if (std::exchange(is_first, false) && entry != nullptr && entry->state == State::absent)
        background::start_supervisor(*entry);
      is_starting = entry != nullptr && entry->state == State::starting;
    });
    sleep_until(background::due_in(5));
    attend_to_signals();
  }
}

}  // namespace

void launch_all() {
  begin_process();
  connect_to(InvalidOid);
  for (const Oid database : list_databases()) start_and_await(database);
  proc_exit(0);
}

}  // namespace journal::worker
