#include "webhook/signature.h"

#include "pg/compat.h"
#include "pg/memory.h"

extern "C" {
#include <common/base64.h>
#include <common/hmac.h>
#include <common/sha2.h>
}

namespace journal::webhook {
namespace {

const uint8* bytes_of(std::string_view text) { return reinterpret_cast<const uint8*>(text.data()); }

}  // namespace

std::optional<std::string_view> signing_key(std::string_view secret) {
  constexpr std::string_view prefix = "whsec_";
  if (secret.starts_with(prefix)) secret.remove_prefix(prefix.size());
  const auto size = static_cast<int>(secret.size());
  pg::Base64Byte* key = pg::make_array<pg::Base64Byte>(secret.size()).data();
  const int length = pg_b64_decode(secret.data(), size, key, size);
  if (length <= 0) return std::nullopt;
  return std::string_view(reinterpret_cast<const char*>(key), length);
}

const char* signature(std::string_view key, const char* id, const char* timestamp,
                      std::string_view body) {
  const std::string_view head = psprintf("%s.%s.", id, timestamp);
  std::array<uint8, PG_SHA256_DIGEST_LENGTH> digest{};
  pg_hmac_ctx* hmac = pg_hmac_create(PG_SHA256);
  if (pg_hmac_init(hmac, bytes_of(key), key.size()) < 0 ||
      pg_hmac_update(hmac, bytes_of(head), head.size()) < 0 ||
      pg_hmac_update(hmac, bytes_of(body), body.size()) < 0 ||
      pg_hmac_final(hmac, digest.data(), digest.size()) < 0) {
    elog(ERROR, "could not sign a webhook: %s", pg_hmac_error(hmac));
  }
  pg_hmac_free(hmac);

  std::array<char, 2 * digest.size()> encoded{};
  const int length = pg_b64_encode(reinterpret_cast<const pg::Base64Byte*>(digest.data()),
                                   digest.size(), encoded.data(), encoded.size());
  return psprintf("v1,%.*s", length, encoded.data());
}

}  // namespace journal::webhook
