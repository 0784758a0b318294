// The text of a jsonb value, as the seal hashes it.
#pragma once

#include "pg/callback.h"
#include "seal/bytes.h"

namespace journal::seal {

// Writes what jsonb::text gives, which keeps every digit and can be handed to a third party. The
// server's own printer copies strings a byte at a time, and a later version is free to change it.
//
// A text can be far longer than its value, and longer than a buffer may be. So between two values,
// once the writer has a megabyte, this calls `drain` to take the text out of it.
void add_json_text(ByteWriter& writer, Jsonb* json, pg::Callback<void()> drain);

}  // namespace journal::seal
