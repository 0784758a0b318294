// The ids of events, commands and jobs.
#pragma once

#include "pg/postgres.h"

namespace journal::pg {

// A version 7 uuid: the time to a quarter of a microsecond, then 62 random bits.
pg_uuid_t new_uuid(TimestampTz now = GetCurrentTimestamp());

}  // namespace journal::pg
