// Records by history and then by position, in work_mem or on disk.
//
// Each is packed into one bytea that begins with its sort key, so that a comparison is one memcmp.
#pragma once

#include "import/record.h"

struct Tuplesortstate;

namespace journal::importing {

class Sorter {
 public:
  Sorter();
  // Leaves garbage in the current memory context.
  void add(const Record& record);
  void sort();

  // Whether there is another record, and it is of that kind.
  bool has_more_of(uint32 kind) const;
  // The next records of one kind, copied into the current memory context: about a megabyte.
  std::span<const Record> take_batch();
  // Whether the next record is of the same history.
  bool continues(const Record& last) const;
  void close();

 private:
  void advance();

  Tuplesortstate* state_;
  TupleTableSlot* in_;
  TupleTableSlot* out_;
  // Empty at the end.
  std::string_view next_;
};

}  // namespace journal::importing
