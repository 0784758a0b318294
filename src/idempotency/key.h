// An idempotency key, and what the two tables that hold keys have in common.
//
// Keys and requests are kept as digests, and a request's digest is salted with its key, so neither
// tells anything to someone who lacks the key. The caller holds a lock that keeps two users of one
// key apart: the history's for a write, a gate for a command or a create.
#pragma once

#include "pg/callback.h"
#include "pg/digest.h"
#include "pg/index_scan.h"
#include "pg/query.h"

namespace journal::idempotency {

// A key of the current role.
struct AnswerKey {
  std::string_view scope;
  std::string_view text;
  pg_uuid_t digest;

  // These raise for a key that is empty or too long.
  static AnswerKey of_history(std::string_view kind, std::string_view entity_id,
                              std::string_view key);
  static AnswerKey of_create(std::string_view kind, std::string_view key);
  static AnswerKey of_command(std::string_view command, std::string_view key);

  // To which the caller adds what must be the same on a retry.
  pg::Digest start_request() const;
};

enum class Lookup : uint8_t {
  // Under the active snapshot.
  unlocked,
  // With the key locked: all that is committed. Above READ COMMITTED, raises 40001 if the row is
  // newer than the transaction's snapshot.
  locked,
};

// A copy of the row that has these leading values in the table's primary key and that `matches`,
// unless it has expired.
std::optional<pg::Row> find_key_row(Oid table_oid, std::span<ScanKeyData> keys, Lookup lookup,
                                    pg::Callback<bool(const pg::Row&)> matches);

// Passes every row of the table, in a memory context that is then reset.
void each_key_row(Oid table_oid, Snapshot snapshot, pg::Callback<void(const pg::Row&)> visit);

// Ask each time, because REINDEX CONCURRENTLY gives the index another oid.
Oid primary_key_of(Relation table);

}  // namespace journal::idempotency
