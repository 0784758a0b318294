// How long idempotency keys are kept, and who removes them: later keyed calls, and the worker for
// those that no such call takes.
#pragma once

#include "background/duty.h"
#include "pg/value.h"

namespace journal::idempotency {

// When a key that is stored now will expire. Call it once for each: now and then it also removes
// some expired keys, more than were added.
pg::Instant expiry_of_new_key();

extern const background::Duty expiry_duty;

void define_expiry_settings();

}  // namespace journal::idempotency
