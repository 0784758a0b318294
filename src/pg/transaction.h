// Subtransactions and snapshots.
#pragma once

#include "pg/error.h"

namespace journal::pg {

// Runs `body` in a subtransaction. If it fails, that is rolled back and its error returned, in the
// current memory context. A cancel comes back like any other error.
template <class Body>
ErrorData* attempt(Body&& body) {
  MemoryContext context = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  BeginInternalSubTransaction(nullptr);
  MemoryContextSwitchTo(context);
  ErrorData* error = intercept([&] {
    boundary(body);
    ReleaseCurrentSubTransaction();
  });
  if (error != nullptr) RollbackAndReleaseCurrentSubTransaction();
  MemoryContextSwitchTo(context);
  CurrentResourceOwner = owner;
  return error;
}

// As `attempt`, but a cancel or another transient error is raised again. An error that comes back
// is thus the fault of what `body` worked on.
template <class Body>
ErrorData* attempt_raising_transient(Body&& body) {
  ErrorData* error = attempt(body);
  if (error != nullptr && is_transient(*error)) raise_again(error);
  return error;
}

// Runs `body` under the snapshot that a new statement would get.
template <class Body>
void as_new_statement(Body&& body) {
  CommandCounterIncrement();
  PushActiveSnapshot(GetTransactionSnapshot());
  body();
  PopActiveSnapshot();
}

// Runs `body` under a snapshot of all that is committed now, at any isolation level, and of this
// transaction's own changes.
template <class Body>
void with_latest_snapshot(Body&& body) {
  CommandCounterIncrement();
  PushActiveSnapshot(GetLatestSnapshot());
  body();
  PopActiveSnapshot();
}

}  // namespace journal::pg
