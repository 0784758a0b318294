// The values that an erasure has removed, to recognise copies of them.
//
// A value is a JSON string or number, as text. A long one is recognised wherever it occurs. A short
// string would occur by chance inside other words, so it counts only as a word of its own, and a
// short number does not count at all.
#pragma once

#include "pg/value.h"

namespace journal::erasure {

// The values are kept in the memory context that is current when this is made.
class RemovedValues {
 public:
  // Adds the values that `before` has and `after` lacks.
  void add(Jsonb* before, Jsonb* after);
  void add(const RemovedValues& others);
  void add(std::string_view value);

  // Whether any key, string or number contains one.
  bool occur_in(Jsonb* json);
  // False if none occurs in this JSON text, which is quicker to tell than it is to parse.
  bool may_occur_in_json_text(std::string_view text);
  bool empty() const { return values_.empty(); }
  pg::Texts values() const { return values_; }

 private:
  void sort();
  bool occur_in(std::string_view text) const;
  bool occur_at(std::string_view text, size_t start) const;

  MemoryContext memory_ = CurrentMemoryContext;
  pg::Vector<std::string_view> values_;
  // This many at the front are in order and differ.
  size_t sorted_ = 0;
  std::array<bool, 256> is_first_byte_{};
  // Some value could be a part of a number.
  bool has_digits_ = false;
};

}  // namespace journal::erasure
