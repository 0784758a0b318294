#include "history/history.h"

#include "common/error.h"
#include "history/gate.h"
#include "history/policies.h"
#include "history/row_table.h"
#include "pg/query.h"
#include "pg/role.h"
#include "pg/transaction.h"

extern "C" {
#include <access/sysattr.h>
}

namespace journal::history {
namespace {

using catalog::Kind;

[[noreturn]] void fail_to_serialize(const History& history) {
  ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                  errmsg("could not serialize access: the history changed after this transaction's "
                         "snapshot (%s %s)",
                         history.kind.name.data(), pg::clip(history.id.text)),
                  errhint("Retry the transaction.")));
  pg_unreachable();
}

// A row that has no RowTable is read as the owner, past any policy.
struct RowQueries {
  pg::Statement* read;
  pg::Statement* lock;

  static RowQueries load(const Kind& kind) {
    const char* select = psprintf("SELECT t.*::%1$s, t.tableoid, t.ctid FROM %1$s t WHERE %2$s",
                                  pg::qualified_name(kind.table.oid), kind.key.predicate());
    return {pg::Statement::make(select),
            pg::Statement::make(psprintf("%s FOR NO KEY UPDATE", select))};
  }
};

bool query_row(History& history, pg::Statement* statement, pg::Sees sees) {
  const Kind& kind = history.kind;
  pg::Rows rows;
  pg::as_role(kind.owner, pg::Sandbox::all_rows, [&] {
    pg::set_search_path(pg::safe_search_path);
    rows = statement->run(kind.key.parameters(history.id), sees);
  });
  if (rows.empty()) return false;
  HeapTupleData tuple{};
  tuple.t_data = DatumGetHeapTupleHeader(rows[0].get<Datum>(0));
  tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
  history.row = Row::of(kind, &tuple);
  history.row_location = {DatumGetObjectId(rows[0].values[1]),
                          *reinterpret_cast<ItemPointer>(DatumGetPointer(rows[0].values[2]))};
  return true;
}

void take_row(History& history, const RowTable& table, TupleTableSlot* slot) {
  history.row = table.row_of(ExecCopySlotHeapTuple(slot));
  history.row_location = {table.facts().oid, slot->tts_tid};
}

void read_row(History& history) {
  history.row.reset();
  const std::optional<RowTable> table =
      RowTable::open(history.kind, history.id, catalog::Intent::read);
  if (!table) {
    query_row(history, history.kind.part<RowQueries>().read, pg::Sees::caller);
    return;
  }
  pg::IndexScan scan = table->find_row();
  if (TupleTableSlot* slot = scan.next()) take_row(history, *table, slot);
  scan.close();
  table->close();
}

bool shows_row(const History& history, const Access& access) {
  return plainly_shows(history.kind, access, *history.row) || access.shows_row(history.id);
}

enum class Try : uint8_t { locked, anchored, absent, hidden, again };

Try lock_row_by_query(History& history, const Access& access) {
  pg::Statement* lock = history.kind.part<RowQueries>().lock;
  // With no policy to ask first, a row that is there takes one statement.
  if (!access.row_security_active() && query_row(history, lock, pg::Sees::new_statement))
    return Try::locked;
  read_row(history);
  if (!history.row) return Try::absent;
  if (!shows_row(history, access)) return Try::hidden;
  ItemPointerData seen = history.row_location.tid;
  if (!query_row(history, lock, pg::Sees::new_statement)) {
    if (IsolationUsesXactSnapshot()) fail_to_serialize(history);
    return Try::again;
  }
  return access.row_security_active() && !ItemPointerEquals(&seen, &history.row_location.tid)
             ? Try::again
             : Try::locked;
}

Try lock_found_row(History& history, const Access& access, const RowTable& table,
                   TupleTableSlot* slot) {
  take_row(history, table, slot);
  if (!shows_row(history, access)) return Try::hidden;
  const pg::Tuple row{table.relation(), slot};
  const pg::Tuple::Locked locked = row.lock();
  if (locked == pg::Tuple::Locked::gone) return Try::again;
  if (row.is_newer_than_transaction()) fail_to_serialize(history);
  // The version that we waited for may have another key, or fail the policies.
  return locked == pg::Tuple::Locked::newer_version ? Try::again : Try::locked;
}

Try lock_row(History& history, const Access& access) {
  history.row.reset();
  if (!history.kind.has_table()) return Try::absent;
  const std::optional<RowTable> table =
      RowTable::open(history.kind, history.id, catalog::Intent::write);
  if (!table) return lock_row_by_query(history, access);
  pg::IndexScan scan = table->find_row();
  TupleTableSlot* slot = scan.next_without_pruning();
  Try outcome = slot != nullptr ? lock_found_row(history, access, *table, slot) : Try::absent;
  scan.close();
  if (outcome == Try::absent && history.kind.records_direct_writes && table->wait_for_inserter())
    outcome = Try::again;
  table->close();
  return outcome;
}

// Above READ COMMITTED, acting on such a head must fail with 40001. Its having moved to the archive
// does not make it newer.
bool is_newer_than_transaction(const History& history) {
  if (!IsolationUsesXactSnapshot()) return false;
  const store::Head seen = store::Events(history.kind)
                               .head(history.id, history.head.version, GetTransactionSnapshot(),
                                     [](const store::Head&, const pg::Tuple&) {});
  return seen.seq != history.head.seq;
}

// Reads the head, and passes `visit` the tuple that stands for it, if it is live.
template <class Visit>
void read_head(History& history, int64 likely, Visit&& visit) {
  history.head = store::Events(history.kind)
                     .head(history.id, likely, GetActiveSnapshot(),
                           [&](const store::Head& head, const pg::Tuple& newest) {
                             history.head = head;
                             visit(newest);
                           });
}

void check_spelling(const Kind& kind, const catalog::EntityId& id, const Row& row) {
  if (kind.key.spells(id, row.values)) return;
  const std::string_view stored = kind.key.id_of(row.values).text;
  Error(Code::id_mismatch, "the id is stored as \"%s\"", pg::clip(stored))
      .about(kind.name, id.text)
      .with("actual", stored)
      .raise();
}

// A deleted id is free for any role to create again, so it is locked whoever had it before.
bool may_lock_head(const History& history, const Access& access, const pg::Tuple* live = nullptr) {
  return history.kind.has_table() ||
         (live != nullptr && plainly_shows(history.kind, access, *live)) ||
         access.shows_stream_head(history.id, history.head);
}

bool shows_newest(const History& history, const Access& access) {
  if (history.row) return shows_row(history, access);
  return history.kind.has_table() ? access.life_at(history.id, history.head.version).is_shown
                                  : access.shows_stream_head(history.id, history.head);
}

// Changes whenever a transaction that could have written ends.
uint64 transactions_ended() { return GetLatestSnapshot()->snapXactCompletionCount; }

// `held` is the version whose anchor an earlier round took.
Try lock_without_row(History& history, const Access& access, std::optional<int64>& held) {
  Try outcome = Try::locked;
  read_head(history, held.value_or(0), [&](const pg::Tuple& newest) {
    if (!may_lock_head(history, access, &newest)) {
      outcome = Try::hidden;
    } else if (newest.is_newer_than_transaction()) {
      fail_to_serialize(history);
    } else if (held == history.head.version || newest.is_own()) {
      held = history.head.version;
    } else if (newest.lock() == pg::Tuple::Locked::gone) {
      outcome = Try::again;
    }
  });
  if (history.head.is_archived) {
    if (!may_lock_head(history, access)) return Try::hidden;
    if (is_newer_than_transaction(history)) fail_to_serialize(history);
  }
  if (outcome != Try::locked || held == history.head.version) return outcome;
  if (history.head.version == 0 || history.head.is_archived)
    hold_gate(history.kind.events.oid, history.id.text);
  held = history.head.version;
  return Try::anchored;
}

// Returns transactions_ended as of that snapshot.
template <class Body>
uint64 under_latest_snapshot(Body&& body) {
  Snapshot snapshot = GetLatestSnapshot();
  const uint64 ended = snapshot->snapXactCompletionCount;
  PushActiveSnapshot(snapshot);
  body();
  PopActiveSnapshot();
  return ended;
}

}  // namespace

History read_history(Kind& kind, const catalog::EntityId& id, const Access& access) {
  History history{kind, id};
  if (kind.has_table()) read_row(history);
  read_head(history, history.row ? history.row->version(kind, 0) : 0, [](const pg::Tuple&) {});
  if (history.version() == 0) return history;
  if (!shows_newest(history, access)) {
    return {.kind = kind, .id = id, .head = {access.last_shown_version(id)}, .hidden = true};
  }
  if (history.row) check_spelling(kind, id, *history.row);
  return history;
}

History lock_history(Kind& kind, const catalog::EntityId& id, const Access& access,
                     OtherSpelling other) {
  PreventCommandIfReadOnly("a journal write");
  PreventCommandIfParallelMode("a journal write");
  CommandCounterIncrement();

  History history{kind, id};
  std::optional<int64> held;
  Try outcome = Try::again;
  while (outcome == Try::again) {
    const uint64 ended = under_latest_snapshot([&] {
      outcome = lock_row(history, access);
      if (outcome == Try::locked && other == OtherSpelling::ignore &&
          !kind.key.spells(id, history.row->values)) {
        history.row.reset();
        outcome = Try::absent;
      }
      if (outcome == Try::absent) outcome = lock_without_row(history, access, held);
    });
    // If nothing ended between the look and the lock, a second look would see the same.
    if (outcome == Try::anchored)
      outcome = ended == transactions_ended() ? Try::locked : Try::again;
  }
  if (outcome == Try::hidden) return {.kind = kind, .id = id, .hidden = true};

  if (history.row) {
    check_spelling(kind, id, *history.row);
    under_latest_snapshot([&] {
      read_head(history, history.row->version(kind, 0), [&](const pg::Tuple& newest) {
        if (newest.is_newer_than_transaction()) fail_to_serialize(history);
      });
      if (history.head.is_archived && is_newer_than_transaction(history))
        fail_to_serialize(history);
    });
  }
  return history;
}

void require_untrimmed(Kind& kind, const catalog::EntityId& id, const Access& access,
                       int64 after_version) {
  const store::Events events(kind);
  const store::TrimMark mark = events.trim_mark(id);
  if (std::max<int64>(after_version, 0) + 1 >= mark.first_version()) return;
  if (!kind.has_table() && read_history(kind, id, access).hidden) return;
  access.each_shown_range(id, [&](int64 after, int64 through) {
    if (after + 1 < mark.first_version() && through > after_version)
      events.refuse_trimmed(id, mark);
    return through < mark.first_version();
  });
}

void refresh_row(History& history) {
  pg::as_new_statement([&] { read_row(history); });
}

}  // namespace journal::history
