// The idempotency keys of writes. There can be one for each event, so they are stored tightly.
//
// A key is found by 96 bits of its digest and by its history's id. Two keys of one history agree in
// those with a chance below 1 in 10^11 even if the history has a billion keys at once. Should they,
// the second write fails with IDEMPOTENCY_MISMATCH. To be taken for a retry it would also have to
// agree in 64 bits of its request's digest, which is salted with the key. Those 64 bits are only
// ever compared with the one request that used the key before, so a key that is reused for other
// events goes unnoticed once in 2^64 times.
#pragma once

#include "history/history.h"
#include "idempotency/key.h"

namespace journal::idempotency {

// What the first use of a key wrote.
struct FirstWrite {
  // Of its last event.
  int64 version;
  int64 seq;
  int64 event_count;
  // `forget` has taken the row.
  bool erased;
  // Null if it left none, and may be if it was not asked for.
  Jsonb* row;
  int64 request;

  bool answers(const pg_uuid_t& other) const;
};

class WriteKey {
 public:
  WriteKey(std::string_view kind, const catalog::EntityId& id, std::string_view key);

  pg::Digest start_request() const { return key_.start_request(); }
  std::optional<FirstWrite> find(Lookup lookup, bool wants_row) const;
  // With the history as the write has left it.
  void save(const pg_uuid_t& request, const history::History& written, int64 event_count) const;

 private:
  std::optional<FirstWrite> find_among_answers(Lookup lookup) const;

  AnswerKey key_;
  catalog::EntityId id_;
  int64 slot_;
};

// These clear the stored rows, and the keys stay used. The history must be locked.
void erase_written_rows(std::string_view kind, std::string_view entity_id);
// Reads all keys. `may_be_erased` gets JSON text or an id, and spares unpacking most rows.
void erase_written_rows_if(pg::Callback<bool(std::string_view text)> may_be_erased,
                           pg::Callback<bool(Jsonb* row)> is_erased);

// These free the keys of a history, of a kind, or of the writes that ended with these events.
void remove_write_keys(std::string_view kind, std::string_view entity_id);
void remove_write_keys(std::string_view kind);
void remove_write_keys_of_events(pg::Value seqs);

}  // namespace journal::idempotency
