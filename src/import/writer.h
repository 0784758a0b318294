// Writing one kind's records, a batch at a time.
//
// A source holds each history from its first event, unless it gives versions. So a record's version
// is known, and if the history already has that version, the stored event must be that record.
#pragma once

#include "import/record.h"
#include "store/history.h"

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
  // As the kind's owner, inside with_kind and store::writing.
  Writer(catalog::Kind& kind, SeqBlock& seqs);

  // The records are sorted, and go on where the last batch ended. Returns how many were new.
  // Leaves litter in the current memory context.
  size_t write(std::span<const Record> batch);

 private:
  void write_history(std::span<const Record> records);
  int64 number(std::span<const Record> records, const store::History& history);
  void compare(std::span<const Record> records, int64 version, const store::History& history);
  void add(std::span<const Record> records, store::History& history);
  store::Event event_of(const Record& record, const store::History& history, store::Head previous);

  catalog::Kind& kind_;
  store::Access access_;
  SeqBlock& seqs_;
  TimestampTz now_;
  store::Event blank_;
  StringInfo last_id_;
  int64 last_version_ = 0;

  // The batch's new events.
  std::span<store::Event> events_;
  size_t event_count_ = 0;
  // An error is about blamed_[blamed_index_].
  std::span<const Record> blamed_;
  size_t blamed_index_ = 0;
};

}  // namespace journal::importing
