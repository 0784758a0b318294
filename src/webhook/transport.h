// The HTTP client inside a PostgreSQL process.
#pragma once

#include "http/client.h"
#include "pg/postgres.h"

namespace journal::webhook {

// Loads its library on first use.
http::Client& client();

// Sleeps until the latch is set, a request can go on or the time is up, and moves the requests on.
void wait_and_advance(long timeout_ms);

}  // namespace journal::webhook
