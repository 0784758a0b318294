// The numbers, strings and envelope that the archive is made of. docs/internals/formats.md
// defines them. Whatever is read is untrusted: a fault raises XX001 and names its row.
#pragma once

#include "pg/bytes.h"
#include "pg/callback.h"
#include "pg/memory.h"

namespace journal::block {

using pg::Bytes;

// Which stored row some bytes came from.
struct Origin {
  const char* kind;
  // Of a block. Both are 0 for a page of the directory.
  int64 first_seq = 0;
  int64 last_seq = 0;

  const char* describe() const;
  [[noreturn]] void fail(const char* fault) const;
};

class Reader {
 public:
  Reader(Bytes bytes, const Origin& origin)
      : at_(bytes.data()), end_(at_ + bytes.size()), origin_(&origin) {}

  bool at_end() const { return at_ == end_; }
  Bytes rest() const { return {at_, static_cast<size_t>(end_ - at_)}; }
  void require(bool holds, const char* fault) const {
    if (!holds) origin_->fail(fault);
  }

  uint8 byte() {
    require(!at_end(), "It ends early.");
    return static_cast<uint8>(*at_++);
  }
  uint64 varint() {
    uint64 value = 0;
    require(pg::read_varint(value, [&] { return byte(); }), "A number is too long.");
    return value;
  }
  // Sums wrap around, so any two 64-bit values have a difference.
  int64 offset_from(int64 base) {
    const uint64 zigzag = varint();
    return static_cast<int64>(static_cast<uint64>(base) + ((zigzag >> 1) ^ (0 - (zigzag & 1))));
  }
  Bytes take(uint64 count) {
    require(count <= rest().size(), "It ends early.");
    return {std::exchange(at_, at_ + count), count};
  }
  Bytes string() { return take(varint()); }
  Reader section() { return {string(), *origin_}; }

 private:
  const char* at_;
  const char* end_;
  const Origin* origin_;
};

class Writer : public pg::ByteWriter {
 public:
  void offset_from(int64 base, int64 value) {
    const uint64 difference = static_cast<uint64>(value) - static_cast<uint64>(base);
    varint((difference << 1) ^ (0 - (difference >> 63)));
  }
  void string(Bytes bytes) { varint(bytes.size()).add(bytes); }
};

// The content behind a format number and a checksum.
Bytes wrap(Bytes content);
// Null if the format is known and the checksum is right.
const char* fault_of(Bytes wrapped);
Reader unwrap(Bytes wrapped, const Origin& origin);

// Whether all bytes are from 1 to 127. It tests eight at a time.
inline bool is_plain_ascii(Bytes text) {
  constexpr uint64 ones = 0x0101010101010101;
  uint64 faults = 0;
  if (text.size() < sizeof(uint64)) {
    for (const uint8 each : text) faults |= each | static_cast<uint8>(each - 1);
  } else {
    const auto test = [&](size_t at) {
      uint64 word = 0;
      memcpy(&word, text.data() + at, sizeof word);
      faults |= word | (word - ones);
    };
    for (size_t at = 0; at + sizeof(uint64) < text.size(); at += sizeof(uint64)) test(at);
    test(text.size() - sizeof(uint64));
  }
  return (faults & ones << 7) == 0;
}

// Raises unless the bytes are text in that encoding.
inline void require_text(const Reader& reader, Bytes text, int encoding) {
  if (is_plain_ascii(text)) return;
  reader.require(pg_verify_mbstr(encoding, text.data(), static_cast<int>(text.size()), true),
                 "A string is not valid in its encoding.");
}

// In the other encoding, if it has to differ. As in a dump, SQL_ASCII converts nothing.
Bytes converted(Bytes text, int from, int to);

}  // namespace journal::block
