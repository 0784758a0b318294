// The bytes that the seal hashes and stores. They are the same on every platform.
#pragma once

#include "pg/bytes.h"
#include "pg/value.h"

namespace journal::seal {

using pg::ByteReader;
using pg::Bytes;
using pg::bytes_of;
using pg::ByteWriter;

inline pg::Value bytea_of(Bytes bytes) { return {BYTEAOID, pg::text_datum(bytes)}; }

// A string comes after its length in four bytes.
inline ByteWriter& write_string(ByteWriter& writer, Bytes bytes) {
  return writer.big_endian<4>(bytes.size()).add(bytes);
}
inline Bytes read_string(ByteReader& reader) { return reader.take(reader.big_endian<4>()); }

}  // namespace journal::seal
