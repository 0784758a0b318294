// The original has a row with the database's oid. A dump leaves it out, and a copy has another oid.
#include "background/origin.h"

#include "catalog/cache.h"
#include "catalog/replica.h"
#include "pg/query.h"

namespace journal::background {

bool is_activated() {
  static catalog::Cached<bool> activated;
  static pg::Query query("SELECT FROM journal_private.origin WHERE database = $1");
  // A replica may have been the original, or have its publisher's row and the same oid.
  if (catalog::is_replica()) return false;
  return activated.get([] {
    return !query.run({{OIDOID, ObjectIdGetDatum(MyDatabaseId)}}, pg::Sees::latest).empty();
  });
}

void warn_unless_activated() {
  static TimestampTz warned_in = 0;
  if (is_activated() || warned_in == GetCurrentTransactionStartTimestamp()) return;
  warned_in = GetCurrentTransactionStartTimestamp();
  ereport(WARNING,
          (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
           errmsg("jobs are queued but not run, because this database was restored or copied"),
           errhint("Call journal.activate() if this database is to run effects.")));
}

void record_as_original() {
  static pg::Query query(
      "INSERT INTO journal_private.origin VALUES ($1) ON CONFLICT (database) DO NOTHING");
  query.run({{OIDOID, ObjectIdGetDatum(MyDatabaseId)}});
}

}  // namespace journal::background
