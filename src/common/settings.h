// The settings that every part of the journal reads.
#pragma once

#include "pg/postgres.h"

namespace journal {

inline bool tracing = false;
inline bool direct_writes_allowed = false;
inline bool archived_events_skipped = false;

void define_settings();

// One line for `journal.trace`: a notice in a session, a log line in a worker.
template <class... Args>
void trace(const char* format, Args... arguments) {
  if (!tracing) return;
  ereport(MyBackendType == B_BG_WORKER ? LOG : NOTICE,
          (errmsg_internal("journal: %s", psprintf(format, arguments...)), errhidecontext(true)));
}

}  // namespace journal
