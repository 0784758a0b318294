// Symmetric signatures as Standard Webhooks specifies them.
#pragma once

#include "pg/postgres.h"

namespace journal::webhook {

// The bytes of a secret, which is base64 after an optional "whsec_". Nothing if it is not.
std::optional<std::string_view> signing_key(std::string_view secret);

// The value of the header webhook-signature.
const char* signature(std::string_view key, const char* id, const char* timestamp,
                      std::string_view body);

}  // namespace journal::webhook
