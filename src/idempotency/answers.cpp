#include "idempotency/answers.h"

#include "catalog/private_table.h"
#include "idempotency/expiry.h"
#include "idempotency/role_alias.h"

namespace journal::idempotency {
namespace {

// The columns of journal_private.answers.
namespace column {
constexpr int scope = 0, key = 1, expires_at = 2, request = 3, erased = 4, content = 5, version = 6,
              seq = 7, event_count = 8, histories = 9, readable = 10, count = 13;
}

catalog::PrivateTable answers("answers");

// The answers that may hold data of the history $1, in the words of the indexes that find them.
#define OF_HISTORY                                         \
  "((version IS NOT NULL AND scope = $1) OR "              \
  "(cardinality(histories) = 1 AND histories[1] = $1) OR " \
  "(cardinality(histories) > 1 AND histories @> ARRAY[$1]))"

// An advisory lock that no SQL function can take, because those put 1 or 2 in the last field.
LOCKTAG lock_of(const AnswerKey& key) {
  constexpr uint16 lock_class = 0x4A4B;
  std::array<uint32, 2> bits{};
  memcpy(bits.data(), key.digest.data, sizeof(bits));
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, bits[0], bits[1], lock_class);
  return tag;
}

KeyScan scan_for(const pg_uuid_t& digest) {
  return {answers.oid(), F_UUID_EQ, PointerGetDatum(&digest)};
}

KeyScan::Traces traces_of(const AnswerKey& key) {
  KeyScan::Traces traces = scan_for(key.digest).traces();
  if (key.unconverted_digest)
    traces.has_rows |= scan_for(*key.unconverted_digest).traces().has_rows;
  return traces;
}

std::optional<Answer> find(const AnswerKey& key, Lookup lookup) {
  const auto in_scope = [&](const pg::Row& candidate) {
    return candidate.get<std::string_view>(column::scope) == key.scope;
  };
  auto row = scan_for(key.digest).find(lookup, in_scope);
  if (!row && key.unconverted_digest)
    row = scan_for(*key.unconverted_digest).find(lookup, in_scope);
  if (!row) return std::nullopt;
  return Answer{.request = *row->get<pg_uuid_t*>(column::request),
                .erased = row->get<bool>(column::erased),
                .content = row->maybe<Jsonb*>(column::content),
                .version = row->maybe<int64>(column::version),
                .seq = row->maybe<int64>(column::seq),
                .event_count = row->maybe<int32>(column::event_count),
                .histories = row->maybe<pg::Texts>(column::histories),
                .readable = row->maybe<pg::Texts>(column::readable)};
}

// Such keys arrive only by an update, a restore or a replica's first copy. Each of those also
// changes the definitions, which counts as a change to a relation, so the finding holds until the
// next such change. Deleted rows count too, because their deletion may be rolled back.
bool has_answers_of_writes() {
  static std::optional<uint64> looked_at;
  static bool has_any = false;
  const uint64 changes = catalog::relation_changes();
  if (looked_at == changes) return has_any;

  Relation table = table_open(answers.oid(), AccessShareLock);
  pg::IndexScan scan(table, catalog::private_relation("answers_of_writes"));
  has_any = scan.start({}, SnapshotAny).next() != nullptr;
  scan.close();
  table_close(table, NoLock);
  looked_at = changes;
  return has_any;
}

}  // namespace

std::optional<Answer> find_or_claim(const AnswerKey& key) {
  const LOCKTAG lock = lock_of(key);
  for (;;) {
    LockAcquire(&lock, ExclusiveLock, false, false);
    const KeyScan::Traces traces = traces_of(key);
    const std::optional<Answer> answer = traces.has_rows ? find(key, Lookup::locked) : std::nullopt;
    if (!answer && !TransactionIdIsValid(traces.open_writer)) return std::nullopt;
    LockRelease(&lock, ExclusiveLock, false);
    if (answer) return answer;
    XactLockTableWait(traces.open_writer, nullptr, nullptr, XLTW_None);
  }
}

std::optional<Answer> find_answer_of_write(const AnswerKey& key, Lookup lookup) {
  // `recall` also runs on a replica, where the keys may arrive after the definitions.
  if (lookup == Lookup::locked && (!has_answers_of_writes() || !traces_of(key).has_rows)) {
    return std::nullopt;
  }
  return find(key, lookup);
}

void save_answer(const AnswerKey& key, const Answer& answer) {
  keep_role_alias();
  answers.insert(std::array<pg::Value, column::count>{
      key.scope, &key.digest, expiry_of_new_key(Expiry::exact), &answer.request, answer.erased,
      answer.content, answer.version, answer.seq, answer.event_count, answer.histories,
      answer.readable, pg::Value(), answer.seqs});
  const LOCKTAG lock = lock_of(key);
  LockRelease(&lock, ExclusiveLock, false);
}

void erase_answer(const AnswerKey& key) {
  static pg::Query query(R"(
    UPDATE journal_private.answers SET content = NULL, erased = true
    WHERE key = $1 AND expires_at > clock_timestamp())");
  query.run({&key.digest}, pg::Sees::latest_for_write);
}

void erase_answers(std::string_view kind, std::string_view entity_id) {
  static pg::Query query(
      "UPDATE journal_private.answers SET content = NULL, erased = true "
      "WHERE content IS NOT NULL AND " OF_HISTORY);
  query.run({history_name(kind, entity_id)}, pg::Sees::latest_for_write);
}

void erase_answers_if(pg::Callback<bool(Jsonb* content)> is_erased) {
  static pg::Query query(R"(
    UPDATE journal_private.answers SET content = NULL, erased = true
    WHERE key = $1 AND expires_at = $2 AND content IS NOT NULL)");
  // A dirty snapshot also shows a row whose inserter is still open, and says who that is.
  SnapshotData dirty{};
  InitDirtySnapshot(dirty);
  each_key_row(answers.oid(), column::content + 1, &dirty, [&](const pg::Row& row) {
    const TransactionId inserter = dirty.xmin;
    Jsonb* content = row.maybe<Jsonb*>(column::content);
    if (content == nullptr || !is_erased(content)) return;
    if (TransactionIdIsValid(inserter)) XactLockTableWait(inserter, nullptr, nullptr, XLTW_None);
    query.run({row.get<pg_uuid_t*>(column::key), row.get<pg::Instant>(column::expires_at)},
              pg::Sees::latest_for_write);
  });
}

void remove_answers(std::string_view kind, std::string_view entity_id) {
  static pg::Query query("DELETE FROM journal_private.answers WHERE " OF_HISTORY);
  query.run({history_name(kind, entity_id)}, pg::Sees::latest_for_write);
}

void remove_answers(std::string_view kind) {
  static pg::Query query(R"(
    DELETE FROM journal_private.answers
    WHERE scope ^@ $1 OR EXISTS (SELECT FROM unnest(histories) history WHERE history ^@ $1))");
  query.run({history_name(kind, "")}, pg::Sees::latest_for_write);
}

void remove_answers_of_events(std::string_view kind, pg::Value seqs) {
  static pg::Query query(R"(
    WITH writes AS (
      DELETE FROM journal_private.answers
      WHERE version IS NOT NULL AND scope ^@ $1 AND seq IN (SELECT unnest($2))),
    commands AS (
      SELECT key, expires_at, array_agg(written) FILTER (WHERE deleted IS NULL) AS rest
      FROM journal_private.answers, unnest(seqs) written
      LEFT JOIN unnest($2) deleted ON deleted = written
      GROUP BY key, expires_at HAVING count(deleted) > 0),
    emptied AS (
      DELETE FROM journal_private.answers a USING commands c
      WHERE (a.key, a.expires_at) = (c.key, c.expires_at) AND rest IS NULL)
    UPDATE journal_private.answers a SET seqs = rest FROM commands c
    WHERE (a.key, a.expires_at) = (c.key, c.expires_at) AND rest IS NOT NULL)");
  query.run({history_name(kind, ""), seqs}, pg::Sees::latest_for_write);
}

}  // namespace journal::idempotency
