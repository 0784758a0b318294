#include "idempotency/write_keys.h"

#include "catalog/private_table.h"
#include "idempotency/answers.h"
#include "idempotency/expiry.h"
#include "idempotency/role_alias.h"
#include "idempotency/row_layout.h"
#include "pg/json.h"
#include "pg/transaction.h"
#include "pg/utf8.h"

extern "C" {
#include <port/pg_crc32c.h>
}

namespace journal::idempotency {
namespace {

// The columns of journal_private.write_keys.
namespace column {
constexpr int slot = 0, seq = 1, key = 3, request = 4, layout = 5, erased = 6, entity_id = 7,
              answer = 8, count = 9;
}

catalog::PrivateTable write_keys("write_keys");

// The keys of one history, for run_for_history. The subquery is left open for a further condition.
#define OF_HISTORY                                 \
  "slot BETWEEN $1 AND $2 AND entity_id = $4 AND " \
  "layout IN (SELECT number FROM journal_private.row_layouts WHERE kind = $3"

#define ERASE_ROW                      \
  "UPDATE journal_private.write_keys " \
  "SET erased = true, answer = coalesce(substring(answer FROM '^[0-9]+,[0-9]+'), '') "

// Bytes of a digest as a number that is the same on every platform.
uint64 bits_of(const pg_uuid_t& digest, int first_byte, int bytes) {
  uint64 bits = 0;
  for (int i = first_byte; i < first_byte + bytes; ++i) bits = bits << 8 | digest.data[i];
  return bits;
}

// A slot's upper half comes from the history, and its lower half from the key. So a history's keys
// lie together in the index, where `forget` and `purge` find them. The id's last two bytes are not
// scattered with the rest: ids that are counted up tend to be in use at the same time, and this
// way they share pages, as they do in the kind's own indexes. Histories may share an upper half,
// so it never decides alone.
int64 slot_of(std::string_view kind, std::string_view entity_id, uint64 lower_half) {
  kind = pg::in_utf8(kind);
  entity_id = pg::in_utf8(entity_id);
  const size_t stem = entity_id.size() - std::min<size_t>(entity_id.size(), 2);
  pg_crc32c crc = 0;
  INIT_CRC32C(crc);
  COMP_CRC32C(crc, kind.data(), kind.size());
  COMP_CRC32C(crc, entity_id.data(), stem);
  FIN_CRC32C(crc);
  uint8 ending = 0;
  for (const char byte : entity_id.substr(stem)) ending = ending << 4 | (byte & 0xF);
  return static_cast<int64>(uint64{crc << 8 | ending} << 32 | lower_half);
}

int64 rest_of(const AnswerKey& key) { return static_cast<int64>(bits_of(key.digest, 4, 8)); }
int64 shortened(const pg_uuid_t& request) { return static_cast<int64>(bits_of(request, 0, 8)); }

void run_for_history(pg::Query& query, std::string_view kind, std::string_view entity_id) {
  const int64 first = slot_of(kind, entity_id, 0);
  query.run({first, first + int64{PG_UINT32_MAX}, kind, entity_id}, pg::Sees::latest_for_write);
}

// A stored key's answer. Only `row` parses the JSON.
class Stored {
 public:
  explicit Stored(const pg::Row& key) : key_(key) {
    std::string_view text = key.get<std::string_view>(column::answer);
    version_ = take_number(text);
    event_count_ = take_number(text);
  }

  int64 version() const { return version_; }
  int64 event_count() const { return event_count_; }

  Jsonb* row(const RowLayouts& layouts) const {
    if (key_.get<bool>(column::erased)) return nullptr;
    Jsonb* answer = pg::parse_json(psprintf("[%s]", key_.get<const char*>(column::answer)));
    return layouts.unpack_row(key_.get<int32>(column::layout),
                              key_.get<std::string_view>(column::entity_id), version_, answer,
                              first_value);
  }

 private:
  // The row's values come after the two numbers.
  static constexpr uint32 first_value = 2;

  static int64 take_number(std::string_view& text) {
    const std::string_view digits = text.substr(0, text.find(','));
    int64 number = 0;
    const char* end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, number).ptr != end || number < 1) refuse_damaged_key();
    text.remove_prefix(std::min(digits.size() + 1, text.size()));
    return number;
  }

  pg::Row key_;
  int64 version_;
  int64 event_count_;
};

}  // namespace

bool FirstWrite::answers(const pg_uuid_t& other) const { return request == shortened(other); }

WriteKey::WriteKey(std::string_view kind, const catalog::EntityId& id, std::string_view key)
    : key_(AnswerKey::of_history(kind, id.text, key)),
      id_(id),
      slot_(slot_of(kind, id.text, bits_of(key_.digest, 0, 4))) {}

std::optional<FirstWrite> WriteKey::find(Lookup lookup, bool wants_row) const {
  KeyScan scan(write_keys.oid(), F_INT8EQ, Int64GetDatum(slot_));
  // `recall` always reads, so that a serializable transaction can rely on the absence of a key.
  if (lookup == Lookup::locked && !scan.traces().has_rows) return find_among_answers(lookup);
  const auto key = scan.find(lookup, [&](const pg::Row& row) {
    return row.get<int64>(column::key) == rest_of(key_) &&
           row.get<std::string_view>(column::entity_id) == id_.text;
  });
  if (!key) return find_among_answers(lookup);
  const Stored stored(*key);
  return FirstWrite{.version = stored.version(),
                    .seq = key->get<int64>(column::seq),
                    .event_count = stored.event_count(),
                    .erased = key->get<bool>(column::erased),
                    .row = wants_row ? stored.row(RowLayouts()) : nullptr,
                    .request = key->get<int64>(column::request)};
}

std::optional<FirstWrite> WriteKey::find_among_answers(Lookup lookup) const {
  const std::optional<Answer> answer = find_answer_of_write(key_, lookup);
  if (!answer) return std::nullopt;
  return FirstWrite{.version = answer->version.value_or(0),
                    .seq = answer->seq.value_or(0),
                    .event_count = answer->event_count.value_or(0),
                    .erased = answer->erased,
                    .row = answer->content,
                    .request = shortened(answer->request)};
}

void WriteKey::save(const pg_uuid_t& request, const history::History& written,
                    int64 event_count) const {
  StringInfoData answer;
  initStringInfo(&answer);
  append_json(&answer, written.head.version);
  appendStringInfoChar(&answer, ',');
  append_json(&answer, event_count);
  const int32 layout = pack_row(written, &answer);
  keep_role_alias();
  write_keys.insert(std::array<pg::Value, column::count>{
      slot_, written.head.seq, expiry_of_new_key(Expiry::shared), rest_of(key_), shortened(request),
      layout, false, id_.text, std::string_view(answer.data, answer.len)});
  pfree(answer.data);
}

void erase_written_rows(std::string_view kind, std::string_view entity_id) {
  static pg::Query query(ERASE_ROW "WHERE NOT erased AND " OF_HISTORY " AND columns IS NOT NULL)");
  run_for_history(query, kind, entity_id);
}

void erase_written_rows_if(pg::Callback<bool(std::string_view text)> may_be_erased,
                           pg::Callback<bool(Jsonb* row)> is_erased) {
  static pg::Query query(ERASE_ROW "WHERE slot = $1 AND seq = $2 AND NOT erased");
  const RowLayouts layouts;
  // SnapshotSelf sees all that is committed at any isolation level, and takes no predicate locks.
  each_key_row(write_keys.oid(), column::count, SnapshotSelf, [&](const pg::Row& key) {
    if (!may_be_erased(key.get<std::string_view>(column::answer)) &&
        !may_be_erased(key.get<std::string_view>(column::entity_id))) {
      return;
    }
    // A row that cannot be parsed, being damaged or nested too deeply for the stack that is left,
    // is erased unseen. Otherwise one such key would stop every erasure until it expires.
    Jsonb* row = nullptr;
    const bool is_parsed =
        pg::attempt_raising_transient([&] { row = Stored(key).row(layouts); }) == nullptr;
    if (is_parsed && (row == nullptr || !is_erased(row))) return;
    query.run({key.get<int64>(column::slot), key.get<int64>(column::seq)},
              pg::Sees::latest_for_write);
  });
}

void remove_write_keys(std::string_view kind, std::string_view entity_id) {
  static pg::Query query("DELETE FROM journal_private.write_keys WHERE " OF_HISTORY ")");
  run_for_history(query, kind, entity_id);
}

void remove_write_keys(std::string_view kind) {
  static pg::Query query(R"(
    WITH layouts AS (DELETE FROM journal_private.row_layouts WHERE kind = $1 RETURNING number)
    DELETE FROM journal_private.write_keys WHERE layout IN (TABLE layouts))");
  query.run({kind}, pg::Sees::latest_for_write);
}

void remove_write_keys_of_events(pg::Value seqs) {
  static pg::Query query("DELETE FROM journal_private.write_keys WHERE seq IN (SELECT unnest($1))");
  query.run({seqs}, pg::Sees::latest_for_write);
}

}  // namespace journal::idempotency
