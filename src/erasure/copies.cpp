#include "erasure/copies.h"

#include "erasure/overlap.h"
#include "idempotency/answers.h"
#include "idempotency/write_keys.h"
#include "life/last_row.h"
#include "pg/query.h"
#include "pg/transaction.h"
#include "store/events.h"

namespace journal::erasure {
namespace {

// An error's text may quote the event. That there was a failure still shows.
constexpr const char* erased_error = "(erased)";

// The jobs of the kind $1. The EXISTS is tested once, and spares a kind with no effects the scan.
#define JOBS_OF_KIND                                                        \
  "journal_private.jobs "                                                   \
  "WHERE EXISTS (SELECT FROM journal_private.effects WHERE kind = $1) AND " \
  "effect = ANY (ARRAY(SELECT number FROM journal_private.effects WHERE kind = $1))"

void remove_snapshots(std::string_view kind, std::string_view entity_id) {
  static pg::Query query(
      "DELETE FROM journal_private.snapshots WHERE kind = $1 AND entity_id = $2");
  query.run({kind, entity_id}, pg::Sees::latest_for_write);
}

void clear_job_errors(catalog::Kind& kind, const catalog::EntityId& id) {
  static pg::Query query(R"(
    UPDATE journal_private.jobs SET last_error = $3
    WHERE effect = ANY (ARRAY(SELECT number FROM journal_private.effects WHERE kind = $1))
      AND entity_id = $2 AND place IS NOT NULL AND last_error <> $3)");
  query.run({kind.name, id.text, erased_error}, pg::Sees::latest_for_write);
}

bool is_in_history(catalog::Kind& kind, const catalog::EntityId& id, int64 seq) {
  bool found = false;
  pg::as_new_statement([&] {
    store::Events(kind).range(seq - 1, seq).each([&](const store::Event& event) {
      return found = event.entity_id() == id.text;
    });
  });
  return found;
}

}  // namespace

// A failure that names no event may be about any.
void clear_projection_errors(catalog::Kind& kind, const catalog::EntityId* id) {
  static pg::Query failures(R"(
    SELECT name, failed_seq
    FROM journal_private.projection_cursors JOIN journal_private.projections USING (name)
    WHERE $1 = ANY (kinds) AND error <> $2)");
  static pg::Query clear(
      "UPDATE journal_private.projection_cursors SET error = $2 WHERE name = $1 AND error <> $2");
  for (const pg::Row& failure : failures.run({kind.name, erased_error}, pg::Sees::latest)) {
    const std::optional<int64> seq = failure.maybe<int64>(1);
    if (seq && id != nullptr && !is_in_history(kind, *id, *seq)) continue;
    clear.run({failure.get<std::string_view>(0), erased_error}, pg::Sees::latest_for_write);
  }
}

void clear_copies(catalog::Kind& kind, const catalog::EntityId& id) {
  remove_snapshots(kind.name, id.text);
  idempotency::erase_answers(kind.name, id.text);
  idempotency::erase_written_rows(kind.name, id.text);
  life::forget_kept_values(kind, id);
  clear_job_errors(kind, id);
  clear_projection_errors(kind, &id);
}

void clear_answers_holding(RemovedValues& removed) {
  if (removed.empty()) return;
  announce(removed);
  const auto holds_value = [&](Jsonb* content) { return removed.occur_in(content); };
  idempotency::erase_answers_if(holds_value);
  idempotency::erase_written_rows_if(
      [&](std::string_view text) { return removed.may_occur_in_json_text(text); }, holds_value);
}

void remove_copies(std::string_view kind, pg::Texts entity_ids) {
  static pg::Query jobs("DELETE FROM " JOBS_OF_KIND " AND entity_id IN (SELECT unnest($2))");
  for (const std::string_view id : entity_ids) {
    remove_snapshots(kind, id);
    life::remove_records(kind, id);
    idempotency::remove_answers(kind, id);
    idempotency::remove_write_keys(kind, id);
  }
  if (!entity_ids.empty()) jobs.run({kind, entity_ids}, pg::Sees::latest_for_write);
}

void remove_copies(std::string_view kind) {
  static pg::Query query(
      "WITH snapshots AS (DELETE FROM journal_private.snapshots WHERE kind = $1) "
      "DELETE FROM " JOBS_OF_KIND);
  query.run({kind}, pg::Sees::latest_for_write);
  idempotency::remove_answers(kind);
  idempotency::remove_write_keys(kind);
  life::remove_records(kind);
}

}  // namespace journal::erasure
