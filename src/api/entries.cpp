// Binds each C function of the install script, `journal_<name>`, to `api::<name>` behind the
// error boundary.
#include "pg/error.h"
#include "pg/function.h"

#define JOURNAL_ENTRY(name)                                                                       \
  namespace journal::api {                                                                        \
  Datum name(pg::Call call);                                                                      \
  }                                                                                               \
  extern "C" Datum journal_enter_##name(FunctionCallInfo info) {                                  \
    return journal::pg::boundary([info] { return journal::api::name(journal::pg::Call(info)); }); \
  }
#include "entries.inc"
