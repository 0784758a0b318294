#include "webhook/service.h"

#include "api/call.h"

namespace journal::api {

Datum define_service(Call call) {
  // The server's log would otherwise show a failed statement, with the secret in it.
  ErrorContextCallback hide{error_context_stack, [](void* /*unused*/) { errhidestmt(true); }};
  error_context_stack = &hide;
  webhook::define_service({.name = call.required<Text>(0),
                           .url = call.required<Text>(1),
                           .secret = call.optional<Text>(2),
                           .headers = call.required<Jsonb*>(3)},
                          call.required<bool>(4));
  error_context_stack = hide.previous;
  return Call::done;
}

Datum drop_service(Call call) {
  webhook::drop_service(call.required<Text>(0), call.required<bool>(1));
  return Call::done;
}

}  // namespace journal::api
