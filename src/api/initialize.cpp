// What happens when the library is loaded into a process.
#include "background/launch.h"
#include "background/wake.h"
#include "catalog/cache.h"
#include "catalog/kind.h"
#include "catalog/version.h"
#include "common/settings.h"
#include "effect/failure.h"
#include "idempotency/expiry.h"
#include "life/judge.h"
#include "pg/error.h"
#include "projection/inline.h"
#include "sequence/waiters.h"
#include "sequence/writers.h"
#include "store/provenance.h"
#include "webhook/request.h"
#include "write/plain_writes.h"

extern "C" void journal_initialize() {
  using namespace journal;
  pg::boundary([] {
    define_settings();
    background::define_setting();
    webhook::define_setting();
    if (process_shared_preload_libraries_in_progress) background::start_at_boot();
    background::watch_transactions();
    idempotency::define_expiry_settings();
    effect::define_setting();
    catalog::watch_invalidations();
    catalog::watch_version();
    catalog::watch_kinds();
    history::judge_life = life::judge;
    store::watch_transactions_for_provenance();
    sequence::watch_transactions_for_writers();
    sequence::watch_transactions_for_waiters();
    projection::watch_subtransactions();
    write::watch_transactions_for_plain_writes();
    MarkGUCPrefixReserved("journal");
  });
}
