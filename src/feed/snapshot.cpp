#include "feed/snapshot.h"

#include "common/error.h"
#include "common/limits.h"
#include "history/history.h"
#include "idempotency/sources.h"
#include "pg/query.h"
#include "pg/text.h"
#include "pg/transaction.h"
#include "store/events.h"

namespace journal::feed {
namespace {

using catalog::Kind;

// An entity's state belongs to the life that has its version. A stream's policies may hide single
// events, and a state could give any of them away.
bool shows_all_through(Kind& kind, const catalog::EntityId& id, int64 version,
                       const history::Access& access) {
  if (!access.row_security_active()) return true;
  if (kind.has_table()) return access.life_at(id, version).is_shown;
  bool shown = true;
  store::Events(kind).history(id, {.through = version}).each([&](store::Event& event) {
    return shown = access.shows_stream_event(event.seq());
  });
  return shown;
}

// Others will build on the state, so seeing the history is not enough. Locking the row asks the
// policies for UPDATE, and a life that has ended has no row that they could let anyone change.
void require_policies_let_write(Kind& kind, const catalog::EntityId& id, int64 version,
                                const history::Access& access) {
  if (!kind.has_table()) return store::Events(kind).require_policies_accept(id, version);
  pg::as_new_statement([&] {
    if (access.life_at(id, version).has_ended()) history::deny_by_policy(kind);
  });
  const char* sql = psprintf("SELECT FROM %s WHERE %s FOR KEY SHARE",
                             pg::qualified_name(kind.table.oid), kind.key.predicate());
  if (pg::execute(sql, kind.key.parameters(id)).empty()) history::deny_by_policy(kind);
}

}  // namespace

void save_snapshot(std::string_view kind_name, pg::Value entity_id, int32 revision,
                   SavedState saved) {
  static pg::Query save(R"(
    INSERT INTO journal_private.snapshots VALUES ($1, $2, $3, $4, $5)
    ON CONFLICT (kind, entity_id, revision) DO UPDATE SET version = $4, state = $5
    WHERE snapshots.version <= $4)");
  limits::check_json("state", saved.state, limits::data_bytes);
  catalog::with_kind(kind_name, catalog::Intent::write, [&](Kind& kind) {
    const history::Access access(kind);
    access.require_any(ACL_SELECT);
    access.require_any(kind.is_entity ? history::any_write : ACL_INSERT);
    const catalog::EntityId id = idempotency::parse_and_note(kind, entity_id);
    // The lock keeps a save from slipping past `forget`.
    int64 version = history::lock_history(kind, id, access).version();
    pg::as_new_statement([&] {
      if (!shows_all_through(kind, id, saved.version, access)) version = 0;
    });
    if (saved.version > version) {
      Error(Code::invalid_data, "the history has no version " INT64_FORMAT, saved.version)
          .about(kind.name, id.text)
          .with("version", saved.version)
          .hint("Save a snapshot after the events it stands for.")
          .raise();
    }
    if (access.row_security_active()) require_policies_let_write(kind, id, saved.version, access);
    save.run({kind.name, id.text, revision, saved.version, saved.state});
  });
}

std::optional<SavedState> load_snapshot(std::string_view kind_name, pg::Value entity_id,
                                        int32 revision) {
  static pg::Query find(R"(
    SELECT version, state FROM journal_private.snapshots
    WHERE kind = $1 AND entity_id = $2 AND revision = $3)");
  std::optional<SavedState> saved;
  catalog::with_kind(kind_name, catalog::Intent::read, [&](Kind& kind) {
    const history::Access access(kind);
    access.require_any(ACL_SELECT);
    const catalog::EntityId id = idempotency::parse_and_note(kind, entity_id);
    for (const pg::Row& row : find.run({kind.name, id.text, revision}, pg::Sees::caller)) {
      const auto version = row.get<int64>(0);
      if (shows_all_through(kind, id, version, access)) saved = {version, row.get<Jsonb*>(1)};
    }
  });
  return saved;
}

}  // namespace journal::feed
