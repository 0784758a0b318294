// Reading a source: its columns, and what can be checked of a row without its history.
#pragma once

#include "background/progress.h"
#include "catalog/kind.h"
#include "import/sorter.h"

namespace journal::importing {

struct Contents {
  // Locked for writing, and the caller's own.
  pg::Texts kinds;
  int64 rows;
  // The source has cause_seq, so what projections appended is among its events.
  bool has_causes;
};

// Adds every row to the sorter.
Contents read_source(Oid source, Sorter& sorter, background::Progress& progress);

}  // namespace journal::importing
