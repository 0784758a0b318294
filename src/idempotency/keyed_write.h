// A write with an idempotency key. The history's lock keeps two users of a key apart.
//
// The stored answer holds the row and says which events were written. A retry reads those from the
// history, so they are not stored twice and `forget` finds them in one place.
#pragma once

#include "history/history.h"
#include "idempotency/write_keys.h"

namespace journal::idempotency {

struct Written {
  int64 version;
  // {version, row, events}, if it was asked for.
  Jsonb* answer;
};

class KeyedWrite {
 public:
  // The history is locked. `add_events` adds what a retry must repeat to the request's digest.
  KeyedWrite(std::string_view key, pg::Callback<void(pg::Digest&)> add_events,
             const history::History& history, const history::Access& access);

  // What the key's first use answered, if it had one. Raises IDEMPOTENCY_MISMATCH.
  std::optional<Written> first_answer(bool wants_answer) const;
  // With the history as the write has left it.
  void remember(const history::History& written) const;

 private:
  history::History history_;
  const history::Access& access_;
  WriteKey key_;
  pg_uuid_t digest_;
};

// A create with an idempotency key, which belongs to the kind because there is no id yet.
//
// With no history to lock, two users of the key would each draw an id and write. So the key is
// claimed first. The second user waits there, and then finds the first one's answer, or none if
// that one rolled back.
class KeyedCreate {
 public:
  KeyedCreate(std::string_view key, catalog::Kind& kind, std::string_view type, Jsonb* data);

  // Claims the key if it is new. Raises IDEMPOTENCY_MISMATCH, or 42501 if policies hide the
  // history.
  std::optional<std::string_view> first_id(const history::Access& access) const;
  void remember(std::string_view id) const;

 private:
  catalog::Kind& kind_;
  AnswerKey key_;
  pg_uuid_t digest_;
};

std::optional<int64> recall(std::string_view kind, pg::Value entity_id, std::string_view key);

}  // namespace journal::idempotency
