#include "pg/bytes.h"

#include "pg/memory.h"

extern "C" {
#include <common/base64.h>
}

namespace journal::pg {
namespace {

// The raw side of pg_b64_encode and pg_b64_decode.
#if PG_VERSION_NUM >= 180000
using RawByte = uint8;
#else
using RawByte = char;
#endif

}  // namespace

std::string_view to_base64(Bytes bytes) {
  const auto size = static_cast<int>(bytes.size());
  const int room = pg_b64_enc_len(size);
  char* text = make_array<char>(room + 1).data();
  const int length =
      pg_b64_encode(reinterpret_cast<const RawByte*>(bytes.data()), size, text, room);
  return {text, static_cast<size_t>(length)};
}

std::optional<Bytes> from_base64(std::string_view text) {
  const auto size = static_cast<int>(text.size());
  char* bytes = make_array<char>(text.size()).data();
  const int length = pg_b64_decode(text.data(), size, reinterpret_cast<RawByte*>(bytes), size);
  if (length < 0) return std::nullopt;
  return Bytes(bytes, length);
}

}  // namespace journal::pg
