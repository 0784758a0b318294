#include "write/idempotency.h"

#include "catalog/limits.h"
#include "fold/row_json.h"
#include "pg/json.h"
#include "pg/settings.h"
#include "pg/transaction.h"
#include "store/rows.h"
#include "store/scan.h"

namespace journal::write {
namespace {

using store::Answer;
using store::Event;
using store::History;

enum class Standing : uint8_t { shown, hidden, gone };

// Passes `visit` the events that the key wrote. They are gone if the kind's tables were dropped
// and made again, and the key with them.
template <class Visit>
Standing visit_events(const History& history, const store::Access& access, const Answer& answer,
                      Visit&& visit) {
  const int64 last = answer.version.value_or(0);
  bool all_shown = true;
  bool found = false;
  store::each_event(
      store::scan_history(history.kind, history.id, {last - answer.event_count.value_or(0), last}),
      [&](const Event& event) {
        all_shown = all_shown && access.shows_stream_event(event.seq());
        found = event.seq() == answer.seq;
        visit(event);
        return true;
      });
  return !found ? Standing::gone : all_shown ? Standing::shown : Standing::hidden;
}

pg_uuid_t digest_of(const store::AnswerKey& key, std::span<const Draft> drafts) {
  pg::Digest digest = key.start_request();
  for (const Draft& draft : drafts) {
    catalog::limits::check_json("data", draft.data, catalog::limits::data_bytes);
    digest.add(draft.type).add(draft.data);
  }
  return digest.finish();
}

}  // namespace

KeyedWrite::KeyedWrite(const Request& request, const History& history, const store::Access& access)
    : request_(request),
      history_(history),
      access_(access),
      key_(store::AnswerKey::of_history(history.kind.name, history.id.text,
                                        request.idempotency_key.value_or(""))),
      digest_(digest_of(key_, request.drafts)) {}

std::optional<Written> KeyedWrite::first_answer() const {
  // A hidden history looks empty too, and the write fails as it would with no key.
  if (history_.head.version == 0) return std::nullopt;
  const std::optional<Answer> answer = store::find_latest_answer(key_);
  if (!answer) return std::nullopt;

  pg::Vector<pg::Value> events;
  Standing standing{};
  pg::as_new_statement([&] {
    standing = visit_events(history_, access_, *answer, [&](const Event& event) {
      if (request_.wants_answer) events.push_back(event.json());
    });
  });
  if (standing == Standing::gone) return std::nullopt;
  if (standing == Standing::hidden) store::deny_by_policy(history_.kind);
  const int64 version = answer->version.value_or(0);
  if (!answer->answers(digest_)) {
    pg::Error(pg::Code::idempotency_mismatch, "the key was used for other events")
        .about(history_.kind.name, history_.id.text)
        .with("version", version)
        .raise();
  }

  pg::trace("%s %s already has version %lld from this key", history_.kind.name.data(),
            pg::clip(history_.id.text), static_cast<long long>(version));
  if (!request_.wants_answer) return Written{version};
  pg::JsonBuilder json;
  json.object().member("version", version).member("row", answer->content).key("events").array();
  for (const pg::Value& event : events) json.value(event);
  json.end_array();
  if (answer->erased) json.member("erased", true);
  return Written{version, json.end_object().finish()};
}

void KeyedWrite::remember(const Written& written) const {
  // Also for `append`: the retry may come through `write`, when the row has moved on.
  Jsonb* row = history_.row ? fold::row_json(history_.kind, *history_.row) : nullptr;
  store::save_answer(key_, {.request = digest_,
                            .content = row,
                            .version = written.version,
                            .seq = written.seq,
                            .event_count = static_cast<int32>(request_.drafts.size())});
}

std::optional<int64> recall(std::string_view kind_name, pg::Value entity_id, std::string_view key) {
  std::optional<int64> version;
  catalog::with_kind(kind_name, catalog::Intent::read, [&](catalog::Kind& kind) {
    const store::Access access(kind);
    access.require_any(ACL_SELECT | store::any_write);
    const catalog::EntityId id = catalog::read_id(kind, entity_id);
    const auto answer = store::find_answer(store::AnswerKey::of_history(kind.name, id.text, key));
    if (!answer) return;
    const History history = store::read_history(kind, id, access);
    if (!history.hidden &&
        visit_events(history, access, *answer, [](const Event&) {}) == Standing::shown) {
      version = answer->version;
    }
  });
  return version;
}

}  // namespace journal::write
