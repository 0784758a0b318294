#include "define/tags.h"

#include "api/call.h"
#include "tag/condition.h"
#include "tag/definition.h"
#include "tag/locks.h"
#include "tag/read.h"
#include "write/drafts.h"

namespace journal::api {

Datum define_tag(Call call) {
  define::define_tag({.name = call.required<Text>(0),
                      .kind = call.required<Text>(1),
                      .value = call.required<const char*>(2),
                      .types = call.optional<pg::Texts>(3),
                      .is_exclusive = call.required<bool>(4)},
                     call.required<bool>(5));
  return Call::done;
}

Datum drop_tag(Call call) {
  define::drop_tag(call.required<Text>(0), call.required<Text>(1), call.required<bool>(2));
  return Call::done;
}

Datum query(Call call) {
  const tag::Page page{.after_seq = call.required<int64>(1, AtLeast{0}),
                       .max_count = call.optional<int64>(2, AtLeast{0}).value_or(PG_INT64_MAX),
                       .backwards = call.required<bool>(3)};
  tag::read(tag::parse_query(call.required<Jsonb*>(0)), page, call.result_set());
  return Call::done;
}

Datum append_if(Call call) {
  write::Request request{.kind = call.required<Text>(0),
                         .entity_id = call.any(1),
                         .drafts = write::drafts_of(call.required<Jsonb*>(2)),
                         .meta = call.optional<Jsonb*>(5),
                         .idempotency_key = call.optional<Text>(6)};
  const tag::Query query = tag::parse_query(call.required<Jsonb*>(3));
  const auto after_seq = call.required<int64>(4, AtLeast{0});
  if (!request.drafts.empty()) {
    request.condition = pg::make<tag::Condition>(query, after_seq);
    request.condition->lock_kinds(request.kind);
  }
  return call.result(write::append(request).version);
}

Datum lock_tags(Call call) {
  const auto tags = call.required<pg::Texts>(0);
  if (!std::ranges::all_of(tags, tag::has_name)) call.refuse(0, "must each read name:value");
  tag::lock_tags(tags);
  return Call::done;
}

}  // namespace journal::api
