// What happens when the library is loaded into a process.
#include "pg/error.h"
#include "pg/settings.h"

extern "C" void journal_initialize() {
  using namespace journal;
  pg::boundary([] {
    pg::define_settings();
    MarkGUCPrefixReserved("journal");
  });
}
