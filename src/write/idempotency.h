// A write with an idempotency key. The history's lock keeps two users of a key apart.
//
// The stored answer holds the row and says which events were written. A retry reads those from the
// history, so they are not stored twice and `forget` finds them in one place.
#pragma once

#include "store/answers.h"
#include "store/history.h"
#include "write/append.h"

namespace journal::write {

class KeyedWrite {
 public:
  // The history is locked.
  KeyedWrite(const Request& request, const store::History& history, const store::Access& access);

  // What the key's first use answered, if it had one. Raises IDEMPOTENCY_MISMATCH.
  std::optional<Written> first_answer() const;
  // Once the history holds the events and its new row.
  void remember(const Written& written) const;

 private:
  const Request& request_;
  const store::History& history_;
  const store::Access& access_;
  store::AnswerKey key_;
  pg_uuid_t digest_;
};

std::optional<int64> recall(std::string_view kind, pg::Value entity_id, std::string_view key);

}  // namespace journal::write
