// How long idempotency keys are kept, and who removes them: later keyed calls, and the worker for
// those that no such call takes.
#pragma once

#include "background/duty.h"
#include "pg/value.h"

namespace journal::idempotency {

enum class Expiry : uint8_t {
  exact,
  // Slightly later, at a time that other keys have too, which saves room in the index.
  shared,
};

// When a key that is stored now will expire. Call it once for each: now and then it also removes
// some expired keys, more than were added.
pg::Instant expiry_of_new_key(Expiry expiry);

extern const background::Duty expiry_duty;

void define_expiry_settings();

}  // namespace journal::idempotency
