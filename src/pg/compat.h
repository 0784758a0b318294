// One spelling for what PostgreSQL 15 to 18 spell differently.
#pragma once

#include "pg/postgres.h"

extern "C" {
#include <access/sysattr.h>
#include <catalog/pg_namespace.h>
#include <executor/nodeModifyTable.h>
#include <parser/parse_relation.h>
#include <parser/parse_type.h>
}

namespace journal::pg {

inline AclResult function_privilege(Oid function, Oid role) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE);
#else
  return pg_proc_aclcheck(function, role, ACL_EXECUTE);
#endif
}

inline TypeName* type_name_from_string(const char* text) {
#if PG_VERSION_NUM >= 160000
  return typeStringToTypeName(text, nullptr);
#else
  return typeStringToTypeName(text);
#endif
}

inline bool may_create_in(Oid schema) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(NamespaceRelationId, schema, GetUserId(), ACL_CREATE) == ACLCHECK_OK;
#else
  return pg_namespace_aclcheck(schema, GetUserId(), ACL_CREATE) == ACLCHECK_OK;
#endif
}

inline IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int keys) {
#if PG_VERSION_NUM >= 180000
  return index_beginscan(table, index, snapshot, nullptr, keys, 0);
#else
  return index_beginscan(table, index, snapshot, keys, 0);
#endif
}

// Which indexes an update needs new entries in.
#if PG_VERSION_NUM >= 160000
using IndexWork = TU_UpdateIndexes;
constexpr IndexWork all_indexes = TU_All;
#else
using IndexWork = bool;
constexpr IndexWork all_indexes = true;
#endif

// Returns the deferred unique indexes that must be checked again.
inline List* insert_index_entries(ResultRelInfo* table, TupleTableSlot* slot, EState* state,
                                  bool is_update, IndexWork work) {
  if (work == IndexWork{}) return NIL;
#if PG_VERSION_NUM >= 160000
  return ExecInsertIndexTuples(table, slot, state, is_update, false, nullptr, NIL,
                               work == TU_Summarizing);
#else
  return ExecInsertIndexTuples(table, slot, state, is_update, false, nullptr, NIL);
#endif
}

inline void finish_index_inserts([[maybe_unused]] Relation index,
                                 [[maybe_unused]] IndexInfo* info) {
#if PG_VERSION_NUM >= 170000
  index_insert_cleanup(index, info);
#endif
}

// The range table of a statement on one locked table, which reads or sets all of its columns.
struct RangeTable {
  List* entries;
  List* permissions;
  // Empty at first, if no privilege is needed.
  Bitmapset** updated_columns;
};

inline RangeTable range_table_of(Relation table, AclMode privilege, Oid role) {
  RangeTblEntry* entry = makeNode(RangeTblEntry);
  entry->rtekind = RTE_RELATION;
  entry->relid = RelationGetRelid(table);
  entry->relkind = table->rd_rel->relkind;
  entry->rellockmode = privilege == ACL_SELECT ? AccessShareLock : RowExclusiveLock;
  List* permissions = NIL;
#if PG_VERSION_NUM >= 160000
  RTEPermissionInfo* needs = addRTEPermissionInfo(&permissions, entry);
#else
  RangeTblEntry* needs = entry;
#endif
  needs->requiredPerms = privilege;
  needs->checkAsUser = role;
  Bitmapset*& columns = privilege == ACL_INSERT   ? needs->insertedCols
                        : privilege == ACL_UPDATE ? needs->updatedCols
                                                  : needs->selectedCols;
  for (int i = 0; privilege != ACL_NO_RIGHTS && i < table->rd_att->natts; ++i) {
    if (TupleDescAttr(table->rd_att, i)->attisdropped) continue;
    columns = bms_add_member(columns, i + 1 - FirstLowInvalidHeapAttributeNumber);
  }
  return {lappend(NIL, entry), permissions, &needs->updatedCols};
}

inline void init_range_table(EState* state, const RangeTable& range) {
#if PG_VERSION_NUM >= 180000
  ExecInitRangeTable(state, range.entries, range.permissions, bms_make_singleton(1));
#elif PG_VERSION_NUM >= 160000
  ExecInitRangeTable(state, range.entries, range.permissions);
#else
  ExecInitRangeTable(state, range.entries);
#endif
}

inline void set_range_table(PlannedStmt* plan, const RangeTable& range) {
  plan->rtable = range.entries;
#if PG_VERSION_NUM >= 160000
  plan->permInfos = range.permissions;
#endif
}

inline void run_executor(QueryDesc* query) {
#if PG_VERSION_NUM >= 180000
  ExecutorRun(query, ForwardScanDirection, 0);
#else
  ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
}

// Has the executor prepare all generated columns, and note that an update changes none of them.
inline void settle_generated_columns(ResultRelInfo* table, EState* state) {
#if PG_VERSION_NUM >= 160000
  ExecGetExtraUpdatedCols(table, state);
#else
  ExecInitStoredGenerated(table, state, CMD_INSERT);
#endif
}

// From 18 on, a NOT NULL constraint can be NOT VALID, and the column then still holds NULLs.
inline bool has_no_nulls(Relation table, int column) {
#if PG_VERSION_NUM >= 180000
  return TupleDescCompactAttr(table->rd_att, column)->attnullability == ATTNULLABLE_VALID;
#else
  return TupleDescAttr(table->rd_att, column)->attnotnull;
#endif
}

inline bool has_returning(const UpdateStmt* update) {
#if PG_VERSION_NUM >= 180000
  return update->returningClause != nullptr;
#else
  return update->returningList != NIL;
#endif
}

// The result type of JSON_VALUE and its relatives, which convert without a function node.
inline std::optional<Oid> sql_json_result([[maybe_unused]] Node* node) {
#if PG_VERSION_NUM >= 170000
  if (IsA(node, JsonExpr)) return exprType(node);
#endif
#if PG_VERSION_NUM >= 160000
  if (IsA(node, JsonConstructorExpr)) return exprType(node);
#endif
  return std::nullopt;
}

// The caller must free it, after an error too.
inline WaitEventSet* make_wait_set(int capacity) {
#if PG_VERSION_NUM >= 170000
  return CreateWaitEventSet(nullptr, capacity);
#else
  return CreateWaitEventSet(CurrentMemoryContext, capacity);
#endif
}

// Whether this transaction holds `weakest`, or a stronger mode, on a relation of this database. The
// server's own CheckRelationOidLockedByMe is missing before 15.8 and 16.4.
inline bool holds_lock(Oid relation, LOCKMODE weakest) {
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, relation);
#if PG_VERSION_NUM >= 170000
  return LockHeldByMe(&tag, weakest, true);
#else
  for (LOCKMODE mode = weakest; mode <= AccessExclusiveLock; ++mode) {
    if (LockHeldByMe(&tag, mode)) return true;
  }
  return false;
#endif
}

// Names the sequence's file in an xl_seq_rec.
void set_relation_file(auto& record, Relation sequence) {
#if PG_VERSION_NUM >= 160000
  record.locator = sequence->rd_locator;
#else
  record.node = sequence->rd_node;
#endif
}

// Tree walkers take `bool (*)(Node*, void*)` from 16 on, and an unprototyped function before.
using Walker = bool (*)(Node*, void*);
using Mutator = Node* (*)(Node*, void*);
#if PG_VERSION_NUM >= 160000
inline Walker tree_callback(Walker walker) { return walker; }
inline Mutator tree_callback(Mutator mutator) { return mutator; }
#else
template <class Result>
auto tree_callback(Result (*callback)(Node*, void*)) {
  return reinterpret_cast<Result (*)()>(reinterpret_cast<void (*)()>(callback));
}
#endif

// ALTER COLUMN ... SET EXPRESSION, which computes a generated column anew.
inline bool sets_expression([[maybe_unused]] const AlterTableCmd& command) {
#if PG_VERSION_NUM >= 170000
  return command.subtype == AT_SetExpression;
#else
  return false;
#endif
}

}  // namespace journal::pg
