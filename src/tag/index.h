// The tag index: one row for each tag of each event, in journal_private.tagged_events.
//
// It knows an event by its seq alone, so it does not care where store::Events keeps it. A tag can
// be personal data: whoever changes or removes a stored event must bring its rows here up to date,
// with the functions below or those of reindex.h. Nothing here checks a privilege or a policy.
#pragma once

#include "catalog/private_table.h"
#include "pg/callback.h"
#include "pg/index_scan.h"
#include "tag/tagger.h"

namespace journal::tag {

// One event that has a tag.
struct Entry {
  int64 seq;
  // It lasts until the scan moves on.
  std::string_view kind;
};

// Reads the entries of one tag after another.
class TagScan {
 public:
  TagScan(Snapshot snapshot, ScanDirection direction);
  // Starts on the tag's entries with lowest <= seq <= highest.
  void start(Datum tag, int64 lowest, int64 highest);
  std::optional<Entry> next();
  void close();

 private:
  Relation table_;
  pg::IndexScan scan_;
  Snapshot snapshot_;
  ScanDirection direction_;
};

// Writes the rows of one kind's events. The kind must be locked for writing.
class IndexWriter {
 public:
  explicit IndexWriter(const catalog::Kind& kind);
  // For an event that has no rows yet.
  void add(int64 seq, Tags tags);
  // Makes the event's rows, as the active snapshot shows them, be these tags.
  void replace(int64 seq, Tags tags);
  void remove_unless(pg::Callback<bool(int64 seq)> keeps);
  void close();

 private:
  void flush();

  const catalog::Kind& kind_;
  catalog::PrivateTable::Opened table_;
  MemoryContext memory_ = CurrentMemoryContext;
  std::optional<pg::IndexScan> by_seq_;
  // Rows wait here, so that those of one page share a WAL record.
  std::array<TupleTableSlot*, 64> pending_;
  size_t pending_count_ = 0;
};

// Visits the events that have the tag, in seq order, under the active snapshot. Raises NOT_DEFINED
// if the tag's name is not defined.
void each_tagged_event(std::string_view tag, pg::Callback<void(const Entry&)> visit);

// These remove all that is committed now, at any isolation level. The kind must be locked for
// writing. They cost nothing on a kind that has no tags.
void remove_tags_of_events(catalog::Kind& kind, std::span<const int64> seqs);
void remove_tags_of_kind(std::string_view kind);
// Also once the definition is gone.
void remove_tags_named(std::string_view name, std::string_view kind);

}  // namespace journal::tag
