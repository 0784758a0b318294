#include "erasure/surgery.h"

#include "audit/log.h"
#include "catalog/cache.h"
#include "catalog/replica.h"
#include "effect/operate.h"
#include "erasure/copies.h"
#include "idempotency/answers.h"
#include "idempotency/write_keys.h"
#include "life/records.h"
#include "pg/query.h"
#include "pg/role.h"
#include "store/events.h"
#include "store/statement.h"
#include "tag/definition.h"
#include "tag/reindex.h"
#include "write/guard.h"

namespace journal::erasure {
namespace {

using catalog::Kind;
using pg::Sees;

std::string_view kind_in(const TriggerData& trigger) {
  bool is_null = false;
  return pg::view(slot_getattr(trigger.tg_trigslot, 1, &is_null));
}

// Only these are looked at, so that the cost does not grow with the kind's events.
pg::Rows histories_with_copies(std::string_view kind) {
  static pg::Query query(R"(
    SELECT entity_id FROM journal_private.snapshots WHERE kind = $1
    UNION
    SELECT entity_id FROM journal_private.lives WHERE kind = $1
    UNION
    SELECT entity_id FROM journal_private.jobs
    WHERE effect = ANY (ARRAY(SELECT number FROM journal_private.effects WHERE kind = $1))
    UNION
    SELECT entity_id FROM journal_private.write_keys
    WHERE layout IN (SELECT number FROM journal_private.row_layouts WHERE kind = $1)
    UNION
    SELECT substr(history, length($2) + 1)
    FROM journal_private.answers, unnest(histories || scope) history WHERE history ^@ $2)");
  return query.run({kind, idempotency::history_name(kind, "")}, Sees::latest);
}

struct Loss {
  // The lowest version that was deleted.
  std::optional<int64> from_version;
  bool is_total;
};

// Adds the seq of each event that the active snapshot shows and the latest does not to `deleted`.
Loss loss_of(Kind& kind, Datum id_text, pg::Vector<int64>& deleted, MemoryContext memory) {
  const auto id = catalog::EntityId::stored(id_text);
  pg::Vector<int64> left;
  PushActiveSnapshot(GetLatestSnapshot());
  store::Events(kind).history(id).each([&](const store::Event& event) {
    left.push_back(event.seq());
    return true;
  });
  PopActiveSnapshot();
  std::ranges::sort(left);

  Loss loss{.is_total = left.empty()};
  store::Events(kind).history(id).each([&](const store::Event& event) {
    if (std::ranges::binary_search(left, event.seq())) return true;
    if (!loss.from_version) loss.from_version = event.version();
    if (!loss.is_total) pg::in_context(memory, [&] { deleted.push_back(event.seq()); });
    return !loss.is_total;
  });
  return loss;
}

// The events that are left keep their jobs and their keys, or they would lose an effect or be
// written twice.
void remove_copies_of_events(Kind& kind, std::span<const int64> deleted) {
  static pg::Query query(R"(
    SELECT id FROM journal_private.jobs
    WHERE effect = ANY (ARRAY(SELECT number FROM journal_private.effects WHERE kind = $1))
      AND seq IN (SELECT unnest($2)))");
  ArrayBuildState* seqs = initArrayResult(INT8OID, CurrentMemoryContext, false);
  for (const int64 seq : deleted) {
    accumArrayResult(seqs, Int64GetDatum(seq), false, INT8OID, CurrentMemoryContext);
  }
  const pg::Value array(INT8ARRAYOID, makeArrayResult(seqs, CurrentMemoryContext));
  idempotency::remove_answers_of_events(kind.name, array);
  idempotency::remove_write_keys_of_events(array);
  const pg::Rows jobs = query.run({kind.name, array}, Sees::latest_for_write);
  // Discarding a job lets the next one of an ordered effect run.
  pg::as_role(kind.owner, pg::Sandbox::all_rows, [&] {
    for (const pg::Row& job : jobs) effect::discard(*job.get<pg_uuid_t*>(0));
  });
}

void remove_copies_of_deleted(Kind& kind, const pg::Rows& histories) {
  static pg::Query snapshots(
      "DELETE FROM journal_private.snapshots WHERE kind = $1 AND entity_id = $2 AND version >= $3");
  pg::Vector<std::string_view> deleted_histories;
  pg::Vector<int64> deleted_events;
  MemoryContext memory = CurrentMemoryContext;
  MemoryContext scratch = pg::make_context("journal deleted events");
  for (const pg::Row& history : histories) {
    const auto id = history.get<Datum>(0);
    const Loss loss =
        pg::in_context(scratch, [&] { return loss_of(kind, id, deleted_events, memory); });
    MemoryContextReset(scratch);
    if (!loss.from_version) continue;
    if (loss.is_total) {
      deleted_histories.push_back(pg::view(id));
    } else {
      snapshots.run({kind.name, pg::view(id), loss.from_version}, Sees::latest_for_write);
      // Earlier ends still part the events that are left.
      const store::Head head = store::Events(kind).head(catalog::EntityId::stored(id), 0,
                                                        SnapshotSelf, [](const auto&...) {});
      life::remove_records(kind.name, pg::view(id), head.version);
    }
  }
  MemoryContextDelete(scratch);
  remove_copies(kind.name, deleted_histories);
  if (!deleted_events.empty()) remove_copies_of_events(kind, deleted_events);
}

}  // namespace

void before_direct_write(const TriggerData& trigger) {
  static pg::Statement note("INSERT INTO journal_private.pending_deletes VALUES ($1)");
  const Oid table = RelationGetRelid(trigger.tg_relation);
  const bool is_delete = TRIGGER_FIRED_BY_DELETE(trigger.tg_event);
  const bool is_truncate = TRIGGER_FIRED_BY_TRUNCATE(trigger.tg_event);
  if (!is_delete && !is_truncate && store::own_writes.innermost() != nullptr) return;
  if (!TRIGGER_FIRED_FOR_STATEMENT(trigger.tg_event) || !write::is_surgery(table)) return;
  // Through the parent, a TRUNCATE fires the trigger of each child, and a DELETE fires none.
  const bool reaches_all = is_delete && table == catalog::private_relation("events");
  for (const catalog::StoredKind& kind : catalog::stored_kinds()) {
    if (kind.events != table && !reaches_all) continue;
    if (TRIGGER_FIRED_BY_INSERT(trigger.tg_event)) life::stop_recording_all(kind.name);
    if (is_truncate) {
      remove_copies(kind.name);
      if (Kind* found = catalog::find_kind(kind.name, catalog::Intent::write)) {
        store::Events(*found).clear_archive();
      }
    }
    if (is_delete || tag::has_tags(kind.name)) {
      pg::as_extension([&] { note.run_without_firing(std::array{pg::Value(kind.name)}); });
    }
  }
}

void after_delete(const TriggerData& trigger) {
  static pg::Query done("DELETE FROM journal_private.pending_deletes WHERE kind = $1");
  const std::string_view name = kind_in(trigger);
  done.run({name}, Sees::latest_for_write);
  const pg::Rows histories = histories_with_copies(name);
  if (histories.empty() && !tag::has_tags(name)) return;
  if (Kind* found = catalog::find_kind(name, catalog::Intent::write)) {
    catalog::with_kind(*found, [&](Kind& kind) {
      remove_copies_of_deleted(kind, histories);
      tag::reindex_after_direct_write(kind);
    });
  }
}

void after_drop(const TriggerData& trigger) {
  remove_copies(kind_in(trigger));
  // A replica gets its publisher's entry.
  if (!catalog::is_replica()) audit::record({"drop_events", kind_in(trigger)});
}

}  // namespace journal::erasure
