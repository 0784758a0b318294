// An idempotency key, and what the two tables that hold keys have in common.
//
// Keys and requests are kept as digests, and a request's digest is salted with its key, so neither
// tells anything to someone who lacks the key. The caller holds a lock that keeps two users of one
// key apart: the history's for a write, the key's own for a command or a create.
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
  // Of text in UTF-8, so that a retry is known after a restore into another encoding.
  pg_uuid_t digest;
  // Of text in the database's encoding, as 0.1.0 stored it, if that differs.
  std::optional<pg_uuid_t> unconverted_digest;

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

// Finds a key in one of the tables, by the first column of its primary key.
class KeyScan {
 public:
  KeyScan(Oid table, RegProcedure equals, Datum value);

  struct Traces {
    bool has_rows;
    // Another transaction that has stored such a row and is still open.
    TransactionId open_writer;
  };
  // What the table has of the value, committed or not, and even if it was deleted. This is all that
  // a new key needs. It takes no predicate locks, which would make serializable writers of
  // neighbouring keys fail each other.
  Traces traces();
  // A copy of the row that `matches`, unless it has expired.
  std::optional<pg::Row> find(Lookup lookup, pg::Callback<bool(const pg::Row&)> matches);

 private:
  template <class Visit>
  void each(Snapshot snapshot, Visit&& visit);

  Oid table_;
  ScanKeyData key_;
};

// Raises XX001, for a stored key or layout that the journal cannot have written.
[[noreturn]] void refuse_damaged_key();

// Passes the first `columns` of every row of the table, in a memory context that is then reset.
void each_key_row(Oid table_oid, int columns, Snapshot snapshot,
                  pg::Callback<void(const pg::Row&)> visit);

}  // namespace journal::idempotency
