#include "pg/row_security.h"

#include "pg/tree.h"

extern "C" {
#include <optimizer/optimizer.h>
#include <rewrite/rewriteHandler.h>
#include <rewrite/rewriteManip.h>
#include <rewrite/rowsecurity.h>
#include <utils/plancache.h>
}

namespace journal::pg {
namespace {

// A copy in which each reference to the policy's own table is replaced, in subqueries too.
template <class Replace>
Node* replace_columns(Node* condition, Replace replace) {
  bool has_subqueries = false;
  return replace_rte_variables(
      condition, 1, 0,
      [](Var* column, replace_rte_variables_context* context) -> Node* {
        return (*static_cast<Replace*>(context->callback_arg))(column);
      },
      &replace, &has_subqueries);
}

// What the rewriter would add to a statement on the table.
struct Policies {
  Query* statement;
  // On the rows that it finds.
  List* conditions = NIL;
  // WithCheckOptions, on the rows that it stores.
  List* checks = NIL;
};

// An UPDATE or a DELETE is taken to have a WHERE clause, which brings in the SELECT policies.
Policies active_policies(Relation table, CmdType command) {
  const RangeTable range =
      range_table_of(table, command == CMD_INSERT ? ACL_INSERT : ACL_SELECT, InvalidOid);
  Query* statement = makeNode(Query);
  statement->commandType = command;
  statement->resultRelation = command == CMD_SELECT ? 0 : 1;
  statement->rtable = range.entries;
#if PG_VERSION_NUM >= 160000
  statement->rteperminfos = range.permissions;
#endif
  Policies policies{statement};
  get_row_security_policies(statement, linitial_node(RangeTblEntry, range.entries), 1,
                            &policies.conditions, &policies.checks, &statement->hasRowSecurity,
                            &statement->hasSubLinks);
  return policies;
}

// The condition of a SELECT. The tables of its subqueries get locked.
Node* active_condition(Relation table) {
  const Policies policies = active_policies(table, CMD_SELECT);
  Query* select = policies.statement;
  select->jointree = makeFromExpr(NIL, as_node(make_ands_explicit(policies.conditions)));
  AcquireRewriteLocks(select, true, false);
  return select->jointree->quals;
}

Node* parameter(int number, Oid type, int32 typmod = -1, Oid collation = InvalidOid) {
  Param* made = makeNode(Param);
  made->paramkind = PARAM_EXTERN;
  made->paramid = number;
  made->paramtype = type;
  made->paramtypmod = typmod;
  made->paramcollid = collation;
  made->location = -1;
  return as_node(made);
}

// The same reference, into a row that is the statement's parameter.
Node* field_of_parameter(Relation table, const Var* column) {
  if (column->varattno == TableOidAttributeNumber) {
    return as_node(makeConst(OIDOID, -1, InvalidOid, sizeof(Oid),
                             ObjectIdGetDatum(RelationGetRelid(table)), false, true));
  }
  if (column->varattno < 0) return as_node(makeNullConst(column->vartype, -1, InvalidOid));
  Node* row = parameter(1, table->rd_rel->reltype);
  if (column->varattno == InvalidAttrNumber) return row;
  FieldSelect* field = makeNode(FieldSelect);
  field->arg = as_expr(row);
  field->fieldnum = column->varattno;
  field->resulttype = column->vartype;
  field->resulttypmod = column->vartypmod;
  field->resultcollid = column->varcollid;
  return as_node(field);
}

// The table joins the range table although nothing scans it. That is how the plan cache learns to
// parse the statement again when the table's policies change, or the role does.
//
// The rewriter gives the entry the SELECT policies of `role`, or of the current role if that is
// unset, and the executor checks that role's privileges.
void depend_on(ParseState* parser, Relation table, Oid role = InvalidOid) {
  ParseNamespaceItem* item =
      addRangeTableEntryForRelation(parser, table, AccessShareLock, nullptr, false, false);
#if PG_VERSION_NUM >= 160000
  item->p_perminfo->checkAsUser = role;
#else
  item->p_rte->checkAsUser = role;
#endif
}

Node* parse_condition(ParseState* parser, ParamRef*) {
  Relation table = table_open(*static_cast<Oid*>(parser->p_ref_hook_state), AccessShareLock);
  depend_on(parser, table);
  Node* condition = replace_columns(active_condition(table), [&](const Var* column) {
    return field_of_parameter(table, column);
  });
  parser->p_hasSubLinks = checkExprHasSubLink(condition);
  table_close(table, NoLock);
  return condition;
}

// The parser calls `Parse` for the statement's $1, and passes it `state` in p_ref_hook_state.
template <ParseParamRefHook Parse>
SPIPlanPtr prepare(const char* sql, void* state) {
  const auto set_up = [](ParseState* parser, void* argument) {
    parser->p_paramref_hook = Parse;
    parser->p_ref_hook_state = argument;
  };
  SPIPlanPtr plan = SPI_prepare_params(sql, set_up, state, CURSOR_OPT_GENERIC_PLAN);
  if (plan == nullptr || SPI_keepplan(plan) != 0) elog(ERROR, "could not prepare the policies");
  return plan;
}

void free_with_context(SPIPlanPtr* plan) {
  const auto free_plan = [](void* argument) {
    if (SPIPlanPtr prepared = *static_cast<SPIPlanPtr*>(argument)) SPI_freeplan(prepared);
  };
  MemoryContextRegisterResetCallback(
      CurrentMemoryContext, make<MemoryContextCallback>(+free_plan, static_cast<void*>(plan)));
}

// All conditions and checks as one expression, or null if they are not simple. Its parameters are
// the columns of the row that is found, and then those of the row that is stored.
Node* simple_condition(Relation table, CmdType command) {
  const Policies policies = active_policies(table, command);
  bool is_simple = !policies.statement->hasSubLinks;
  List* all = NIL;
  const auto add = [&](Node* condition, int offset) {
    is_simple = is_simple && !contain_volatile_functions(condition);
    if (!is_simple) return;
    all = list_append_unique(all, replace_columns(condition, [&](const Var* column) {
                               is_simple = is_simple && column->varattno > 0 &&
                                           get_attgenerated(table->rd_id, column->varattno) == '\0';
                               return parameter(offset + column->varattno, column->vartype,
                                                column->vartypmod, column->varcollid);
                             }));
  };
  for (Node* condition : items<Node>(policies.conditions)) add(condition, 0);
  for (const WithCheckOption* check : items<WithCheckOption>(policies.checks)) {
    add(check->qual, table->rd_att->natts);
  }
  // With none at all, the plan would stem from a moment when the role was exempt.
  return is_simple && all != NIL ? as_node(make_ands_explicit(all)) : nullptr;
}

ParamListInfo parameters_of(Oid table, RowValues before, RowValues after) {
  Relation relation = table_open(table, NoLock);
  TupleDesc columns = RelationGetDescr(relation);
  ParamListInfo parameters = makeParamList(2 * columns->natts);
  ParamExternData* next = parameters->params;
  for (const RowValues row : {before, after}) {
    for (int i = 0; i < columns->natts; ++i) {
      const bool is_null = row.values == nullptr || row.nulls[i];
      *next++ = {is_null ? 0 : row.values[i], is_null, 0, TupleDescAttr(columns, i)->atttypid};
    }
  }
  table_close(relation, NoLock);
  return parameters;
}

Bitmapset* columns_in(Oid oid, Node* condition) {
  Relation table = table_open(oid, NoLock);
  Bitmapset* columns = nullptr;
  replace_columns(condition, [&](Var* reference) {
    for (int i = 0; i < table->rd_att->natts; ++i) {
      const bool is_read = reference->varattno == i + 1 || reference->varattno == InvalidAttrNumber;
      if (is_read && !TupleDescAttr(table->rd_att, i)->attisdropped) {
        columns = bms_add_member(columns, i);
      }
    }
    return as_node(reference);
  });
  table_close(table, NoLock);
  return columns;
}

}  // namespace

RowSecurity* RowSecurity::make(Oid table) {
  auto* made = pg::make<RowSecurity>();
  made->table_ = table;
  free_with_context(&made->plan_);
  return made;
}

bool RowSecurity::shows(const Datum* values, const bool* nulls) {
  SPI_connect();
  if (plan_ == nullptr) plan_ = prepare<parse_condition>("SELECT WHERE $1", &table_);
  Relation table = table_open(table_, NoLock);
  HeapTuple row =
      heap_form_tuple(table->rd_att, const_cast<Datum*>(values), const_cast<bool*>(nulls));
  ParamListInfo parameters = makeParamList(1);
  parameters->params[0] = {heap_copy_tuple_as_datum(row, table->rd_att), false, 0,
                           table->rd_rel->reltype};
  SPI_execute_plan_with_paramlist(plan_, parameters, true, 1);
  const bool is_shown = SPI_processed > 0;
  table_close(table, NoLock);
  SPI_finish();
  return is_shown;
}

SimplePolicies* SimplePolicies::make(Oid table, CmdType command) {
  auto* made = pg::make<SimplePolicies>();
  made->table_ = table;
  made->command_ = command;
  free_with_context(&made->plan_);
  return made;
}

Node* SimplePolicies::parse(ParseState* parser, ParamRef* /*reference*/) {
  auto& self = *static_cast<SimplePolicies*>(parser->p_ref_hook_state);
  Relation table = table_open(self.table_, AccessShareLock);
  // Planning the SELECT policies can fail, say on a schema that one of their functions names, where
  // the role's INSERT would not. So the entry, which is never executed, is for a role that has no
  // policies. The plan still depends on the current role.
  depend_on(parser, table, BOOTSTRAP_SUPERUSERID);
  Node* condition = simple_condition(table, self.command_);
  table_close(table, NoLock);
  if (condition != nullptr) return condition;
  self.not_simple_for_ = GetUserId();
  return makeBoolConst(false, false);
}

// Only the plan is kept. The expression is initialized each time, as a statement's is, because that
// checks the privileges on its functions and reads its domains' constraints.
bool SimplePolicies::pass(RowValues before, RowValues after) {
  if (plan_ == nullptr) {
    SPI_connect();
    plan_ = prepare<parse>("SELECT $1", this);
    SPI_finish();
  }
  ExprContext* context = CreateStandaloneExprContext();
  // Otherwise the hash table of a long IN list would stay in the caller's memory.
  context->ecxt_per_query_memory = context->ecxt_per_tuple_memory;
  MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
  CachedPlan* plan = GetCachedPlan(items<CachedPlanSource>(SPI_plan_get_plan_sources(plan_))[0],
                                   nullptr, CurrentResourceOwner, nullptr);
  const Plan* result = linitial_node(PlannedStmt, plan->stmt_list)->planTree;
  Expr* condition = linitial_node(TargetEntry, result->targetlist)->expr;
  context->ecxt_param_list_info = parameters_of(table_, before, after);
  const bool passes = ExecQual(ExecInitQual(make_ands_implicit(condition), nullptr), context);
  MemoryContextSwitchTo(caller);
  FreeExprContext(context, true);
  ReleaseCachedPlan(plan, CurrentResourceOwner);
  return passes;
}

Node* active_policy_condition(Oid table) {
  Relation relation = table_open(table, NoLock);
  Node* condition = active_condition(relation);
  table_close(relation, NoLock);
  return condition;
}

Node* all_policy_conditions(Oid table) {
  Relation relation = table_open(table, NoLock);
  List* conditions = NIL;
  const List* policies = relation->rd_rsdesc != nullptr ? relation->rd_rsdesc->policies : NIL;
  for (const RowSecurityPolicy* policy : items<RowSecurityPolicy>(policies)) {
    if (policy->polcmd != '*' && policy->polcmd != ACL_SELECT_CHR) continue;
    conditions = lappend(conditions, copyObjectImpl(policy->qual));
  }
  table_close(relation, NoLock);
  return as_node(conditions);
}

Bitmapset* columns_in_active_policies(Oid table) {
  return columns_in(table, active_policy_condition(table));
}

Bitmapset* columns_in_any_policy(Oid table) {
  return columns_in(table, all_policy_conditions(table));
}

}  // namespace journal::pg
