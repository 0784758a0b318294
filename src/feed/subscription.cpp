#include "feed/subscription.h"

#include "catalog/definition.h"
#include "common/error.h"
#include "feed/pending.h"
#include "history/access.h"
#include "pg/query.h"
#include "pg/transaction.h"
#include "sequence/horizon.h"
#include "sequence/waiters.h"

extern "C" {
#include <utils/pg_crc.h>
}

namespace journal::feed {
namespace {

using pg::Sees;

constexpr int32 whole_subscription = -1;

void lock(std::string_view name, int32 partition, LOCKMODE mode) {
  // The advisory lock functions of SQL use classes 1 and 2.
  constexpr uint16 lock_class = 0x4A53;
  const uint64 key = pg::hash(name, partition);
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, static_cast<uint32>(key >> 32), static_cast<uint32>(key),
                       lock_class);
  LockAcquire(&tag, mode, false, false);
}

const char* label(std::string_view name) { return catalog::label("subscription", name); }

Cursor cursor_in(const pg::Row& row) {
  return {.name = row.get<std::string_view>(0),
          .partition = row.get<int32>(1),
          .owner = DatumGetObjectId(row.get<Datum>(2)),
          .filter = {row.maybe<pg::Texts>(3), row.maybe<pg::Texts>(4), row.get<int32>(5)},
          .made_by = DatumGetTransactionId(row.get<Datum>(6)),
          .checkpoint = row.get<int64>(7),
          .passed = row.get<int64>(8)};
}

std::optional<Cursor> find_cursor(std::string_view name, int32 partition, Sees sees) {
  static pg::Query find(
      "SELECT * FROM journal_private.partitions WHERE name = $1 AND partition = $2");
  const pg::Rows rows = find.run({name, partition}, sees);
  if (rows.empty()) return std::nullopt;
  return cursor_in(rows[0]);
}

// The newest state of a partition, or nothing if there is no such subscription.
std::optional<Cursor> find_own_cursor(std::string_view name, int32 partition) {
  CommandCounterIncrement();
  std::optional<Cursor> cursor = find_cursor(name, partition, Sees::latest);
  if (!cursor) cursor = find_cursor(name, 0, Sees::latest);
  if (!cursor) return std::nullopt;
  if (!cursor->is_callers()) pg::deny("must be owner of %s", label(name));
  if (cursor->partition != partition) {
    Error(Code::invalid_data, "%s has no partition %d", label(name), partition)
        .with("argument", "partition")
        .hint("Its partitions are 0 to %d.", cursor->filter.partitions - 1)
        .raise();
  }
  return cursor;
}

void require_snapshot_sees(const Cursor& newest) {
  if (!IsolationUsesXactSnapshot()) return;
  const std::optional<Cursor> seen =
      find_cursor(newest.name, newest.partition, Sees::new_statement);
  if (seen && seen->made_by == newest.made_by && seen->checkpoint == newest.checkpoint &&
      seen->passed == newest.passed) {
    return;
  }
  ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                  errmsg("could not serialize access: %s has moved", label(newest.name))));
}

[[noreturn]] void refuse_unknown(std::string_view name) {
  Error(Code::not_defined, "there is no %s", label(name))
      .hint("Create it with journal.subscribe.")
      .raise();
}

void require_within_feed(const char* argument, int64 seq) {
  int64 horizon = 0;
  pg::as_new_statement([&] { horizon = sequence::horizon(); });
  if (seq <= horizon) return;
  Error(Code::invalid_data, "%s " INT64_FORMAT " is past the feed, which ends at " INT64_FORMAT,
        argument, seq, horizon)
      .with("argument", argument)
      .with("horizon", horizon)
      .hint("Take a seq from journal.poll or journal.events: one from write or load is no cursor.")
      .raise();
}

// Sorted and without repeats, so that equal sets compare equal.
std::optional<pg::Texts> checked_set(const char* what, std::optional<pg::Texts> names) {
  if (!names) return std::nullopt;
  if (names->empty()) {
    Error(Code::bad_definition, "%s is empty", what).hint("Pass NULL for all.").raise();
  }
  return pg::as_set(*names);
}

bool is_same_set(std::optional<pg::Texts> left, std::optional<pg::Texts> right) {
  return std::ranges::equal(left.value_or(pg::Texts{}), right.value_or(pg::Texts{}));
}

// With all kinds, a type may belong to one that is not defined yet.
void check_kinds_and_types(const Filter& filter) {
  if (!filter.kinds) return;
  pg::Vector<const catalog::Kind*> kinds;
  for (const std::string_view name : *filter.kinds) {
    catalog::Kind& kind = catalog::lock_kind(name, catalog::Intent::read);
    history::Access(kind).require_any(ACL_SELECT);
    kinds.push_back(&kind);
  }
  for (const std::string_view type : filter.types.value_or(pg::Texts{})) {
    CHECK_FOR_INTERRUPTS();
    const auto has_it = [&](auto* kind) { return kind->has_type(type); };
    if (std::ranges::any_of(kinds, has_it)) continue;
    Error(Code::bad_definition, "none of the kinds has a type \"%s\"", pg::clip(type))
        .hint("Define it with journal.define_event first.")
        .raise();
  }
}

}  // namespace

bool Cursor::is_callers() const {
  const bool exists = GetUserNameFromId(owner, true) != nullptr;
  return has_privs_of_role(GetUserId(), exists ? owner : ROLE_PG_DATABASE_OWNER);
}

void subscribe(std::string_view name, const Filter& given, int64 after_seq) {
  static pg::Query insert(R"(
    WITH subscription AS (
      INSERT INTO journal_private.subscriptions VALUES ($1, $2::journal_private.role, $3, $4, $5))
    INSERT INTO journal_private.cursors SELECT $1, generate_series(0, $5 - 1), $6, $6)");
  catalog::check_name("subscription", name);
  if (given.partitions > max_partitions) {
    Error(Code::limit_exceeded, "a subscription has at most %d partitions", max_partitions)
        .with("limit", int64{max_partitions})
        .hint("Ask for fewer.")
        .raise();
  }
  const Filter filter{checked_set("kinds", given.kinds), checked_set("types", given.types),
                      given.partitions};
  check_kinds_and_types(filter);

  // A repeat, as every consumer makes when it starts, waits for no other consumer.
  std::optional<Cursor> existing = find_own_cursor(name, 0);
  if (!existing) {
    lock(name, whole_subscription, ExclusiveLock);
    existing = find_own_cursor(name, 0);
  }
  if (!existing) {
    if (after_seq > 0) require_within_feed("after_seq", after_seq);
    store::require_untrimmed(lock_kinds(filter), after_seq);
    insert.run({name, GetUserNameFromId(GetUserId(), false), filter.kinds, filter.types,
                filter.partitions, after_seq});
  } else if (!is_same_set(existing->filter.kinds, filter.kinds) ||
             !is_same_set(existing->filter.types, filter.types) ||
             existing->filter.partitions != filter.partitions) {
    Error(Code::bad_definition, "%s is already defined differently", label(name))
        .hint("Unsubscribe first, or choose another name.")
        .raise();
  }
}

void unsubscribe(std::string_view name, bool if_exists) {
  static pg::Query remove(R"(
    WITH cursors AS (DELETE FROM journal_private.cursors WHERE name = $1)
    DELETE FROM journal_private.subscriptions WHERE name = $1)");
  // Before the lock too, so that a stranger cannot make consumers queue.
  std::optional<Cursor> cursor = find_own_cursor(name, 0);
  if (cursor) {
    lock(name, whole_subscription, ExclusiveLock);
    cursor = find_own_cursor(name, 0);
  }
  if (cursor) {
    require_snapshot_sees(*cursor);
    remove.run({name});
    sequence::wake_waiters_at_commit();
  } else if (!if_exists) {
    refuse_unknown(name);
  }
}

Cursor lock_cursor(std::string_view name, std::optional<int32> partition) {
  lock(name, whole_subscription, ShareLock);
  lock(name, partition.value_or(0), ExclusiveLock);
  const std::optional<Cursor> cursor = find_own_cursor(name, partition.value_or(0));
  if (!cursor) refuse_unknown(name);
  if (const int32 count = cursor->filter.partitions; !partition && count > 1) {
    Error(Code::invalid_data, "%s has %d partitions, and none was named", label(name), count)
        .with("argument", "partition")
        .hint("Pass the same partition, from 0 to %d, to poll and to checkpoint.", count - 1)
        .raise();
  }
  require_snapshot_sees(*cursor);
  return *cursor;
}

int64 checkpoint(std::string_view name, std::optional<int32> partition, int64 seq) {
  static pg::Query move(
      "UPDATE journal_private.cursors SET checkpoint = $3 WHERE name = $1 AND partition = $2");
  const Cursor cursor = lock_cursor(name, partition);
  if (seq <= cursor.checkpoint) return cursor.checkpoint;
  require_within_feed("seq", seq);
  move.run({name, cursor.partition, seq});
  return seq;
}

void pass(const Cursor& cursor, int64 seq) {
  static pg::Query move(
      "UPDATE journal_private.cursors SET passed = $3 WHERE name = $1 AND partition = $2");
  move.run({cursor.name, cursor.partition, seq});
}

std::span<Cursor> all_cursors() {
  static pg::Query all("SELECT * FROM journal_private.partitions ORDER BY name, partition");
  const pg::Rows rows = all.run({}, Sees::caller);
  const auto cursors = pg::make_array<Cursor>(rows.size());
  std::ranges::transform(rows, cursors.begin(), cursor_in);
  return cursors;
}

int32 partition_of(std::string_view entity_id, int32 partitions) {
  if (partitions == 1) return 0;
  if (GetDatabaseEncoding() != PG_UTF8 && GetDatabaseEncoding() != PG_SQL_ASCII) {
    entity_id =
        pg_server_to_any(pg::c_string(entity_id), static_cast<int>(entity_id.size()), PG_UTF8);
  }
  pg_crc32 crc = 0;
  INIT_TRADITIONAL_CRC32(crc);
  COMP_TRADITIONAL_CRC32(crc, entity_id.data(), entity_id.size());
  FIN_TRADITIONAL_CRC32(crc);
  return static_cast<int32>(crc % static_cast<uint32>(partitions));
}

}  // namespace journal::feed
