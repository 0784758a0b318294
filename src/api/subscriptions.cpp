#include "api/call.h"
#include "feed/lag.h"
#include "feed/poll.h"
#include "sequence/waiters.h"

namespace journal::api {

Datum subscribe(Call call) {
  const feed::Filter filter{call.optional<pg::Texts>(1), call.optional<pg::Texts>(2),
                            call.required<int32>(3, AtLeast{1})};
  const auto after_seq = call.required<int64>(4, AtLeast{0});
  feed::subscribe(call.required<Text>(0), filter, after_seq);
  return Call::done;
}

Datum unsubscribe(Call call) {
  feed::unsubscribe(call.required<Text>(0), call.required<bool>(1));
  return Call::done;
}

Datum poll(Call call) {
  auto* wait = call.required<Interval*>(3);
  const Interval none{};
  if (DatumGetBool(
          DirectFunctionCall2(interval_lt, PointerGetDatum(wait), PointerGetDatum(&none)))) {
    call.refuse(3, "may not be negative");
  }
  const feed::Poll request{.name = call.required<Text>(0),
                           .partition = call.optional<int32>(1, AtLeast{0}),
                           .max_count = call.required<int32>(2, AtLeast{1}),
                           .deadline = sequence::deadline_after(wait)};
  feed::poll(request, call.result_set());
  return Call::done;
}

Datum checkpoint(Call call) {
  const auto seq = call.required<int64>(1, AtLeast{0});
  const auto partition = call.optional<int32>(2, AtLeast{0});
  return call.result(feed::checkpoint(call.required<Text>(0), partition, seq));
}

Datum partition_of(Call call) {
  const auto partitions = call.required<int32>(1, AtLeast{1});
  return call.result(feed::partition_of(call.required<Text>(0), partitions));
}

Datum subscription_states(Call call) {
  feed::list_subscriptions(call.result_set());
  return Call::done;
}

}  // namespace journal::api
