// DDL on a tracked table, or on one that was. Where another entity would refuse a command that
// parts rows from their histories, here the histories follow. Their new events have no effects.
#pragma once

#include "ddl/running_command.h"

namespace journal::ddl {

// Before the command: notes how many partitions a tracked table has, if some may go by a cascade.
void count_partitions(RunningCommand& command);

// Before a partition is detached or dropped: records a delete for each of its rows.
void record_leaving_rows(const catalog::StoredKind& stored, Oid partition);

// In sql_drop: drops the kinds whose tracked table has gone. Their events stay.
void untrack_dropped_tables(const RunningCommand& command);

// After the command: whether the table is without its primary key, as it is halfway through the
// migrations that many tools write. Its checks then wait for the command that brings the key back,
// and the transaction cannot commit before that.
bool awaits_key(WatchedKind& kind, const catalog::StoredKind& stored);

// After the command and its checks: records the rows that it has brought in or given new values.
void record_migrated_rows(const RunningCommand& command, const WatchedKind& kind,
                          const catalog::StoredKind& stored);

}  // namespace journal::ddl
