#include "define/commands.h"

#include "api/call.h"
#include "command/run.h"
#include "idempotency/keyed_write.h"

namespace journal::api {

Datum define_command(Call call) {
  define::define_command({.name = call.required<Text>(0),
                          .handler = call.required<Text>(1),
                          .schema = call.optional<Jsonb*>(2),
                          .retries = call.required<int32>(3)},
                         call.required<bool>(4));
  return Call::done;
}

Datum drop_command(Call call) {
  define::drop_command(call.required<Text>(0), call.required<bool>(1));
  return Call::done;
}

Datum run(Call call) {
  return call.result(command::run({.command = call.required<Text>(0),
                                   .input = call.required<Jsonb*>(1),
                                   .meta = call.optional<Jsonb*>(2),
                                   .idempotency_key = call.optional<Text>(3)}));
}

Datum recall(Call call) {
  return call.result(
      idempotency::recall(call.required<Text>(0), call.any(1), call.required<Text>(2)));
}

}  // namespace journal::api
