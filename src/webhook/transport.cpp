#include "webhook/transport.h"

#include "pg/compat.h"
#include "pg/error.h"
#include "pg/memory.h"

extern "C" {
#include <utils/wait_event.h>
}

namespace journal::webhook {

http::Client& client() {
  static http::Client* loaded = nullptr;
  if (loaded == nullptr) {
    loaded = reinterpret_cast<http::GetClient>(
        load_external_function("$libdir/journal_http", "journal_http_client", true, nullptr))();
    if (loaded == nullptr) elog(ERROR, "could not initialize libcurl");
  }
  return *loaded;
}

void wait_and_advance(long timeout_ms) {
  const std::span<const http::Socket> sockets = client().sockets();
  const auto events = pg::make_array<WaitEvent>(sockets.size() + 2);
  const auto capacity = static_cast<int>(events.size());
  timeout_ms = std::min(timeout_ms, client().timeout_ms().value_or(timeout_ms));

  // A socket cannot be taken out of a set, so each wait has its own.
  WaitEventSet* set = pg::make_wait_set(capacity);
  int count = 0;
  pg::ensure(
      [&] {
        for (const http::Socket& socket : sockets) {
          AddWaitEventToSet(
              set,
              (socket.reads ? WL_SOCKET_READABLE : 0) | (socket.writes ? WL_SOCKET_WRITEABLE : 0),
              socket.descriptor, nullptr, nullptr);
        }
        AddWaitEventToSet(set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, nullptr, nullptr);
        // A latch that is set already would hide the sockets, and a busy worker's always is.
        if (MyLatch->is_set != 0) {
          timeout_ms = 0;
        } else {
          AddWaitEventToSet(set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, nullptr);
        }
        count = WaitEventSetWait(set, timeout_ms, events.data(), capacity, PG_WAIT_EXTENSION);
      },
      [&] { FreeWaitEventSet(set); });

  pg::Vector<http::Socket> ready;
  for (const WaitEvent& event : events.first(count)) {
    if (event.fd == PGINVALID_SOCKET) continue;
    ready.push_back({event.fd, (event.events & WL_SOCKET_READABLE) != 0,
                     (event.events & WL_SOCKET_WRITEABLE) != 0});
  }
  client().advance(ready);
}

}  // namespace journal::webhook
