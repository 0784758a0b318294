#include "webhook/request.h"

#include "pg/bytes.h"

extern "C" {
#include <common/hmac.h>
#include <common/sha2.h>
}

namespace journal::webhook {
namespace {

char* ca_file = nullptr;

// PostgreSQL prints the data itself, so every digit is kept.
std::string_view event_json(const store::Event& event) {
  const std::string_view json = pg::view(DirectFunctionCall1(row_to_json, event.composite().datum));
  const char* converted = pg_server_to_any(json.data(), static_cast<int>(json.size()), PG_UTF8);
  return converted == json.data() ? json : converted;
}

const uint8* as_uint8(std::string_view text) { return reinterpret_cast<const uint8*>(text.data()); }

// A symmetric signature, as Standard Webhooks specifies it.
const char* signature(std::string_view key, const char* id, const char* timestamp,
                      std::string_view body) {
  const std::string_view head = psprintf("%s.%s.", id, timestamp);
  std::array<uint8, PG_SHA256_DIGEST_LENGTH> digest{};
  pg_hmac_ctx* hmac = pg_hmac_create(PG_SHA256);
  if (pg_hmac_init(hmac, as_uint8(key), key.size()) < 0 ||
      pg_hmac_update(hmac, as_uint8(head), head.size()) < 0 ||
      pg_hmac_update(hmac, as_uint8(body), body.size()) < 0 ||
      pg_hmac_final(hmac, digest.data(), digest.size()) < 0) {
    elog(ERROR, "could not sign a webhook: %s", pg_hmac_error(hmac));
  }
  pg_hmac_free(hmac);

  return psprintf("v1,%s", pg::to_base64(pg::bytes_of(digest)).data());
}

}  // namespace

void define_setting() {
  DefineCustomStringVariable("journal.webhook_ca_file",
                             "The certificate authorities that webhooks trust.",
                             "Empty means the system's.", &ca_file, "", PGC_SIGHUP,
                             GUC_SUPERUSER_ONLY, nullptr, nullptr, nullptr);
}

http::Request build_request(const effect::Effect& effect, const Service& service,
                            const effect::Claimed& claimed) {
  const std::string_view body = event_json(claimed.event);
  const char* id = pg::printed(PointerGetDatum(&claimed.attempt_id.job_id), UUIDOID);
  const char* now = psprintf(INT64_FORMAT, timestamptz_to_time_t(GetCurrentTimestamp()));

  pg::Vector<const char*> headers;
  for (const char* line : service.headers) headers.push_back(pstrdup(line));
  headers.push_back(psprintf("webhook-id: %s", id));
  headers.push_back(psprintf("webhook-timestamp: %s", now));
  const char* signatures = "webhook-signature:";
  for (const std::string_view key : service.keys) {
    signatures = psprintf("%s %s", signatures, signature(key, id, now, body));
  }
  if (!service.keys.empty()) headers.push_back(signatures);
  return {.url = pstrdup(service.url),
          .headers = headers,
          .body = body,
          .timeout_ms = std::clamp<int64>(effect.timeout_us / 1000, 1, PG_INT32_MAX),
          .ca_file = ca_file};
}

}  // namespace journal::webhook
