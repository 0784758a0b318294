// The text of a jsonb value, as the seal hashes it.
#pragma once

#include "seal/bytes.h"

namespace journal::seal {

// Writes what jsonb::text gives, which keeps every digit and can be handed to a third party. The
// server's own printer copies strings a byte at a time, and a later version is free to change it.
void add_json_text(ByteWriter& writer, Jsonb* json);

}  // namespace journal::seal
