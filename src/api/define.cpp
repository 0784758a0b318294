#include "api/call.h"
#include "define/events.h"
#include "define/kinds.h"

namespace journal::api {

namespace {

const char* name_or_null(Call call, int position) {
  const Name name = call.optional<Name>(position);
  return name != nullptr ? NameStr(*name) : nullptr;
}

}  // namespace

Datum define_entity(Call call) {
  const auto direct_writes = call.required<Text>(6);
  if (direct_writes != "refuse" && direct_writes != "record")
    call.refuse(6, "must be 'refuse' or 'record'");
  define::define_kind({.name = call.required<Text>(0),
                       .table = call.required<pg::Regclass>(1).oid,
                       .key = name_or_null(call, 2),
                       .version = name_or_null(call, 3),
                       .events_table = name_or_null(call, 4),
                       .events_schema = name_or_null(call, 9),
                       .records_direct_writes = direct_writes == "record",
                       .ignored = call.names(7),
                       .erased = call.optional<const char*>(8),
                       .keeps_tracked_settings = true},
                      call.required<bool>(5));
  return Call::done;
}

Datum define_stream(Call call) {
  define::define_kind({.name = call.required<Text>(0),
                       .events_table = name_or_null(call, 2),
                       .events_schema = name_or_null(call, 4),
                       .any_type = call.required<bool>(1)},
                      call.required<bool>(3));
  return Call::done;
}

Datum drop_entity(Call call) {
  define::drop_kind(call.required<Text>(0), true, call.required<bool>(1));
  return Call::done;
}

Datum drop_stream(Call call) {
  define::drop_kind(call.required<Text>(0), false, call.required<bool>(1));
  return Call::done;
}

Datum define_event(Call call) {
  define::define_event({.kind = call.required<Text>(0),
                        .type = call.required<Text>(1),
                        .schema = call.optional<Jsonb*>(2),
                        .on_create = call.optional<const char*>(3),
                        .on_update = call.optional<const char*>(4),
                        .delete_when = call.optional<const char*>(5),
                        .require = call.optional<const char*>(6),
                        .erased = call.optional<const char*>(7)},
                       call.required<bool>(8));
  return Call::done;
}

Datum drop_event(Call call) {
  define::drop_event(call.required<Text>(0), call.required<Text>(1), call.required<bool>(2));
  return Call::done;
}

Datum define_upcast(Call call) {
  define::define_upcast(call.required<Text>(0), call.required<Text>(1), call.required<Text>(2),
                        call.required<const char*>(3), call.required<bool>(4));
  return Call::done;
}

Datum drop_upcast(Call call) {
  define::drop_upcast(call.required<Text>(0), call.required<Text>(1), call.required<bool>(2));
  return Call::done;
}

Datum define_meta(Call call) {
  define::define_meta(call.optional<Jsonb*>(0), call.optional<const char*>(1),
                      call.optional<pg::Texts>(2), call.optional<const char*>(4),
                      call.optional<pg::Texts>(5), call.required<bool>(3));
  return Call::done;
}

Datum drop_meta(Call call) {
  define::drop_meta(call.required<bool>(0));
  return Call::done;
}

}  // namespace journal::api
