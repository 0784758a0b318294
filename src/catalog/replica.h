// A logical replica: a database whose events arrive from another, in commit order and without the
// sequence. It draws no seq, settles no event and runs no background work until it is activated.
#pragma once

#include "pg/postgres.h"

namespace journal::catalog {

// Cached, so cheap enough for every write.
bool is_replica();

void refuse_on_replica();

// Raises while a subscription can still bring events.
void end_replica();

}  // namespace journal::catalog
