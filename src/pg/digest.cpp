#include "pg/digest.h"

#include "pg/json.h"

extern "C" {
#include <common/cryptohash.h>
#include <common/sha2.h>
#include <port/pg_bswap.h>
}

#if defined(USE_OPENSSL) && __has_include(<openssl/sha.h>)
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#endif

namespace journal::pg {
namespace {

void check(int status, pg_cryptohash_ctx* state) {
  if (status < 0) elog(ERROR, "could not compute a digest: %s", pg_cryptohash_error(state));
}

}  // namespace

// OpenSSL defines this where it has the calls below.
#ifdef SHA256_CBLOCK
// The server's wrapper, like any use of OpenSSL's EVP interface, allocates and looks the algorithm
// up for every hash. That takes longer than hashing a hundred bytes, and a seal hashes little else.
Sha256 sha256(std::string_view bytes) {
  Sha256 hash;
  SHA256_CTX state;
  if (SHA256_Init(&state) != 1 || SHA256_Update(&state, bytes.data(), bytes.size()) != 1 ||
      SHA256_Final(reinterpret_cast<uint8*>(hash.data()), &state) != 1) {
    elog(ERROR, "could not compute a digest");
  }
  return hash;
}
#else
Sha256 sha256(std::string_view bytes) { return Sha256Stream().add(bytes).finish(); }
#endif

Sha256Stream::Sha256Stream() : state_(pg_cryptohash_create(PG_SHA256)) {
  check(pg_cryptohash_init(state_), state_);
}

Sha256Stream& Sha256Stream::add(std::string_view bytes) {
  check(pg_cryptohash_update(state_, reinterpret_cast<const uint8*>(bytes.data()), bytes.size()),
        state_);
  return *this;
}

Sha256 Sha256Stream::finish() {
  Sha256 hash;
  check(pg_cryptohash_final(state_, reinterpret_cast<uint8*>(hash.data()), hash.size()), state_);
  pg_cryptohash_free(state_);
  return hash;
}

void Digest::flush() {
  if (!stream_) stream_.emplace();
  stream_->add({pending_.data(), std::exchange(pending_count_, 0)});
}

void Digest::feed(const void* bytes, size_t count) {
  if (count > pending_.size() - pending_count_) flush();
  if (count > pending_.size()) {
    stream_->add({static_cast<const char*>(bytes), count});
    return;
  }
  std::copy_n(static_cast<const char*>(bytes), count, pending_.data() + pending_count_);
  pending_count_ += count;
}

Digest& Digest::add(std::string_view text) {
  const uint32 length = pg_hton32(text.size());
  feed(&length, sizeof(length));
  feed(text.data(), text.size());
  return *this;
}

void Digest::add_scalar(const JsonbValue& value) {
  if (value.type == jbvString) {
    feed("s", 1);
    add(view(value));
  } else if (value.type == jbvNumeric) {
    char* digits = numeric_normalize(value.val.numeric);
    feed("d", 1);
    add(digits);
    pfree(digits);
  } else {
    feed(value.type == jbvNull ? "n" : value.val.boolean ? "t" : "f", 1);
  }
}

Digest& Digest::add(Jsonb* json) {
  JsonbIterator* iterator = JsonbIteratorInit(&json->root);
  JsonbValue value;
  while (const JsonbIteratorToken token = JsonbIteratorNext(&iterator, &value, false)) {
    CHECK_FOR_INTERRUPTS();
    if (token == WJB_BEGIN_OBJECT) {
      feed("{", 1);
    } else if (token == WJB_BEGIN_ARRAY) {
      feed(value.val.array.rawScalar ? "(" : "[", 1);
    } else if (token == WJB_END_OBJECT || token == WJB_END_ARRAY) {
      feed(")", 1);
    } else {
      add_scalar(value);
    }
  }
  return *this;
}

pg_uuid_t Digest::finish() {
  if (stream_) flush();
  const Sha256 whole = stream_ ? stream_->finish() : sha256({pending_.data(), pending_count_});
  pg_uuid_t digest;
  std::copy_n(whole.begin(), UUID_LEN, digest.data);
  return digest;
}

}  // namespace journal::pg
