#include "pg/uuid.h"

extern "C" {
#include <port/pg_bswap.h>
}

namespace journal::pg {
namespace {

// One call for strong randomness costs as much as storing an event, so it is drawn in bulk.
uint64 random_bits() {
  static std::array<uint64, 512> pool;
  static size_t left = 0;
  if (left == 0) {
    if (!pg_strong_random(pool.data(), sizeof(pool))) {
      elog(ERROR, "could not generate random values");
    }
    left = pool.size();
  }
  return pool[--left];
}

}  // namespace

pg_uuid_t new_uuid(TimestampTz now) {
  constexpr int64 unix_to_postgres = (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY;
  const auto microseconds = static_cast<uint64>(std::max<int64>(0, now + unix_to_postgres));
  const uint64 fraction = microseconds % 1000 * 4096 / 1000;
  const std::array halves{pg_hton64((microseconds / 1000) << 16 | 0x7000 | fraction),
                          pg_hton64(random_bits() >> 2 | UINT64CONST(1) << 63)};
  pg_uuid_t uuid;
  memcpy(uuid.data, halves.data(), UUID_LEN);
  return uuid;
}

}  // namespace journal::pg
