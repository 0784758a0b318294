// Binds each C function of the install script, `journal_<name>`, to `api::<name>` behind the
// error boundary.
#include "background/wake.h"
#include "pg/error.h"
#include "pg/function.h"

extern "C" {
#include <commands/event_trigger.h>
}

namespace {

Datum enter(Datum (*function)(journal::pg::Call), FunctionCallInfo info) {
  return journal::pg::boundary([=] {
    if (!CALLED_AS_TRIGGER(info) && !CALLED_AS_EVENT_TRIGGER(info))
      journal::background::note_call();
    return function(journal::pg::Call(info));
  });
}

}  // namespace

#define JOURNAL_ENTRY(name)                                      \
  namespace journal::api {                                       \
  Datum name(pg::Call call);                                     \
  }                                                              \
  extern "C" Datum journal_enter_##name(FunctionCallInfo info) { \
    return enter(journal::api::name, info);                      \
  }
#include "entries.inc"
