// A query of the dcb.events specification, and the kinds in which it can find events.
#pragma once

#include "catalog/kind.h"

namespace journal::tag {

// It matches an event that has all of its tags, one of its types and one of its kinds. Each list is
// sorted, and an empty one matches all.
struct Item {
  pg::Texts tags;
  pg::Texts types;
  pg::Texts kinds;
};

// Any of its items may match. It has at least one.
using Query = std::span<const Item>;

// Raises INVALID_DATA with the path, or LIMIT_EXCEEDED.
Query parse_query(Jsonb* json);

// What one item can find in one kind.
struct Reach {
  const Item* item;
  catalog::Kind* kind;
  // Those of the item's tags that this kind's writers hold.
  pg::Texts exclusive_tags;
  // False if the kind no longer takes any of the item's types, so that only old events can match.
  bool can_be_written;
  // The current role has SELECT on the kind.
  bool is_readable;
};

enum class Unreadable : bool { left_out, included };

// In the order of the items, and within an item in that of the kinds' names. The kinds are locked
// for reading. Raises NOT_DEFINED for a kind or a tag's name that is not defined.
std::span<const Reach> reaches_of(Query query, Unreadable unreadable);

}  // namespace journal::tag
