#include "define/effects.h"

#include "api/call.h"
#include "effect/application.h"
#include "effect/effect.h"
#include "effect/operate.h"
#include "effect/runner.h"
#include "testing/pending.h"

namespace journal::api {

namespace {

effect::AttemptId attempt_id_of(Call call) {
  return {*call.required<pg_uuid_t*>(0), call.required<int32>(1)};
}

std::optional<int64> microseconds(Call call, int position, int64 minimum) {
  const Interval* interval = call.optional<Interval*>(position);
  if (interval == nullptr) return std::nullopt;
  const std::optional<int64> length = effect::microseconds_in(*interval);
  if (!length || *length < minimum) {
    call.refuse(position, minimum > 0 ? "must be above 0 and at most 100 years"
                                      : "must be between 0 and 100 years");
  }
  return length;
}

}  // namespace

Datum define_effect(Call call) {
  define::define_effect({.name = call.required<Text>(0),
                         .kind = call.required<Text>(1),
                         .handler = call.optional<Text>(2),
                         .types = call.optional<pg::Texts>(3),
                         .service = call.optional<Text>(4),
                         .max_attempts = call.required<int32>(5),
                         .timeout = call.required<Interval*>(6),
                         .ordered = call.required<bool>(7),
                         .run_at = call.optional<const char*>(8),
                         .cancel_on = call.optional<pg::Texts>(9),
                         .on_dead = call.optional<Text>(11)},
                        call.required<bool>(10));
  return Call::done;
}

Datum drop_effect(Call call) {
  define::drop_effect(call.required<Text>(0), call.required<bool>(1));
  return Call::done;
}

Datum claim(Call call) {
  call.required<Interval*>(3);
  const effect::ClaimRequest request{
      .effect = call.required<Text>(0),
      .max_count = call.required<int32>(1, AtLeast{0}),
      .lease_us = microseconds(call, 2, 1),
      .wait_until = GetCurrentTimestamp() + microseconds(call, 3, 0).value_or(0)};
  effect::claim(request, call.result_set());
  return Call::done;
}

Datum ack(Call call) { return call.result(effect::ack(attempt_id_of(call))); }

Datum ack_all(Call call) {
  // This is what array_agg gives for a claim that found no job.
  if (!call.optional<Datum>(0) && !call.optional<Datum>(1)) return call.result(int32{0});
  const std::span<const pg::Value> ids = call.elements(0);
  const std::span<const pg::Value> attempts = call.elements(1);
  if (attempts.size() != ids.size()) call.refuse(1, "must have one element for each job");
  const auto answers = pg::make_array<effect::AttemptId>(ids.size());
  for (size_t i = 0; i < answers.size(); ++i) {
    answers[i] = {*DatumGetUUIDP(ids[i].datum), DatumGetInt32(attempts[i].datum)};
  }
  return call.result(effect::ack_all(answers));
}

Datum nack(Call call) {
  return call.result(
      effect::nack(attempt_id_of(call), call.required<Text>(2), microseconds(call, 3, 0)));
}

Datum extend(Call call) {
  return call.result(effect::extend(attempt_id_of(call), microseconds(call, 2, 1)));
}

Datum drain(Call call) {
  const auto batch_size = call.required<int32>(0, AtLeast{1});
  effect::Tally tally;
  pg::as_procedure(call.info(), "drain",
                   [&](pg::Batches& batches) { tally = effect::drain(batches, batch_size); });
  return call.result_row({tally.done, tally.failed});
}

Datum run_pending(Call call) {
  const std::optional<pg::Instant> until = call.optional<pg::Instant>(0);
  const effect::Tally tally =
      testing::run_pending(until ? std::optional(until->microseconds) : std::nullopt);
  return call.result_row({tally.done, tally.failed});
}

Datum retry(Call call) { return call.result(effect::retry(*call.required<pg_uuid_t*>(0))); }

Datum discard(Call call) { return call.result(effect::discard(*call.required<pg_uuid_t*>(0))); }

Datum pause_effect(Call call) {
  effect::set_paused(call.required<Text>(0), true);
  return Call::done;
}

Datum resume_effect(Call call) {
  effect::set_paused(call.required<Text>(0), false);
  return Call::done;
}

Datum sight_of_jobs(Call call) {
  return CharGetDatum(static_cast<char>(effect::visibility_of(call.required<Text>(0))));
}

Datum may_see_job(Call call) {
  return call.result(effect::may_see_job(call.required<Text>(0), call.required<Datum>(1),
                                         call.required<int64>(2)));
}

}  // namespace journal::api
