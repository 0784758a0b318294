// Named cursors over the feed. A subscription belongs to the role that made it.
//
// Locks are advisory ones of the journal's own, so that a poll needs no transaction id: first the
// subscription's, which only subscribe and unsubscribe take exclusively, then the partition's.
#pragma once

#include "pg/value.h"

namespace journal::feed {

constexpr int32 max_partitions = 1024;

// An absent list admits everything.
struct Filter {
  std::optional<pg::Texts> kinds;
  std::optional<pg::Texts> types;
  int32 partitions;
};

// One partition of a subscription, as it is stored.
struct Cursor {
  std::string_view name;
  int32 partition;
  const char* owner;
  Filter filter;
  // Differs for a later subscription of the same name.
  TransactionId made_by;
  int64 checkpoint;
  int64 passed;

  int64 position() const { return std::max(checkpoint, passed); }
  // The current role has the owner's privileges. What a dropped role left is the database owner's.
  bool is_callers() const;
};

void subscribe(std::string_view name, const Filter& given, int64 after_seq);
void unsubscribe(std::string_view name, bool if_exists);
int64 checkpoint(std::string_view name, int32 partition, int64 seq);

// Raises unless it is the caller's, and above READ COMMITTED also if it moved after the snapshot.
Cursor lock_cursor(std::string_view name, int32 partition);
// Notes that a locked cursor has no event between its checkpoint and `seq`.
void pass(const Cursor& cursor, int64 seq);

// Everyone's, by name and partition, under the active snapshot.
std::span<Cursor> all_cursors();

int32 partition_of(std::string_view entity_id, int32 partitions);

}  // namespace journal::feed
