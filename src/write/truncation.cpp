#include "write/truncation.h"

#include "fold/replay.h"
#include "life/ends.h"
#include "life/last_row.h"
#include "pg/role.h"
#include "pg/transaction.h"
#include "sequence/sequence.h"
#include "write/plain_writes.h"
#include "write/recording.h"

namespace journal::write {
namespace {

using catalog::Kind;
using history::History;

// One statement's work on a table and its partitions. The depth of triggers tells it from a
// TRUNCATE that one of its triggers runs. One that has failed stays on the list, which only makes
// the next look further back.
struct Truncation {
  Oid table;
  int depth;
  // The last seq that was drawn before it.
  int64 seq;
};
pg::Vector<Truncation> truncations;

int trigger_depth() { return DatumGetInt32(DirectFunctionCall1(pg_trigger_depth, 0)); }

Truncation* running_truncation(Oid table) {
  return std::ranges::find_if(truncations, [&](const Truncation& each) {
    return each.table == table && each.depth == trigger_depth();
  });
}

struct Written {
  std::string_view id;
  int64 seq;
  life::Deletes deletes;
};

pg::Vector<Written> written_after(Kind& kind, int64 seq) {
  pg::Vector<Written> written;
  MemoryContext memory = CurrentMemoryContext;
  pg::with_latest_snapshot([&] {
    store::Events(kind).range(seq, PG_INT64_MAX).each([&](const store::Event& event) {
      const life::Deletes deletes = life::deletes(kind, event.type());
      if (deletes == life::Deletes::always) return true;
      pg::in_context(memory, [&] {
        written.push_back({pg::c_string(event.entity_id()), event.seq(), deletes});
      });
      return true;
    });
  });
  return written;
}

// The history, if that event is its newest and leaves a row which the table lacks.
//
// This takes no lock. Others may have written the partitions that were not truncated, but one
// snapshot shows their rows together with their events. A row that is missing belongs in a
// truncated table, which nobody else can write until this transaction ends.
std::optional<History> lost_history(Kind& kind, const Written& event) {
  const History found = history::read_history(kind, kind.key.parse(pg::text_datum(event.id)),
                                              history::Access::of_recorded_write(kind));
  if (found.row || found.head.seq != event.seq) return std::nullopt;
  bool had_row = true;
  if (event.deletes == life::Deletes::maybe) {
    life::succeeds([&] { had_row = fold::replay(kind, found.id).state.exists; });
  }
  return had_row ? std::optional(found) : std::nullopt;
}

void record_lost_rows(Kind& kind, std::span<const Written> events) {
  Recording recording(kind);
  pg::as_table_owner(kind.owner, [&] {
    pg::with_latest_snapshot([&] {
      for (const Written& event : events) {
        CHECK_FOR_INTERRUPTS();
        if (const auto lost = lost_history(kind, event)) recording.add_lost(*lost);
      }
    });
  });
  recording.commit();
}

}  // namespace

void before_truncate(const Kind& kind, Relation table) {
  if (running_truncation(kind.table.oid) == truncations.end()) {
    const Truncation truncation{kind.table.oid, trigger_depth(), sequence::last_drawn_seq()};
    pg::in_context(TopTransactionContext, [&] {
      if (truncations.data() == nullptr) {
        static MemoryContextCallback at_end{.func = [](void*) { truncations = {}; }};
        MemoryContextRegisterResetCallback(TopTransactionContext, &at_end);
      }
      truncations.push_back(truncation);
    });
  }
  record_truncate(table);
}

// All of the statement's tables are empty before its first AFTER trigger, so one look serves all
// partitions.
void after_truncate(Oid entity_table) {
  Truncation* truncation = running_truncation(entity_table);
  if (truncation == truncations.end()) return;
  const int64 seq = std::exchange(*truncation, *(truncations.end() - 1)).seq;
  truncations.pop_back();
  record_plain_writes();
  Kind* found = catalog::find_kind(entity_table, catalog::Intent::write);
  if (found == nullptr || !found->records_direct_writes) return;
  catalog::with_kind(*found, [&](Kind& kind) {
    constexpr size_t batch = 256;
    const pg::Vector<Written> written = written_after(kind, seq);
    MemoryContext scratch = pg::make_context("journal truncation");
    for (size_t start = 0; start < written.size(); start += batch) {
      pg::in_context(scratch, [&] {
        record_lost_rows(kind, {written.data() + start, std::min(batch, written.size() - start)});
      });
      MemoryContextReset(scratch);
    }
    MemoryContextDelete(scratch);
  });
}

}  // namespace journal::write
