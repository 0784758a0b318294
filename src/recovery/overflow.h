// Where a sweep puts the events and rows of the histories that it has no memory for: a temporary
// file, in partitions by id, each of which is then swept on its own.
#pragma once

#include "pg/memory.h"

extern "C" {
#include <utils/logtape.h>
}

namespace journal::recovery {

// Tuples that are read back once, in the order in which they were written.
class Tape {
 public:
  explicit Tape(LogicalTapeSet* file) : tape_(LogicalTapeCreate(file)) {}

  void write(TupleDesc columns, const Datum* values, const bool* nulls);
  void rewind() { LogicalTapeRewindForRead(tape_, BLCKSZ); }
  // The values last until the next call.
  void read(TupleDesc columns, Datum* values, bool* nulls);
  void close();

 private:
  char* room_for(size_t bytes);

  LogicalTape* tape_;
  MemoryContext memory_ = CurrentMemoryContext;
  std::span<char> buffer_;
};

// Its events come before its rows.
struct Partition {
  Tape* tape;
  int64 events;
  int64 rows;
};

class Overflow {
 public:
  static constexpr size_t partition_count = 32;

  // `file` is made when it is first needed. Each depth splits the ids in another way.
  Overflow(LogicalTapeSet*& file, int depth) : file_(&file), depth_(depth) {}

  Partition& partition_of(uint32 hash);
  std::span<Partition> partitions() { return partitions_; }

 private:
  LogicalTapeSet** file_;
  int depth_;
  MemoryContext memory_ = CurrentMemoryContext;
  std::array<Partition, partition_count> partitions_{};
};

}  // namespace journal::recovery
