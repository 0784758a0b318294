#include "common/settings.h"

namespace journal {

void define_settings() {
  DefineCustomBoolVariable("journal.trace", "Reports commands, writes, replays and jobs.", nullptr,
                           &tracing, false, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  DefineCustomBoolVariable("journal.allow_direct_writes",
                           "Lets a table's owner change entity rows and stored events directly.",
                           nullptr, &direct_writes_allowed, false, PGC_USERSET, 0, nullptr, nullptr,
                           nullptr);
  DefineCustomBoolVariable("journal.skip_archived_events",
                           "Lets a direct UPDATE or DELETE of events leave archived ones out.",
                           nullptr, &archived_events_skipped, false, PGC_USERSET, 0, nullptr,
                           nullptr, nullptr);
}

}  // namespace journal
