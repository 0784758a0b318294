#include "pg/table_writer.h"

#include "pg/compat.h"

extern "C" {
#include <access/sysattr.h>
#include <executor/nodeModifyTable.h>
#include <optimizer/optimizer.h>
#include <rewrite/rewriteHandler.h>
}

namespace journal::pg {
namespace {

void drop_triggers(ResultRelInfo* table, bool (*skips)(const Trigger&)) {
  TriggerDesc* triggers = table->ri_TrigDesc;
  if (triggers == nullptr || skips == nullptr) return;
  Trigger* end =
      std::remove_if(triggers->triggers, triggers->triggers + triggers->numtriggers, skips);
  triggers->numtriggers = static_cast<int>(end - triggers->triggers);
  if (triggers->numtriggers == 0) table->ri_TrigDesc = nullptr;
}

int column_bit(int column) { return column + 1 - FirstLowInvalidHeapAttributeNumber; }

}  // namespace

TableWriter* TableWriter::prepare(const Target& target) {
  EState* state = CreateExecutorState();
  return in_context(state->es_query_cxt, [&] {
    auto* writer = make<TableWriter>();
    writer->role_ = GetUserId();
    writer->columns_ = target.columns != nullptr
                           ? target.columns
                           : CreateTupleDescCopyConstr(RelationGetDescr(target.relation));
    writer->fires_triggers_at_once_ = target.fires_triggers_at_once;
    writer->state_ = state;
    writer->defaults_ = make_array<std::optional<ExprState*>>(writer->columns_->natts);

    const RangeTable range = range_table_of(target.relation, ACL_NO_RIGHTS, InvalidOid);
    init_range_table(state, range);
    writer->updated_columns_ = range.updated_columns;
    ResultRelInfo* table = writer->table_ = makeNode(ResultRelInfo);
    InitResultRelInfo(table, target.relation, 1, nullptr, 0);
    drop_triggers(table, target.skips);
    // The executor works out once which generated columns an update changes. That must be none,
    // because each update here sets other columns: see updated_columns.
    if (table->ri_TrigDesc != nullptr) settle_generated_columns(table, state);

    if (target.relation->rd_rel->relkind == RELKIND_RELATION) ExecOpenIndices(table, false);
    writer->indexes_ = make_array<Oid>(table->ri_NumIndices);
    for (int i = 0; i < table->ri_NumIndices; ++i) {
      writer->indexes_[i] = RelationGetRelid(table->ri_IndexRelationDescs[i]);
      index_close(table->ri_IndexRelationDescs[i], NoLock);
    }
    return writer;
  });
}

TableWriter* TableWriter::open(const Target& target, Cache* cache) {
  if (cache == nullptr) return prepare(target);
  for (TableWriter*& idle : cache->idle_) {
    if (idle == nullptr || idle->role_ != GetUserId()) continue;
    MemoryContextSetParent(idle->state_->es_query_cxt, CurrentMemoryContext);
    idle->table_->ri_RelationDesc = target.relation;
    return std::exchange(idle, nullptr);
  }
  return prepare(target);
}

void TableWriter::close(Cache* cache) {
  close_indexes();
  if (cache == nullptr) return FreeExecutorState(state_);
  ResetPerTupleExprContext(state_);
  auto& idle = cache->idle_;
  auto* free = std::ranges::find(idle, nullptr);
  if (free == idle.end()) {
    FreeExecutorState(idle.front()->state_);
    free = std::shift_left(idle.begin(), idle.end(), 1);
  }
  *free = this;
  MemoryContextSetParent(state_->es_query_cxt, cache->memory_);
}

void TableWriter::open_indexes() {
  if (indexes_open_) return;
  for (size_t i = 0; i < indexes_.size(); ++i) {
    table_->ri_IndexRelationDescs[i] = index_open(indexes_[i], RowExclusiveLock);
    // What an index method caches must not outlast the open index.
    table_->ri_IndexRelationInfo[i]->ii_Context = GetMemoryChunkContext(this)->parent;
  }
  indexes_open_ = true;
}

void TableWriter::close_indexes() {
  if (!std::exchange(indexes_open_, false)) return;
  for (size_t i = 0; i < indexes_.size(); ++i) {
    IndexInfo* info = table_->ri_IndexRelationInfo[i];
    finish_index_inserts(table_->ri_IndexRelationDescs[i], info);
    info->ii_AmCache = nullptr;
    index_close(table_->ri_IndexRelationDescs[i], NoLock);
  }
}

TupleTableSlot* TableWriter::make_slot() const {
  TupleTableSlot* slot = MakeSingleTupleTableSlot(columns_, table_slot_callbacks(relation()));
  slot->tts_tableOid = RelationGetRelid(relation());
  return ExecStoreVirtualTuple(slot);
}

void TableWriter::compute_generated(TupleTableSlot* slot) {
  ResetPerTupleExprContext(state_);
  // As for an insert, because that computes every generated column.
  if (columns_->constr != nullptr && columns_->constr->has_generated_stored) {
    ExecComputeStoredGenerated(table_, state_, slot, CMD_INSERT);
  }
}

// No column counts as updated here. A failure would show such columns to a role without SELECT,
// on the assumption that it has supplied their values itself.
void TableWriter::complete_and_check(TupleTableSlot* slot) {
  compute_generated(slot);
  if (columns_->constr != nullptr) ExecConstraints(table_, slot, state_);
}

bool TableWriter::passes_checks(TupleTableSlot* slot) {
  compute_generated(slot);
  if (!checks_) {
    checks_ = in_context(state_->es_query_cxt, [&] {
      List* checks = NIL;
      for (int i = 0; columns_->constr != nullptr && i < columns_->constr->num_check; ++i) {
        checks = lappend(checks, stringToNode(columns_->constr->check[i].ccbin));
      }
      return ExecPrepareCheck(checks, state_);
    });
  }
  ExprContext* context = GetPerTupleExprContext(state_);
  context->ecxt_scantuple = slot;
  return ExecCheck(*checks_, context);
}

template <class Queue>
void TableWriter::queue_triggers(Queue&& queue) {
  if (table_->ri_TrigDesc == nullptr) return;
  if (fires_triggers_at_once_) AfterTriggerBeginQuery();
  // The executor's own slot for a trigger's OLD row would pin a descriptor past this transaction.
  table_->ri_TrigOldSlot = MakeSingleTupleTableSlot(columns_, table_slot_callbacks(relation()));
  queue();
  ExecDropSingleTupleTableSlot(std::exchange(table_->ri_TrigOldSlot, nullptr));
  if (fires_triggers_at_once_) AfterTriggerEndQuery(nullptr);
}

void TableWriter::insert(std::span<TupleTableSlot*> slots, int options, CommandId command) {
  if (const TriggerDesc* triggers = table_->ri_TrigDesc) {
    // A function that was looked up in an earlier call went with that call's memory.
    std::fill_n(table_->ri_TrigFunctions, triggers->numtriggers, FmgrInfo{});
    queue_triggers([&] { ExecBSInsertTriggers(state_, table_); });
  }
  for (TupleTableSlot* slot : slots) complete_and_check(slot);
  if (slots.size() == 1) {
    table_tuple_insert(relation(), slots[0], command, options, nullptr);
  } else {
    table_multi_insert(relation(), slots.data(), static_cast<int>(slots.size()), command, options,
                       nullptr);
  }

  open_indexes();
  const auto rechecks = make_array<List*>(slots.size());
  for (size_t i = 0; i < slots.size(); ++i) {
    ResetPerTupleExprContext(state_);
    rechecks[i] = insert_index_entries(table_, slots[i], state_, expects_dead_rows_, all_indexes);
  }
  queue_triggers([&] {
    TransitionCaptureState* transition =
        MakeTransitionCaptureState(table_->ri_TrigDesc, RelationGetRelid(relation()), CMD_INSERT);
    for (size_t i = 0; i < slots.size(); ++i) {
      ExecARInsertTriggers(state_, table_, slots[i], rechecks[i], transition);
    }
    ExecASInsertTriggers(state_, table_, transition);
  });
  pfree(rechecks.data());
}

// The assigned columns, and the generated ones that read them.
Bitmapset* TableWriter::updated_columns(const bool* assigned) const {
  Bitmapset* updated = nullptr;
  for (int i = 0; i < columns_->natts; ++i) {
    if (assigned == nullptr || assigned[i]) updated = bms_add_member(updated, column_bit(i));
  }
  for (int i = 0; i < columns_->natts; ++i) {
    if (TupleDescAttr(columns_, i)->attgenerated == '\0') continue;
    Bitmapset* read = nullptr;
    pull_varattnos(build_column_default(relation(), i + 1), 1, &read);
    if (bms_overlap(read, updated)) updated = bms_add_member(updated, column_bit(i));
  }
  return updated;
}

TM_Result TableWriter::update(ItemPointerData location, TupleTableSlot* slot, const bool* assigned,
                              CommandId command) {
  CheckCmdReplicaIdentity(relation(), CMD_UPDATE);
  complete_and_check(slot);
  TM_FailureData failure;
  LockTupleMode lock{};
  IndexWork work{};
  const TM_Result result = table_tuple_update(relation(), &location, slot, command, SnapshotAny,
                                              InvalidSnapshot, true, &failure, &lock, &work);
  if (result != TM_Ok) return result;

  if (work != IndexWork{}) open_indexes();
  // As after an UPDATE that sets every column, a B-tree is then not told that its key is unchanged.
  // It would search each full page for dead versions, which is a quarter of the cost of a job.
  const bool may_keep_keys = assigned != nullptr;
  List* recheck = insert_index_entries(table_, slot, state_, may_keep_keys, work);
  queue_triggers([&] {
    *updated_columns_ = updated_columns(assigned);
    ExecARUpdateTriggers(state_, table_, nullptr, nullptr, &location, nullptr, slot, recheck,
                         nullptr, false);
    *updated_columns_ = nullptr;
  });
  return result;
}

TM_Result TableWriter::remove(ItemPointerData location, LockWaitPolicy wait, CommandId command) {
  CheckCmdReplicaIdentity(relation(), CMD_DELETE);
  TM_FailureData failure;
  const TM_Result result =
      table_tuple_delete(relation(), &location, command, SnapshotAny, InvalidSnapshot,
                         wait == LockWaitBlock, &failure, false);
  if (result != TM_Ok) return result;
  queue_triggers([&] { ExecARDeleteTriggers(state_, table_, &location, nullptr, nullptr, false); });
  return result;
}

NullableDatum TableWriter::default_of(int column) {
  std::optional<ExprState*>& expression = defaults_[column];
  if (!expression) {
    expression = in_context(state_->es_query_cxt, [&] {
      Node* tree = build_column_default(relation(), column + 1);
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

}  // namespace journal::pg
