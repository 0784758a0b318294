#include "feed/snapshot.h"

#include "catalog/limits.h"
#include "pg/error.h"
#include "pg/query.h"
#include "pg/text.h"
#include "pg/transaction.h"
#include "store/history.h"
#include "store/own_write.h"
#include "store/rows.h"
#include "store/scan.h"

namespace journal::feed {
namespace {

using catalog::Kind;

// A stream's policies may hide single events, and a state could give any of them away.
bool shows_all_through(Kind& kind, const catalog::EntityId& id, int64 version,
                       const store::Access& access) {
  if (!access.is_policed() || kind.has_table()) return access.shows_row(id);
  bool shown = true;
  store::each_event(store::scan_history(kind, id, {.through = version}), [&](store::Event& event) {
    return shown = access.shows_stream_event(event.seq());
  });
  return shown;
}

// Others will build on the state, so seeing the history is not enough. The first statement asks
// the policies for UPDATE; the second those for INSERT, before it finds the event already there.
void require_policies_let_write(Kind& kind, const catalog::EntityId& id, int64 version) {
  const char* table = pg::qualified_name(kind.governing().oid);
  if (kind.has_table()) {
    const char* sql = psprintf("SELECT FROM %s WHERE %s OPERATOR(pg_catalog.=) $1 FOR KEY SHARE",
                               table, quote_identifier(kind.key.name));
    if (pg::execute(sql, std::array{pg::Value(kind.key.type, id.key)}).empty())
      store::deny_by_policy(kind);
    return;
  }
  store::writing(kind, &id, [&] {
    pg::execute(
        psprintf("INSERT INTO %1$s SELECT * FROM %1$s WHERE entity_id OPERATOR(pg_catalog.=) $1 "
                 "AND version OPERATOR(pg_catalog.=) $2 ON CONFLICT DO NOTHING",
                 table),
        std::array<pg::Value, 2>{id.text, version});
  });
}

}  // namespace

void save_snapshot(std::string_view kind_name, pg::Value entity_id, int32 revision,
                   SavedState saved) {
  static pg::Query save(R"(
    INSERT INTO journal_private.snapshots VALUES ($1, $2, $3, $4, $5)
    ON CONFLICT (kind, entity_id, revision) DO UPDATE SET version = $4, state = $5
    WHERE snapshots.version <= $4)");
  catalog::limits::check_json("state", saved.state, catalog::limits::data_bytes);
  catalog::with_kind(kind_name, catalog::Intent::write, [&](Kind& kind) {
    const store::Access access(kind);
    access.require_any(ACL_SELECT);
    access.require_any(kind.is_entity ? store::any_write : ACL_INSERT);
    const catalog::EntityId id = catalog::read_id(kind, entity_id);
    // The lock keeps a save from slipping past `forget`.
    int64 version = store::lock_history(kind, id, access).version();
    pg::as_new_statement([&] {
      if (!shows_all_through(kind, id, saved.version, access)) version = 0;
    });
    if (saved.version > version) {
      pg::Error(pg::Code::invalid_data, "the history has no version " INT64_FORMAT, saved.version)
          .about(kind.name, id.text)
          .with("version", saved.version)
          .hint("Save a snapshot after the events it stands for.")
          .raise();
    }
    if (access.is_policed()) require_policies_let_write(kind, id, saved.version);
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
    const store::Access access(kind);
    access.require_any(ACL_SELECT);
    const catalog::EntityId id = catalog::read_id(kind, entity_id);
    for (const pg::Row& row : find.run({kind.name, id.text, revision}, pg::Sees::caller)) {
      const auto version = row.get<int64>(0);
      if (shows_all_through(kind, id, version, access)) saved = {version, row.get<Jsonb*>(1)};
    }
  });
  return saved;
}

}  // namespace journal::feed
