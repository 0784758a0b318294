#include "idempotency/keyed_write.h"

#include "common/error.h"
#include "common/settings.h"
#include "idempotency/answers.h"
#include "idempotency/readable.h"
#include "idempotency/sources.h"
#include "pg/json.h"
#include "pg/transaction.h"
#include "store/events.h"

namespace journal::idempotency {
namespace {

using history::History;
using store::Event;

enum class Standing : uint8_t { shown, hidden, gone };

// Passes `visit` the events that the key wrote, apart from those that a trim has removed. They are
// gone if the kind's tables were dropped and made again, and the key with them.
template <class Visit>
Standing visit_events(const History& history, const history::Access& access,
                      const FirstWrite& first, Visit&& visit) {
  const store::Events events(history.kind);
  bool all_shown = true;
  bool found = false;
  events.history(history.id, {first.version - first.event_count, first.version})
      .each([&](const Event& event) {
        all_shown = all_shown && access.shows(event);
        found = event.seq() == first.seq;
        visit(event);
        return true;
      });
  if (!found) {
    if (first.version >= events.trim_mark(history.id).first_version()) return Standing::gone;
    all_shown = !history.hidden && access.life_at(history.id, first.version).is_shown;
  }
  return all_shown ? Standing::shown : Standing::hidden;
}

}  // namespace

KeyedWrite::KeyedWrite(std::string_view key, pg::Callback<void(pg::Digest&)> add_events,
                       const History& history, const history::Access& access)
    : history_(history), access_(access), key_(history.kind.name, history.id, key) {
  pg::Digest digest = key_.start_request();
  add_events(digest);
  digest_ = digest.finish();
}

std::optional<Written> KeyedWrite::first_answer(bool wants_answer) const {
  // A hidden history looks empty too, but the key may be from an earlier life that is shown.
  if (history_.head.version == 0 && !history_.hidden) return std::nullopt;
  const std::optional<FirstWrite> answer = key_.find(Lookup::locked, wants_answer);
  if (!answer) return std::nullopt;

  pg::Vector<pg::Value> events;
  Standing standing{};
  pg::as_new_statement([&] {
    standing = visit_events(history_, access_, *answer, [&](const Event& event) {
      if (wants_answer) events.push_back(event.json());
    });
  });
  if (standing == Standing::gone) return std::nullopt;
  // The write then fails as it would with no key.
  if (history_.hidden && (standing == Standing::hidden || !history_.kind.has_table())) {
    return std::nullopt;
  }
  if (standing == Standing::hidden) history::deny_by_policy(history_.kind);
  const int64 version = answer->version;
  if (!answer->answers(digest_)) {
    Error(Code::idempotency_mismatch, "the key was used for other events")
        .about(history_.kind.name, history_.id.text)
        .with("version", version)
        .raise();
  }

  trace("%s %s already has version %lld from this key", history_.kind.name.data(),
        pg::clip(history_.id.text), static_cast<long long>(version));
  if (!wants_answer) return Written{version};
  pg::JsonBuilder json;
  json.object().member("version", version).member("row", answer->row).key("events").array();
  for (const pg::Value& event : events) json.value(event);
  json.end_array();
  if (answer->erased) json.member("erased", true);
  return Written{version, json.end_object().finish()};
}

void KeyedWrite::remember(const History& written) const {
  // The row is kept also for `append`: the retry may come through `write`, when it has moved on.
  key_.save(digest_, written, written.head.version - history_.version());
}

KeyedCreate::KeyedCreate(std::string_view key, catalog::Kind& kind, std::string_view type,
                         Jsonb* data)
    : kind_(kind),
      key_(AnswerKey::of_create(kind.name, key)),
      digest_(key_.start_request().add(type).add(data).finish()) {}

std::optional<std::string_view> KeyedCreate::first_id(const history::Access& access) const {
  const std::optional<Answer> answer = find_or_claim(key_);
  if (!answer) return std::nullopt;
  if (!answer->histories || answer->histories->empty()) refuse_damaged_key();
  const catalog::EntityId id =
      parse_and_note(kind_, split_history_name(answer->histories->front()).second);
  // Tenants may share a role, and so its keys.
  const pg::Texts readable = answer->readable.value_or(pg::Texts{});
  if (access.row_security_active() && (readable.empty() || !are_readable(readable))) {
    history::deny_by_policy(kind_);
  }
  if (!answer->answers(digest_)) {
    Error(Code::idempotency_mismatch, "the key was used for another event")
        .about(kind_.name, id.text)
        .raise();
  }
  trace("%s %s was already created with this key", kind_.name.data(), pg::clip(id.text));
  return id.text;
}

void KeyedCreate::remember(std::string_view id) const {
  // The answer names its history, so that it goes when the history does.
  const std::string_view history = history_name(kind_.name, id);
  const pg::Texts histories(&history, 1);
  save_answer(key_,
              {.request = digest_, .histories = histories, .readable = readable_among(histories)});
}

std::optional<int64> recall(std::string_view kind_name, pg::Value entity_id, std::string_view key) {
  std::optional<int64> version;
  catalog::with_kind(kind_name, catalog::Intent::read, [&](catalog::Kind& kind) {
    const history::Access access(kind);
    access.require_any(ACL_SELECT | history::any_write);
    const catalog::EntityId id = parse_and_note(kind, entity_id);
    const auto answer = WriteKey(kind.name, id, key).find(Lookup::unlocked, false);
    if (!answer) return;
    const History history = history::read_history(kind, id, access);
    if ((!history.hidden || kind.has_table()) &&
        visit_events(history, access, *answer, [](const Event&) {}) == Standing::shown) {
      version = answer->version;
    }
  });
  return version;
}

}  // namespace journal::idempotency
