// A checkpoint in the form of c2sp.org/tlog-checkpoint: the origin, the size and the root.
#pragma once

#include "seal/merkle.h"

namespace journal::seal {

struct Checkpoint {
  int64 size;
  Hash root;

  // Raises INVALID_DATA if it is malformed or of another origin. Further lines, such as a
  // signature, are ignored.
  static Checkpoint parse(std::string_view text);
  const char* text() const;
};

}  // namespace journal::seal
