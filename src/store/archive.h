// A kind's archive: its blocks of events, and the directory that finds a history's events in them.
// Readers need none of this, since store::Events shows archived and live events alike.
//
// A history's archived versions are always below its live ones. So a live event that is the newest
// in the events table is the head, and a write to such a history never looks at the archive.
//
// One transaction at a time changes a kind's archive, under `lock`. Readers and appends never take
// that lock. An erasure takes it while it holds a history, and so archiving, which takes it first,
// must never wait for a history: it ends its batch at an event that somebody has locked.
#pragma once

#include "catalog/kind.h"
#include "store/directory.h"

namespace journal::store {

// With copies of its values, in the current memory context.
block::Record record_of(const Event& event);
block::Entry entry_of(const Event& event);

struct BlockChange {
  int64 seq;
  // Null removes the event with that seq. Otherwise this is added, or takes its place.
  const block::Record* record;
};

// A trim removes events without locking their histories, and replaces some with a row that it has
// computed. An erasure or a purge that had read those events just before would then work on what is
// gone, and miss what took its place. So these hold off trims until they commit, and a trim's batch
// waits for them. They do not wait for each other here. Both locks come after the seal's, and
// before any history and the archive's own.
void hold_off_trims(const catalog::Kind& kind);
void lock_for_trim(const catalog::Kind& kind);

// For an UPDATE or a DELETE of the events table by its owner, which can find only live events.
// Raises DIRECT_WRITE if the kind has archived ones, and keeps any from moving until the commit.
void refuse_partial_surgery(const catalog::StoredKind& kind);

class Archive {
 public:
  // Nothing if the kind has none. Take the snapshot that will read it before asking.
  static std::optional<Archive> of(const catalog::Kind& kind);
  // Gives the kind one, if it has none. That must commit before any event moves: see `of`.
  static void create(const catalog::Kind& kind);

  int32 number() const { return number_; }
  int64 event_count() const;
  // From a few blocks, where the exact count reads them all.
  int64 estimated_count() const;
  // The last seq of that many blocks after `seq`, or PG_INT64_MAX if there are fewer.
  int64 end_of_blocks(int64 seq, int count) const;
  struct Trimmed {
    int64 highest_seq = PG_INT64_MIN;
    TimestampTz newest_at = DT_NOBEGIN;
    int64 done_through = PG_INT64_MIN;
  };
  // Under the active snapshot.
  Trimmed trimmed() const;
  void note(Trimmed trimmed) const;
  // One that is not an MVCC snapshot could miss a row that is being replaced, and gives way to the
  // latest.
  ArchiveSource under(Snapshot snapshot) const {
    return {number_, kind_->name.data(), IsMVCCSnapshot(snapshot) ? snapshot : GetLatestSnapshot()};
  }

  // Until the transaction ends. The calls below take it too.
  void lock() const;
  // In seq order. Each block that is written is read back, and compared with its events.
  void change_blocks(std::span<const BlockChange> changes) const;
  // In any order.
  void change_directory(std::span<block::Change> changes) const;
  // These are for a locked history. The first raises 40001 if the event has been trimmed since the
  // active snapshot. The second returns how many events it had here.
  void rewrite(const Event& event) const;
  int64 remove_history(std::string_view id) const;
  // For histories that an import has begun with these row.adopted, above version 1. Says that the
  // versions before them were trimmed. The feed of this database has lost nothing by that.
  void note_trimmed_before(std::span<block::Change> adopted) const;
  // Removes all that it holds, and what it knows of trims. Returns how many events it had.
  int64 clear() const;

 private:
  Archive(const catalog::Kind& kind, int32 number) : kind_(&kind), number_(number) {}
  // Under a snapshot that is taken once the archive is locked.
  template <class Body>
  void locked(Body&& body) const;

  const catalog::Kind* kind_;
  int32 number_;
};

}  // namespace journal::store
