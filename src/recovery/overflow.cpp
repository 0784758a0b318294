#include "recovery/overflow.h"

extern "C" {
#include <common/hashfn.h>
}

namespace journal::recovery {

char* Tape::room_for(size_t bytes) {
  if (bytes > buffer_.size()) {
    if (!buffer_.empty()) pfree(buffer_.data());
    buffer_ = pg::in_context(memory_, [&] { return pg::make_array<char>(2 * bytes); });
  }
  return buffer_.data();
}

// A toasted value stays a pointer, which is good for as long as the snapshot is.
void Tape::write(TupleDesc columns, const Datum* values, const bool* nulls) {
  HeapTuple tuple = heap_form_tuple(columns, const_cast<Datum*>(values), const_cast<bool*>(nulls));
  pg::in_context(memory_, [&] {
    LogicalTapeWrite(tape_, &tuple->t_len, sizeof tuple->t_len);
    LogicalTapeWrite(tape_, tuple->t_data, tuple->t_len);
  });
  heap_freetuple(tuple);
}

void Tape::read(TupleDesc columns, Datum* values, bool* nulls) {
  const auto read_bytes = [&](void* into, size_t bytes) {
    if (LogicalTapeRead(tape_, into, bytes) != bytes) elog(ERROR, "a temporary file ends early");
  };
  HeapTupleData tuple{};
  pg::in_context(memory_, [&] { read_bytes(&tuple.t_len, sizeof tuple.t_len); });
  tuple.t_data = reinterpret_cast<HeapTupleHeader>(room_for(tuple.t_len));
  read_bytes(tuple.t_data, tuple.t_len);
  heap_deform_tuple(&tuple, columns, values, nulls);
}

void Tape::close() {
  LogicalTapeClose(tape_);
  if (!buffer_.empty()) pfree(buffer_.data());
}

Partition& Overflow::partition_of(uint32 hash) {
  Partition& partition = partitions_[murmurhash32(hash + depth_) % partition_count];
  if (partition.tape == nullptr) {
    partition.tape = pg::in_context(memory_, [&] {
      if (*file_ == nullptr) *file_ = LogicalTapeSetCreate(false, nullptr, -1);
      return pg::make<Tape>(*file_);
    });
  }
  return partition;
}

}  // namespace journal::recovery
