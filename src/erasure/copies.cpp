#include "erasure/copies.h"

#include "pg/query.h"
#include "pg/transaction.h"
#include "store/answers.h"
#include "store/scan.h"

namespace journal::erasure {
namespace {

// An error's text may quote the event. That there was a failure still shows.
constexpr const char* erased_error = "(erased)";

void clear_snapshots(const catalog::Kind& kind, const catalog::EntityId& id) {
  static pg::Query query(
      "DELETE FROM journal_private.snapshots WHERE kind = $1 AND entity_id = $2");
  query.run({kind.name, id.text}, pg::Sees::latest_for_write);
}

void clear_job_errors(const catalog::Kind& kind, const catalog::EntityId& id) {
  static pg::Query query(R"(
    UPDATE journal_private.jobs SET last_error = $3
    WHERE effect = ANY (ARRAY(SELECT number FROM journal_private.effects WHERE kind = $1))
      AND entity_id = $2 AND place IS NOT NULL AND last_error <> $3)");
  query.run({kind.name, id.text, erased_error}, pg::Sees::latest_for_write);
}

bool is_in_history(const catalog::Kind& kind, const catalog::EntityId& id, int64 seq) {
  bool found = false;
  pg::as_new_statement([&] {
    store::each_event(store::scan_seq(kind, seq - 1, seq), [&](const store::Event& event) {
      return found = event.entity_id() == id.text;
    });
  });
  return found;
}

// A failure that names no event may be about any.
void clear_projection_errors(const catalog::Kind& kind, const catalog::EntityId& id) {
  static pg::Query failures(R"(
    SELECT name, failed_seq
    FROM journal_private.projection_cursors JOIN journal_private.projections USING (name)
    WHERE $1 = ANY (kinds) AND error <> $2)");
  static pg::Query clear(
      "UPDATE journal_private.projection_cursors SET error = $2 WHERE name = $1 AND error <> $2");
  for (const pg::Row& failure : failures.run({kind.name, erased_error}, pg::Sees::latest)) {
    const std::optional<int64> seq = failure.maybe<int64>(1);
    if (seq && !is_in_history(kind, id, *seq)) continue;
    clear.run({failure.get<std::string_view>(0), erased_error}, pg::Sees::latest_for_write);
  }
}

}  // namespace

void clear_copies(const catalog::Kind& kind, const catalog::EntityId& id) {
  clear_snapshots(kind, id);
  store::erase_answers(kind.name, id.text);
  clear_job_errors(kind, id);
  clear_projection_errors(kind, id);
}

}  // namespace journal::erasure
