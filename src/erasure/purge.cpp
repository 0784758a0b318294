#include "erasure/purge.h"

#include "erasure/copies.h"
#include "history/history.h"
#include "pg/each_row.h"
#include "pg/role.h"
#include "pg/text.h"
#include "pg/transaction.h"
#include "seal/amendment.h"
#include "store/archive.h"
#include "store/statement.h"
#include "tag/index.h"
#include "write/row_writer.h"

namespace journal::erasure {
namespace {

using catalog::EntityId;
using catalog::Intent;
using catalog::Kind;

void remove_tags(Kind& kind, const EntityId& id) {
  pg::Vector<int64> seqs;
  pg::with_latest_snapshot([&] {
    store::Events(kind).history(id).each([&](const store::Event& event) {
      seqs.push_back(event.seq());
      return true;
    });
  });
  tag::remove_tags_of_events(kind, seqs);
}

// Removes the events of one history, or of all if `id` is null, and everything that hangs on them.
// Whatever else comes to hang on events gets its line here.
int64 remove_events(Kind& kind, const EntityId* id, seal::Amendment& amendment) {
  clear_projection_errors(kind, id);
  id != nullptr ? remove_copies(kind.name, {&id->text, 1}) : remove_copies(kind.name);
  id != nullptr ? remove_tags(kind, *id) : tag::remove_tags_of_kind(kind.name);
  amendment.before_removal_of(id);
  const int64 count = store::Events(kind).remove(id);
  amendment.finish({id != nullptr ? "purge" : "purge_all",
                    kind.name,
                    id != nullptr ? std::optional(id->text) : std::nullopt,
                    {{"events", count}}});
  return count;
}

void remove_row(Kind& kind, const EntityId& id) {
  const history::Access access(kind);
  history::History history =
      history::lock_history(kind, id, access, history::OtherSpelling::ignore);
  // A misspelled id is refused, so that it cannot pass for a history that is already gone.
  if (history.version() == 0) history::lock_history(kind, id, access);
  if (history.row) write::delete_row(history, access);
}

// Row by row, because the guard lets only the journal's own deletes pass.
void remove_all_rows(Kind& kind) {
  StringInfo columns = makeStringInfo();
  for (int i = 0; i < kind.table.columns->natts; ++i) {
    appendStringInfo(columns, "%s%s", i > 0 ? ", " : "",
                     kind.key.contains(i) ? quote_identifier(kind.table.column_name(i)) : "NULL");
  }
  pg::with_latest_snapshot([&] {
    pg::each_row(psprintf("SELECT %s FROM %s", columns->data, pg::qualified_name(kind.table.oid)),
                 {}, [&](const Datum* row, const bool*) { remove_row(kind, kind.key.id_of(row)); });
  });
}

// Rules run in a restricted operation, after their write has chosen its versions and before it has
// stored them all. A purge there would take the history from under those.
void refuse_inside_rule() {
  if (store::own_writes.innermost() == nullptr || !InSecurityRestrictedOperation()) return;
  ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                  errmsg("a purge cannot run inside a write that is under way"),
                  errhint("Purge after the write, or in an effect.")));
}

// All of it is one statement, so rows that refer to each other can go together, and the table's
// AFTER triggers find the history gone.
template <class Remove>
int64 as_owner_of(std::string_view name, Intent intent, Remove&& remove) {
  refuse_inside_rule();
  Kind* found = catalog::find_kind(name, intent);
  if (found == nullptr) catalog::refuse_unknown_kind(name);
  pg::require_ownership(found->governing().oid);
  int64 count = 0;
  catalog::with_kind(*found, [&](Kind& kind) {
    pg::as_table_owner(kind.owner, [&] {
      pg::set_local("row_security", "off");
      store::as_one_statement([&] { count = remove(kind); });
    });
  });
  return count;
}

// A plain INSERT takes no lock on a history that has no row. It could read the history's version
// just before the purge, and would then leave one that starts above version 1. So on a kind that
// takes plain writes, a purge holds all of its writers. It asks for that lock at once, because two
// purges that strengthened a weaker one would deadlock.
Intent intent_to_purge(std::string_view name) {
  AcceptInvalidationMessages();
  const bool takes_plain_writes =
      std::ranges::any_of(catalog::stored_kinds(), [&](const catalog::StoredKind& kind) {
        return kind.name == name && kind.records_direct_writes;
      });
  return takes_plain_writes ? Intent::define : Intent::write;
}

}  // namespace

int64 purge(std::string_view name, pg::Value entity_id) {
  PreventCommandIfReadOnly("journal.purge");
  return as_owner_of(name, intent_to_purge(name), [&](Kind& kind) {
    // It may have begun to take them during the wait for the lock.
    if (kind.records_direct_writes)
      catalog::lock_tables(kind.events.oid, kind.table.oid, Intent::define);
    const EntityId id = kind.key.parse(entity_id);
    seal::Amendment amendment(kind);
    store::hold_off_trims(kind);
    remove_row(kind, id);
    return remove_events(kind, &id, amendment);
  });
}

int64 purge_all(std::string_view name) {
  PreventCommandIfReadOnly("journal.purge_all");
  return as_owner_of(name, Intent::define, [&](Kind& kind) {
    seal::Amendment amendment(kind);
    if (kind.has_table()) remove_all_rows(kind);
    return remove_events(kind, nullptr, amendment);
  });
}

}  // namespace journal::erasure
