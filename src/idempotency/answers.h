// The first answer to each idempotency key of a command or a create. The same table has the keys
// of the writes that 0.1.0 made, until they expire; newer ones are in write_keys.h.
#pragma once

#include "idempotency/key.h"
#include "idempotency/sources.h"

namespace journal::idempotency {

struct Answer {
  pg_uuid_t request;
  // `forget` has taken the content.
  bool erased;
  // A command's result or a write's row.
  Jsonb* content;

  // A write's last event, and how many it wrote.
  std::optional<int64> version;
  std::optional<int64> seq;
  std::optional<int32> event_count;

  // The histories that a command named, and those of them that its caller could read. For a
  // create, the history that it began.
  std::optional<pg::Texts> histories;
  std::optional<pg::Texts> readable;
  // The seqs of the events that a command wrote, as an array. It is stored but not read back.
  pg::Value seqs;

  bool answers(const pg_uuid_t& other) const {
    return memcmp(request.data, other.data, UUID_LEN) == 0;
  }
};

// The first answer to the key of a command or a create. If it has none, the caller has claimed the
// key: other users of it wait, and the caller must call save_answer unless it fails.
//
// A key is held in two stages. While its call runs, a lock in the lock table holds it. Once the
// answer is stored, that lock is released, and the uncommitted row holds the key until its
// transaction ends. So a transaction can use any number of keys without filling the lock table. A
// second user takes the lock and then looks for a row. If one is uncommitted, it waits for that
// row's transaction and starts over. It lets go of the lock for the wait, because that transaction
// may itself come back with the key.
std::optional<Answer> find_or_claim(const AnswerKey& key);
void save_answer(const AnswerKey& key, const Answer& answer);

// For a key that 0.1.0 may have stored for a write.
std::optional<Answer> find_answer_of_write(const AnswerKey& key, Lookup lookup);

// These clear the content of answers, whose keys stay used.
void erase_answer(const AnswerKey& key);
// Every answer that may hold data of the history, which must be locked.
void erase_answers(std::string_view kind, std::string_view entity_id);
// Every answer whose content the callback picks. It reads all of them, also those of transactions
// that are still open, and waits for such a transaction if it picks its answer.
void erase_answers_if(pg::Callback<bool(Jsonb* content)> is_erased);

// These free the keys that speak of a history, of any history of a kind, or of deleted events.
void remove_answers(std::string_view kind, std::string_view entity_id);
void remove_answers(std::string_view kind);
// A write's key goes with its last event. A command's goes with the last one left of those that it
// wrote, because a retry would write the others twice.
void remove_answers_of_events(std::string_view kind, pg::Value seqs);

}  // namespace journal::idempotency
