#include "store/table_writer.h"

#include "catalog/tables.h"
#include "pg/compat.h"
#include "pg/pruning.h"

extern "C" {
#include <executor/nodeModifyTable.h>
#include <rewrite/rewriteHandler.h>
}

namespace journal::store {
namespace {

// The guard has nothing to say to the journal's own writes.
void drop_guards(ResultRelInfo* target) {
  TriggerDesc* triggers = target->ri_TrigDesc;
  if (triggers == nullptr) return;
  Trigger* end = std::remove_if(triggers->triggers, triggers->triggers + triggers->numtriggers,
                                catalog::is_guard);
  triggers->numtriggers = static_cast<int>(end - triggers->triggers);
  if (triggers->numtriggers == 0) target->ri_TrigDesc = nullptr;
}

}  // namespace

TableWriter* TableWriter::prepare(const catalog::Table& table) {
  EState* state = CreateExecutorState();
  return pg::in_context(state->es_query_cxt, [&] {
    auto* writer = pg::make<TableWriter>();
    writer->role_ = GetUserId();
    writer->columns_ = table.columns;
    writer->state_ = state;
    writer->defaults_ = pg::make_array<std::optional<ExprState*>>(table.columns->natts);

    ResultRelInfo* target = writer->target_ = makeNode(ResultRelInfo);
    InitResultRelInfo(target, table.relation, 0, nullptr, 0);
    drop_guards(target);
    if (table.relation->rd_rel->relkind == RELKIND_RELATION) ExecOpenIndices(target, false);
    writer->indexes_ = pg::make_array<Oid>(target->ri_NumIndices);
    for (int i = 0; i < target->ri_NumIndices; ++i) {
      writer->indexes_[i] = RelationGetRelid(target->ri_IndexRelationDescs[i]);
      index_close(target->ri_IndexRelationDescs[i], NoLock);
    }
    return writer;
  });
}

TableWriter* TableWriter::take(Spares& spares, const catalog::Table& table) {
  for (TableWriter*& spare : spares.writers_) {
    if (spare == nullptr || spare->role_ != GetUserId()) continue;
    MemoryContextSetParent(spare->state_->es_query_cxt, CurrentMemoryContext);
    spare->target_->ri_RelationDesc = table.relation;
    return std::exchange(spare, nullptr);
  }
  return prepare(table);
}

void TableWriter::put_back(Spares& spares, MemoryContext home) {
  close_indexes();
  ResetPerTupleExprContext(state_);

  auto& writers = spares.writers_;
  auto* place = std::ranges::find(writers, nullptr);
  if (place == writers.end()) {
    FreeExecutorState(writers.front()->state_);
    place = std::shift_left(writers.begin(), writers.end(), 1);
  }
  *place = this;
  MemoryContextSetParent(state_->es_query_cxt, home);
}

void TableWriter::open_indexes() {
  if (indexes_open_) return;
  for (size_t i = 0; i < indexes_.size(); ++i) {
    target_->ri_IndexRelationDescs[i] = index_open(indexes_[i], RowExclusiveLock);
    // What an index method caches must not outlast the open index.
    target_->ri_IndexRelationInfo[i]->ii_Context = CurrentMemoryContext;
  }
  indexes_open_ = true;
}

void TableWriter::close_indexes() {
  if (!std::exchange(indexes_open_, false)) return;
  for (size_t i = 0; i < indexes_.size(); ++i) {
    IndexInfo* info = target_->ri_IndexRelationInfo[i];
    pg::finish_index_inserts(target_->ri_IndexRelationDescs[i], info);
    info->ii_AmCache = nullptr;
    index_close(target_->ri_IndexRelationDescs[i], NoLock);
  }
}

TupleTableSlot* TableWriter::make_slot() const {
  TupleTableSlot* slot =
      MakeSingleTupleTableSlot(columns_, table_slot_callbacks(target_->ri_RelationDesc));
  slot->tts_tableOid = RelationGetRelid(target_->ri_RelationDesc);
  return ExecStoreVirtualTuple(slot);
}

void TableWriter::complete_and_check(TupleTableSlot* slot) {
  ResetPerTupleExprContext(state_);
  if (columns_->constr == nullptr) return;
  // As for an insert, because that computes every generated column.
  if (columns_->constr->has_generated_stored) {
    ExecComputeStoredGenerated(target_, state_, slot, CMD_INSERT);
  }
  ExecConstraints(target_, slot, state_);
}

void TableWriter::insert(std::span<TupleTableSlot*> slots) {
  Relation table = target_->ri_RelationDesc;
  TransitionCaptureState* transition = nullptr;
  if (const TriggerDesc* triggers = target_->ri_TrigDesc) {
    // A function that was looked up in an earlier call went with that call's memory.
    std::fill_n(target_->ri_TrigFunctions, triggers->numtriggers, FmgrInfo{});
    ExecBSInsertTriggers(state_, target_);
    transition =
        MakeTransitionCaptureState(target_->ri_TrigDesc, RelationGetRelid(table), CMD_INSERT);
  }
  for (TupleTableSlot* slot : slots) complete_and_check(slot);
  const CommandId command = GetCurrentCommandId(true);
  if (slots.size() == 1) {
    table_tuple_insert(table, slots[0], command, 0, nullptr);
  } else {
    table_multi_insert(table, slots.data(), static_cast<int>(slots.size()), command, 0, nullptr);
  }
  open_indexes();
  for (TupleTableSlot* slot : slots) {
    ResetPerTupleExprContext(state_);
    List* recheck = pg::insert_index_entries(target_, slot, state_, false, pg::all_indexes);
    ExecARInsertTriggers(state_, target_, slot, recheck, transition);
  }
  ExecASInsertTriggers(state_, target_, transition);
}

// The executor's own slot for a trigger's OLD row would pin a descriptor past this transaction.
template <class Queue>
void TableWriter::with_old_slot(Queue&& queue) {
  if (target_->ri_TrigDesc == nullptr) return;
  target_->ri_TrigOldSlot =
      MakeSingleTupleTableSlot(columns_, table_slot_callbacks(target_->ri_RelationDesc));
  queue();
  ExecDropSingleTupleTableSlot(std::exchange(target_->ri_TrigOldSlot, nullptr));
}

bool TableWriter::update(ItemPointerData location, TupleTableSlot* slot) {
  Relation table = target_->ri_RelationDesc;
  CheckCmdReplicaIdentity(table, CMD_UPDATE);
  complete_and_check(slot);
  pg::prune_to_fit(table, location, slot);
  TM_FailureData failure;
  LockTupleMode lock{};
  pg::IndexWork work{};
  if (table_tuple_update(table, &location, slot, GetCurrentCommandId(true), GetActiveSnapshot(),
                         InvalidSnapshot, true, &failure, &lock, &work) != TM_Ok) {
    return false;
  }
  if (work != pg::IndexWork{}) open_indexes();
  List* recheck = pg::insert_index_entries(target_, slot, state_, true, work);
  with_old_slot([&] {
    ExecARUpdateTriggers(state_, target_, nullptr, nullptr, &location, nullptr, slot, recheck,
                         nullptr, false);
  });
  return true;
}

bool TableWriter::remove(ItemPointerData location) {
  Relation table = target_->ri_RelationDesc;
  CheckCmdReplicaIdentity(table, CMD_DELETE);
  TM_FailureData failure;
  if (table_tuple_delete(table, &location, GetCurrentCommandId(true), GetActiveSnapshot(),
                         InvalidSnapshot, true, &failure, false) != TM_Ok) {
    return false;
  }
  with_old_slot([&] { ExecARDeleteTriggers(state_, target_, &location, nullptr, nullptr, false); });
  return true;
}

NullableDatum TableWriter::default_of(int column) {
  std::optional<ExprState*>& expression = defaults_[column];
  if (!expression) {
    expression = pg::in_context(state_->es_query_cxt, [&] {
      Node* tree = build_column_default(target_->ri_RelationDesc, column + 1);
      return tree != nullptr ? ExecPrepareExpr(reinterpret_cast<Expr*>(tree), state_) : nullptr;
    });
  }
  NullableDatum result{0, true};
  if (*expression == nullptr) return result;
  result.value = ExecEvalExpr(*expression, GetPerTupleExprContext(state_), &result.isnull);
  // A constant lives in this writer's memory, which may go before the row is stored.
  const Form_pg_attribute attribute = TupleDescAttr(columns_, column);
  if (!result.isnull)
    result.value = datumCopy(result.value, attribute->attbyval, attribute->attlen);
  return result;
}

}  // namespace journal::store
