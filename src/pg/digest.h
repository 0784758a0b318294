// SHA-256.
#pragma once

#include "pg/postgres.h"

struct pg_cryptohash_ctx;

namespace journal::pg {

using Sha256 = std::array<char, 32>;
Sha256 sha256(std::string_view bytes);

// The same for bytes that come in pieces.
class Sha256Stream {
 public:
  Sha256Stream();
  Sha256Stream& add(std::string_view bytes);
  Sha256 finish();

 private:
  pg_cryptohash_ctx* state_;
};

// A digest of several values, cut to 128 bits. It is the same on every platform, and equal JSON
// values give equal digests however their numbers are written.
class Digest {
 public:
  // Written out, so that `Digest()` does not fill the buffer with zeros.
  Digest() {}
  Digest& add(std::string_view text);
  Digest& add(Jsonb* json);
  pg_uuid_t finish();

 private:
  void add_scalar(const JsonbValue& value);
  void feed(const void* bytes, size_t count);
  void flush();

  // Small pieces are gathered, because each call into the library has a cost of its own. Most
  // digests fit here whole, and never need a stream.
  std::optional<Sha256Stream> stream_;
  std::array<char, 512> pending_;
  size_t pending_count_ = 0;
};

}  // namespace journal::pg
