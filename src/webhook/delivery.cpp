// A batch is one short transaction: it records the responses that have come, and leases as many
// jobs as the effect has room for. Their requests start after the commit, and run while the
// supervisor sleeps.
#include "webhook/delivery.h"

#include "background/work.h"
#include "common/error.h"
#include "common/settings.h"
#include "effect/operate.h"
#include "pg/role.h"
#include "pg/text.h"
#include "pg/transaction.h"
#include "webhook/request.h"
#include "webhook/throttle.h"
#include "webhook/transport.h"

namespace journal::webhook {
namespace {

using background::Due;
using effect::Effect;
using effect::Queue;

// In flight for one effect, and for all. Past the second, each effect still gets one request.
constexpr size_t effect_requests = 32;
constexpr size_t all_requests = 256;
constexpr size_t effect_bytes = size_t{16} << 20;
// A lease outlasts its request by this much, so that the response can be recorded.
constexpr int64 lease_margin_us = 10'000'000;
// Reading an event runs its upcasts, which must not keep the supervisor.
constexpr int64 batch_timeout_ms = 5000;

struct Delivery {
  enum class Stage : uint8_t { unused, in_flight, answered } stage;
  background::TaskId task;
  effect::AttemptId attempt_id;
  size_t bytes;
  // The service may have been given another URL by the time that the response comes.
  uint64 url_hash;
  http::Response response;
};
using Stage = Delivery::Stage;

// What this process holds of one effect. It stays when the effect is dropped.
struct Outbox {
  background::TaskId task;
  bool has_ended_old_leases;
  std::array<Delivery, effect_requests> deliveries;
};

pg::Vector<Outbox*> outboxes;
size_t in_flight = 0;

Outbox& outbox_of(background::TaskId task) {
  const auto* found = std::ranges::find(outboxes, task, &Outbox::task);
  if (found != outboxes.end()) return **found;
  return *pg::in_context(TopMemoryContext,
                         [&] { return outboxes.push_back(pg::make<Outbox>(task)); });
}

struct Leased {
  effect::AttemptId attempt_id;
  http::Request request;
};

struct Unsendable {
  effect::AttemptId attempt_id;
  const char* error;
};

struct Batch {
  pg::Vector<Leased> leased;
  pg::Vector<Unsendable> unsendable;
  // While the effect has no room, a response wakes it.
  Due due = background::when_woken;
};

void record(Queue& queue, const Delivery& delivery) {
  const http::Response& response = delivery.response;
  const char* outcome =
      response.status != 0 ? psprintf("HTTP %d", response.status) : response.failure;
  trace("webhook of effect %s, attempt %d: %s", queue.effect().name.data(),
        delivery.attempt_id.attempt, outcome);
  if (response.status / 100 == 2) {
    queue.finish(delivery.attempt_id);
  } else {
    queue.fail(delivery.attempt_id, outcome, retry_after_us(response));
  }
}

// Acts on what the responses say about the service as a whole. False if it wants no more webhooks.
bool heed_responses(const Outbox& outbox, const Service& service, Throttle& throttle) {
  bool is_gone = false;
  for (const Delivery& delivery : outbox.deliveries) {
    if (delivery.stage != Stage::answered || delivery.url_hash != pg::hash(service.url)) continue;
    throttle.note(delivery.response);
    is_gone |= delivery.response.status == 410;
  }
  if (is_gone && effect::pause_effects_of(service.name)) {
    ereport(LOG, (errmsg("journal: service \"%s\" answered 410 Gone, so its effects are paused",
                         pg::clip(service.name))));
  }
  return !is_gone;
}

void lease_jobs(Queue& queue, const Service& service, size_t max_requests, const Outbox& outbox,
                Batch& batch) {
  const Effect& effect = queue.effect();
  size_t requests = 0;
  size_t bytes = 0;
  for (const Delivery& delivery : outbox.deliveries) {
    if (delivery.stage != Stage::in_flight) continue;
    ++requests;
    bytes += delivery.bytes;
  }

  for (size_t tried = 0; tried < 2 * effect_requests; ++tried) {
    const bool is_crowded = requests > 0 && in_flight + batch.leased.size() >= all_requests;
    if (is_crowded || requests >= max_requests || bytes >= effect_bytes) return;
    const effect::Claimed* claimed = queue.claim_next(effect.timeout_us + lease_margin_us);
    if (claimed == nullptr) {
      batch.due = queue.next_due();
      return;
    }
    http::Request request{};
    if (ErrorData* error = pg::attempt_raising_transient(
            [&] { request = build_request(effect, service, *claimed); })) {
      batch.unsendable.push_back({claimed->attempt_id, pg::error_text(*error)});
      continue;
    }
    batch.leased.push_back({claimed->attempt_id, request});
    ++requests;
    bytes += request.body.size();
  }
  batch.due = background::at_once;
}

void record_and_lease(Queue& queue, const Outbox& outbox, Batch& batch) {
  const Effect& effect = queue.effect();
  for (const Delivery& delivery : outbox.deliveries) {
    if (delivery.stage == Stage::answered) record(queue, delivery);
  }
  if (effect.service == nullptr) return;
  if (!outbox.has_ended_old_leases) queue.end_leases(effect.timeout_us + lease_margin_us);
  const Service* service = find_service(effect.service);
  if (service == nullptr) {
    Error(Code::not_defined, "there is no service \"%s\"", effect.service).raise();
  }
  Throttle throttle(effect.service);
  if (!heed_responses(outbox, *service, throttle) || effect.paused) return;
  if (throttle.until() > GetCurrentTimestamp()) {
    batch.due = throttle.until();
    return;
  }
  pg::with_local_settings([&] {
    pg::set_local("TimeZone", "UTC");
    lease_jobs(queue, *service, throttle.is_on() ? 1 : effect_requests, outbox, batch);
  });
  if (batch.unsendable.empty()) return;
  queue.table().look_again();
  for (const Unsendable& job : batch.unsendable) queue.fail(job.attempt_id, job.error);
  batch.due = background::at_once;
}

void send(Outbox& outbox, Leased& leased) {
  Delivery& delivery = *std::ranges::find(outbox.deliveries, Stage::unused, &Delivery::stage);
  leased.request.tag = &delivery;
  if (!client().post(leased.request)) {
    ereport(ERROR, (errcode(ERRCODE_OUT_OF_MEMORY), errmsg("could not start a webhook's request")));
  }
  delivery = {Stage::in_flight, outbox.task, leased.attempt_id, leased.request.body.size(),
              pg::hash(leased.request.url)};
  ++in_flight;
}

pg::Texts tasks() {
  pg::Vector<std::string_view> names;
  for (const Effect& effect : effect::all_effects()) {
    if (effect.service != nullptr) names.push_back(effect.name);
  }
  return names;
}

Due run(std::string_view name) {
  // Before any job is leased, in case the library is missing.
  http::Client& http = client();
  // After a reload the file of authorities may have other contents, even under the same name.
  static TimestampTz configured_at = 0;
  if (std::exchange(configured_at, PgReloadTime) != PgReloadTime) http.start_afresh();
  Outbox& outbox = outbox_of(background::task_id(effect::topic, name));
  Batch batch;
  background::transact([&] {
    // Delivery is at least once, so a crash may lose this transaction.
    set_config_option("synchronous_commit", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL,
                      true, 0, false);
    const Effect* effect = effect::find_effect(name);
    if (effect == nullptr) return;
    background::with_timeout(batch_timeout_ms, [&] {
      effect::with_queue(*effect, [&](Queue& queue) { record_and_lease(queue, outbox, batch); });
    });
  });
  outbox.has_ended_old_leases = true;
  for (Delivery& delivery : outbox.deliveries) {
    if (delivery.stage == Stage::answered) delivery.stage = Stage::unused;
  }
  for (Leased& leased : batch.leased) send(outbox, leased);
  return batch.due;
}

}  // namespace

background::Duty duty() {
  return {.topic = effect::topic,
          .process = background::Process::supervisor,
          .tasks = tasks,
          .run = run,
          .needs_activation = true};
}

bool has_requests_in_flight() { return in_flight > 0; }

void await_responses(long timeout_ms) {
  wait_and_advance(timeout_ms);
  while (const std::optional<http::Response> response = client().next_response()) {
    Delivery& delivery = *static_cast<Delivery*>(response->tag);
    delivery.stage = Stage::answered;
    delivery.response = *response;
    --in_flight;
    background::wake_now(delivery.task);
  }
}

}  // namespace journal::webhook
