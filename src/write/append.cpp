#include "write/append.h"

#include "effect/enqueue.h"
#include "fold/row_json.h"
#include "pg/json.h"
#include "pg/settings.h"
#include "pg/transaction.h"
#include "projection/inline.h"
#include "store/events.h"
#include "store/own_write.h"
#include "store/rows.h"
#include "write/agreement.h"
#include "write/decide.h"
#include "write/drafts.h"
#include "write/idempotency.h"

namespace journal::write {
namespace {

using catalog::Kind;
using store::Event;
using store::History;

Written answer(const Request& request, const History& history, std::span<const Event> events) {
  const int64 version = events.empty() ? history.version() : events.back().version();
  const int64 seq = events.empty() ? 0 : events.back().seq();
  if (!request.wants_answer) return {version, nullptr, seq};
  pg::JsonBuilder json;
  json.object().member("version", version);
  json.member("row", history.row ? fold::row_json(history.kind, *history.row) : nullptr);
  json.key("events").array();
  for (const Event& event : events) {
    CHECK_FOR_INTERRUPTS();
    json.value(event.json());
  }
  return {version, json.end_array().end_object().finish(), seq};
}

Written write_locked(const Request& request, History& history, Jsonb* meta,
                     const store::Access& access) {
  Kind& kind = history.kind;
  check_expected_version(history, request.expected_version);
  if (kind.is_entity) check_row_agrees(history);

  const std::span<const Event> events = stamp(history, request.drafts, meta);
  const RowChanges changes = decide(history, events, access);
  if (history.hidden) store::deny_by_policy(kind);

  projection::store_and_project(kind, events, [&] {
    store::writing(kind, &history.id, [&] {
      store::insert_events(kind, events, access);
      change_row(history, changes, access);
      effect::queue_jobs(kind, events);
    });

    for (size_t i = 0; pg::tracing && i < events.size(); ++i) {
      pg::trace("wrote %s to %s %s as version %lld", pg::clip(events[i].type()), kind.name.data(),
                pg::clip(history.id.text), static_cast<long long>(events[i].version()));
    }
  });
  return answer(request, history, events);
}

// Returns the events' meta.
Jsonb* check(Kind& kind, const catalog::EntityId& id, const Request& request) {
  for (size_t i = 0; i < request.drafts.size(); ++i) {
    CHECK_FOR_INTERRUPTS();
    check_draft(kind, id, request.drafts[i], i);
  }
  return checked_meta(request.meta);
}

// The key comes before the checks: a write that was taken stays taken when a schema changes.
Written write_once(Kind& kind, const catalog::EntityId& id, const Request& request,
                   const store::Access& access) {
  History history = store::lock_history(kind, id, access);
  const KeyedWrite keyed(request, history, access);
  if (const std::optional<Written> first = keyed.first_answer()) return *first;
  Jsonb* meta = check(kind, id, request);
  Written written{};
  pg::as_new_statement([&] { written = write_locked(request, history, meta, access); });
  keyed.remember(written);
  return written;
}

Written append_to(Kind& kind, const Request& request) {
  const store::Access access(kind);
  access.require_any(kind.is_entity ? store::any_write : ACL_INSERT);
  if (request.wants_answer && kind.is_entity) access.require_any(ACL_SELECT);
  if (kind.is_entity) kind.require_table();

  const catalog::EntityId id = catalog::read_id(kind, request.entity_id);
  Written written{};
  if (request.drafts.empty()) {
    pg::as_new_statement(
        [&] { written = answer(request, store::read_history(kind, id, access), {}); });
    return written;
  }
  if (request.idempotency_key) return write_once(kind, id, request, access);
  Jsonb* meta = check(kind, id, request);
  History history = store::lock_history(kind, id, access);
  pg::as_new_statement([&] { written = write_locked(request, history, meta, access); });
  return written;
}

}  // namespace

Written append(const Request& request) {
  if (request.expected_version.value_or(0) < 0) {
    pg::Error(pg::Code::invalid_data, "expected_version is negative")
        .about(request.kind)
        .hint("Pass NULL for any version, or 0 for a new history.")
        .raise();
  }
  check_stack_depth();
  Written written{};
  catalog::with_kind(request.kind, catalog::Intent::write,
                     [&](Kind& kind) { written = append_to(kind, request); });
  return written;
}

}  // namespace journal::write
