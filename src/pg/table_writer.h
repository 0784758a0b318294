// Writes tuples as the executor's ExecInsert, ExecUpdate and ExecDelete do: with constraints,
// generated columns, indexes, the replica identity and AFTER triggers. It knows nothing of
// privileges, policies, rules, BEFORE row triggers or partition routing.
//
// Preparing a table for writing costs more than one write, so a prepared writer is kept between
// transactions, one for each role. While it is open it belongs to the caller's memory context: an
// error frees it, and a nested write prepares its own.
#pragma once

#include "pg/memory.h"

namespace journal::pg {

class TableWriter {
 public:
  struct Target {
    // Open, and locked for writing.
    Relation relation;
    // A copy of its descriptor that lasts as long as the cache does, if there is one at hand.
    TupleDesc columns = nullptr;
    // Says which triggers are left out.
    bool (*skips)(const Trigger&) = nullptr;
    // Otherwise AFTER triggers are queued for the caller's AfterTriggerEndQuery.
    bool fires_triggers_at_once = false;
  };

  // It lives in the memory context that is current when it is made. Drop it when the table changes.
  class Cache {
    friend TableWriter;
    MemoryContext memory_ = CurrentMemoryContext;
    std::array<TableWriter*, 4> idle_{};
  };

  // Without a cache, the writer serves this once.
  static TableWriter* open(const Target& target, Cache* cache);
  void close(Cache* cache);

  template <class Body>
  static void use(const Target& target, Cache* cache, Body&& body) {
    TableWriter* writer = open(target, cache);
    body(*writer);
    writer->close(cache);
  }

  // A slot in the current memory context, whose values and nulls the caller sets.
  TupleTableSlot* make_slot() const;

  // For a table whose rows die young. An insert then looks for dead rows before it splits an index
  // page, as PostgreSQL does for an update that leaves the key alone ("bottom-up deletion").
  void expect_dead_rows() { expects_dead_rows_ = true; }

  // Afterwards a slot holds its row as stored. `options` are those of table_tuple_insert.
  void insert(std::span<TupleTableSlot*> slots, int options = 0,
              CommandId command = GetCurrentCommandId(true));
  // `assigned` marks the columns that the SET list of an UPDATE would name, for triggers that ask.
  TM_Result update(ItemPointerData location, TupleTableSlot* slot, const bool* assigned = nullptr,
                   CommandId command = GetCurrentCommandId(true));
  TM_Result remove(ItemPointerData location, LockWaitPolicy wait = LockWaitBlock,
                   CommandId command = GetCurrentCommandId(true));

  // Whether the row passes the table's CHECK constraints. It computes the generated columns.
  bool passes_checks(TupleTableSlot* slot);
  // Evaluates the column's default, which is NULL if it has none.
  NullableDatum default_of(int column);

 private:
  static TableWriter* prepare(const Target& target);
  Relation relation() const { return table_->ri_RelationDesc; }
  void open_indexes();
  void close_indexes();
  void compute_generated(TupleTableSlot* slot);
  void complete_and_check(TupleTableSlot* slot);
  Bitmapset* updated_columns(const bool* assigned) const;
  template <class Queue>
  void queue_triggers(Queue&& queue);

  Oid role_;
  TupleDesc columns_;
  bool fires_triggers_at_once_;
  bool expects_dead_rows_;
  EState* state_;
  ResultRelInfo* table_;
  // Where the executor looks for the columns that a statement sets.
  Bitmapset** updated_columns_;
  std::span<Oid> indexes_;
  bool indexes_open_;
  std::optional<ExprState*> checks_;
  std::span<std::optional<ExprState*>> defaults_;
};

}  // namespace journal::pg
