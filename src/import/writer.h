// Writing one kind's records, a batch at a time.
//
// A source holds each history from its first event, unless it gives versions. So a record's version
// is known, and if the history already has that version, the stored event must be that record.
#pragma once

#include "block/page.h"
#include "import/record.h"
#include "write/commit.h"

namespace journal::importing {

// One seq for each row of the source, drawn when the first is needed: an import that finds
// nothing new holds no reader up.
class SeqBlock {
 public:
  explicit SeqBlock(int64 size) : size_(size) {}
  int64 at(int64 rank);
  // Empty if none was drawn.
  int64 after() const { return first_.value_or(1) - 1; }
  int64 through() const { return first_ ? after() + size_ : 0; }

 private:
  int64 size_;
  std::optional<int64> first_;
};

class Writer {
 public:
  // As the kind's owner, inside with_kind and store::as_one_statement.
  Writer(catalog::Kind& kind, SeqBlock& seqs);

  // The records are sorted, and go on where the last batch ended. `has_more` says that the last
  // one's history goes on in the next batch. Returns how many were new. Leaves garbage in the
  // current memory context.
  size_t write(std::span<const Record> batch, bool has_more);

 private:
  void take_history(std::span<const Record> records);
  int64 number(std::span<const Record> records, const history::History& history);
  void compare(std::span<const Record> records, int64 version, const history::History& history);
  void draft(std::span<const Record> records, const history::History& history);
  const store::Event* provenance_of(const Record& record);
  int64 seq_of(const Cause& cause);
  void check_rows_kept();
  void note_late_starts();
  void carry_to_next_batch(const write::Change& change);

  catalog::Kind& kind_;
  history::Access access_;
  write::Commit commit_;
  SeqBlock& seqs_;
  TimestampTz now_;

  StringInfo last_id_;
  int64 last_version_ = 0;
  // A history whose row the batch before has created and not stored, in a context of its own.
  write::Change* unfinished_ = nullptr;
  MemoryContext memory_ = CurrentMemoryContext;

  std::span<const Record> batch_;
  // In the places of the batch's records.
  std::span<write::Draft> drafts_;
  pg::Vector<write::Change> changes_;
  // The first events of the batch's histories that begin above version 1.
  pg::Vector<block::Change> late_starts_;
  // What an error is about.
  const Record* culprit_ = nullptr;
};

}  // namespace journal::importing
