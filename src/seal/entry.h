// The entries that the leaves of the tree hash. docs/internals/formats.md defines their bytes for
// third parties, and a checkpoint stays valid for good, so none of this may ever change.
#pragma once

#include "pg/query.h"
#include "seal/merkle.h"
#include "store/event.h"

namespace journal::seal {

using Salt = std::array<char, 16>;

// Data and meta are salted apart, so that an erasure of one visibly leaves the other as it was.
struct Salts {
  Salt data;
  Salt meta;

  // A block stores one seed for each event. Neither salt tells anything about the other.
  static Salts from_seed(Bytes seed);
  static Salts from_stored(Bytes stored);
  Bytes stored() const { return bytes_of(*this); }
};

// It holds only hashes of what can be erased, so it may be kept after the salts are destroyed.
struct EventEntry {
  char tag;
  std::array<char, 8> seq_bytes;
  std::array<char, 9> erased_at;
  Hash header;
  Hash data;
  Hash meta;

  int64 seq() const { return static_cast<int64>(ByteReader(bytes_of(seq_bytes)).big_endian<8>()); }
  Bytes bytes() const { return bytes_of(*this); }
  Hash leaf() const { return leaf_hash(bytes()); }
};
static_assert(sizeof(EventEntry) == 114);

// Keeps its buffers from one event to the next. It leaves garbage in the current memory context.
class EventHasher {
 public:
  EventEntry entry(const store::Event& event, const Salts& salts);

 private:
  // The last payload and its text. The events of one write share their meta.
  struct Printed {
    ByteWriter stored;
    ByteWriter text;
  };
  Hash salted(const store::Event& event, store::Field payload, Printed& last);

  ByteWriter writer_;
  Printed data_;
  Printed meta_;
};

// The row starts with id, at, role, action, kind, entity_id and details::text.
Hash audit_leaf(const pg::Row& row);

// An entry which says that sealed events were rewritten or removed, and names the audit row.
struct Change {
  struct Rewrite {
    EventEntry before;
    EventEntry after;
  };
  struct Removal {
    int64 seq;
    // Of the event's entry as it last was.
    Hash leaf;
  };

  pg_uuid_t audit_id;
  // A change is one rewrite, or removals from one kind in the order of seq.
  std::optional<Rewrite> rewrite{};
  Bytes kind{};
  std::span<const Removal> removals{};

  int64 first_seq() const { return rewrite ? rewrite->after.seq() : removals.front().seq; }
  Bytes entry() const;
  static std::optional<Change> parse(Bytes entry);
};

}  // namespace journal::seal
