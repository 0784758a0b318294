// Writes a plain table through its access methods, with its constraints, generated columns,
// indexes, replica identity and AFTER row triggers.
//
// Preparing those costs more than the write, so the prepared state is kept between transactions,
// one per role. While it is in use it belongs to the caller's memory context: an error frees it,
// and a nested write prepares its own.
#pragma once

#include "catalog/kind.h"

namespace journal::store {

class TableWriter {
 public:
  class Spares {
    friend TableWriter;
    std::array<TableWriter*, 4> writers_{};
  };

  template <class Body>
  static void use(Spares& spares, const catalog::Kind& kind, const catalog::Table& table,
                  Body&& body) {
    TableWriter* writer = take(spares, table);
    body(*writer);
    writer->put_back(spares, kind.memory);
  }

  template <class Body>
  static void use_once(const catalog::Table& table, Body&& body) {
    TableWriter* writer = prepare(table);
    body(*writer);
    writer->close_indexes();
    FreeExecutorState(writer->state_);
  }

  // A slot in the current memory context, whose values and nulls the caller sets.
  TupleTableSlot* make_slot() const;

  // Afterwards a slot holds its row as stored.
  void insert(std::span<TupleTableSlot*> slots);
  // False if the row is no longer there as it was read.
  bool update(ItemPointerData location, TupleTableSlot* slot);
  bool remove(ItemPointerData location);

  // Evaluates the column's default, which is NULL if it has none.
  NullableDatum default_of(int column);

 private:
  static TableWriter* take(Spares& spares, const catalog::Table& table);
  static TableWriter* prepare(const catalog::Table& table);
  void put_back(Spares& spares, MemoryContext home);
  void open_indexes();
  void close_indexes();
  void complete_and_check(TupleTableSlot* slot);
  template <class Queue>
  void with_old_slot(Queue&& queue);

  Oid role_;
  TupleDesc columns_;
  EState* state_;
  ResultRelInfo* target_;
  std::span<Oid> indexes_;
  bool indexes_open_;
  std::span<std::optional<ExprState*>> defaults_;
};

}  // namespace journal::store
