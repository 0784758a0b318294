// Writing and reading strings of bytes, for the formats that the journal stores, hashes or sorts.
#pragma once

#include <bit>

#include "pg/postgres.h"

namespace journal::pg {

using Bytes = std::string_view;

// The object as it lies in memory.
template <class T>
Bytes bytes_of(const T& object) {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_convertible_v<T, Bytes>);
  return {reinterpret_cast<const char*>(&object), sizeof(T)};
}

// A growing buffer. It stays in the memory context that is current when it is made.
class ByteWriter {
 public:
  ByteWriter() { initStringInfo(&buffer_); }

  Bytes bytes() const { return {buffer_.data, size()}; }
  size_t size() const { return buffer_.len; }
  char* at(size_t position) const { return buffer_.data + position; }
  ByteWriter& truncate(size_t size) {
    buffer_.len = static_cast<int>(size);
    return *this;
  }
  // Adds that many bytes for the caller to fill. Most pieces are tiny, so unlike
  // appendBinaryStringInfo this makes no call while there is room.
  char* extend(size_t count) {
    if (count >= static_cast<size_t>(buffer_.maxlen - buffer_.len)) {
      enlargeStringInfo(&buffer_, static_cast<int>(std::min(count, MaxAllocSize)));
    }
    return at(std::exchange(buffer_.len, buffer_.len + static_cast<int>(count)));
  }

  ByteWriter& add(Bytes bytes) {
    std::ranges::copy(bytes, extend(bytes.size()));
    return *this;
  }
  ByteWriter& byte(uint8 value) {
    *extend(1) = static_cast<char>(value);
    return *this;
  }
  template <int Width>
  ByteWriter& big_endian(uint64 value) {
    char* digits = extend(Width);
    for (int i = 0; i < Width; ++i) digits[i] = static_cast<char>(value >> 8 * (Width - 1 - i));
    return *this;
  }
  // Seven bits to a byte, the lowest first, with the high bit set on all but the last.
  ByteWriter& varint(uint64 value) {
    for (; value >= 0x80; value >>= 7) byte(value | 0x80);
    return byte(value);
  }

 private:
  StringInfoData buffer_;
};

// Decodes a varint from what `next_byte()` gives. False if it does not end within 64 bits.
template <class NextByte>
bool read_varint(uint64& value, NextByte&& next_byte) {
  value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint8 next = next_byte();
    value |= uint64{next & 0x7FU} << shift;
    if (next < 0x80) return true;
  }
  return false;
}

// A reader that never raises. Past the end of the bytes it gives zeros, and notes that.
class ByteReader {
 public:
  explicit ByteReader(Bytes bytes) : rest_(bytes) {}

  Bytes rest() const { return rest_; }
  bool at_end() const { return rest_.empty(); }
  bool was_short() const { return was_short_; }

  Bytes take(size_t count) {
    was_short_ |= count > rest_.size();
    const Bytes taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  // The reverse of bytes_of.
  template <class T>
  T object() {
    std::array<char, sizeof(T)> copy{};
    take(sizeof(T)).copy(copy.data(), sizeof(T));
    return std::bit_cast<T>(copy);
  }
  uint8 byte() { return object<uint8>(); }
  template <int Width>
  uint64 big_endian() {
    uint64 value = 0;
    for (const uint8 digit : object<std::array<uint8, Width>>()) value = value << 8 | digit;
    return value;
  }
  uint64 varint() {
    uint64 value = 0;
    read_varint(value, [&] { return byte(); });
    return value;
  }

 private:
  Bytes rest_;
  bool was_short_ = false;
};

// The text also ends in NUL.
std::string_view to_base64(Bytes bytes);
// Nothing if the text is not base64.
std::optional<Bytes> from_base64(std::string_view text);

}  // namespace journal::pg
