#include "fold/expression.h"

#include "catalog/cache.h"
#include "fold/purity.h"
#include "fold/rewrite.h"
#include "pg/error.h"
#include "pg/transaction.h"
#include "pg/tree.h"

extern "C" {
#include <optimizer/optimizer.h>
#include <utils/typcache.h>
}

namespace journal::fold {
namespace {

// A slot that reads whatever arrays it is pointed at. It gets its columns only once it is made, so
// that it allocates no arrays of its own: a wide SET list has a slot for every column.
TupleTableSlot* make_window(TupleDesc columns) {
  if (columns == nullptr) return nullptr;
  TupleTableSlot* window = MakeSingleTupleTableSlot(nullptr, &TTSOpsVirtual);
  window->tts_tupleDescriptor = columns;
  return ExecStoreVirtualTuple(window);
}

void point(TupleTableSlot* window, const Datum* values, const bool* nulls) {
  window->tts_values = const_cast<Datum*>(values);
  window->tts_isnull = const_cast<bool*>(nulls);
}

TupleDesc one_column(Oid type) {
  if (!OidIsValid(type)) return nullptr;
  TupleDesc columns = CreateTemplateTupleDesc(1);
  TupleDescInitEntry(columns, 1, "given", type, -1, 0);
  return columns;
}

}  // namespace

struct Expression::Runtime {
  ExprState* state;
  ExprContext* context;
};

const char* Expression::qualify(const catalog::Kind* kind, Purpose purpose, const char* source,
                                const char* what) {
  if (source == nullptr) return nullptr;
  const char* search_path = pg::current_search_path();
  const char* text = nullptr;
  as_owner(kind != nullptr ? kind->owner : GetUserId(), [&](Owner& owner) {
    pg::rewording(
        [&] {
          Parser parser = Parser::of_source(owner, kind, purpose.reads, source, search_path);
          text = parser.qualified(parser.expression());
        },
        [&](const ErrorData& error) { refuse_definition(kind, what, error); });
    compile(owner, kind, purpose, text, search_path, what);
  });
  return text;
}

Expression* Expression::compile(Owner& owner, const catalog::Kind* kind, Purpose purpose,
                                const char* text, const char* search_path, const char* what) {
  if (text == nullptr) return nullptr;
  Expression* expression = nullptr;
  pg::rewording(
      [&] {
        Parser parser(owner, kind, purpose.reads, text);
        expression = pg::make<Expression>(kind, parser.coerce(parser.expression(), purpose.result),
                                          purpose.pure, search_path);
      },
      [&](const ErrorData& error) { refuse_definition(kind, what, error); });
  if (expression->relations_ != NIL)
    expression->origin_ = {kind, purpose, pstrdup(text), pstrdup(what), catalog::generation()};
  return expression;
}

Expression::Expression(const catalog::Kind* kind, Node* analysed, bool pure,
                       const char* search_path, Oid given)
    : search_path_(pstrdup(search_path)),
      row_columns_(kind != nullptr ? kind->table.columns : nullptr),
      given_(given),
      memory_(CurrentMemoryContext) {
  analysed = expand_arguments(expand_generated(kind, analysed));
  const Purity purity = judge(analysed);
  if (pure && purity.fault != nullptr) {
    ereport(ERROR,
            (errcode(ERRCODE_INVALID_OBJECT_DEFINITION), errmsg_internal("it %s", purity.fault),
             errhint("It must give the same answer at every replay. Put the value in the "
                     "event, or use event.recorded_at.")));
  }
  needs_ = purity.needs;
  reads_tables_ = purity.may_read_tables;
  relations_ = purity.relations;
  pg::each_input_column(analysed, [&](const Var* column) {
    if (column->varno == row_source) {
      columns_read_ = bms_add_member(columns_read_, column->varattno - 1);
    } else if (column->varno == event_source) {
      fields_read_ |= column->varattno == 0 ? all_fields : Fields{1} << (column->varattno - 1);
    }
  });
  // Planning calls immutable functions on constants, and inlines SQL functions.
  pg::with_local_settings([&] {
    if (needs_.user_code) pg::set_search_path(search_path_);
    tree_ = expression_planner(
        pg::as_expr(Subquery::extract(make_runnable(analysed, pure), pure, subqueries_)));
  });
}

void Expression::start() {
  if (runtime_ != nullptr) {
    MemoryContext spent = GetMemoryChunkContext(std::exchange(runtime_, nullptr));
    // Once its subtransaction is over, no caller up the stack is still running it.
    SubTransactionIsActive(running_in_) ? pg::retire(spent) : MemoryContextDelete(spent);
  }
  runtime_ = pg::build_under(memory_, "journal expression", [&] {
    ExprContext* context = CreateStandaloneExprContext();
    context->ecxt_innertuple = make_window(lookup_rowtype_tupdesc_copy(catalog::event_type(), -1));
    context->ecxt_scantuple = make_window(row_columns_);
    context->ecxt_outertuple = make_window(one_column(given_));
    Subquery::attach(subqueries_, context);
    return pg::make<Runtime>(ExecInitExpr(tree_, nullptr), context);
  });
}

// A write checks that its definitions are current when it locks its own tables. A migration of a
// table that a rule reads can commit later than that, and the rule's tree may then name columns of
// another type. So the rule locks those tables, which brings the news, and only then looks whether
// it has to be compiled again.
Expression* Expression::up_to_date() {
  Expression* current = successor_ != nullptr ? successor_ : this;
  if (relations_ == NIL) return current;
  for (int i = 0; i < list_length(current->relations_); ++i)
    LockRelationOid(list_nth_oid(current->relations_, i), AccessShareLock);
  if (current->origin_.generation == catalog::generation()) return current;
  as_owner(GetUserId(), [&](Owner& owner) {
    current = pg::build_under(memory_, "journal expression", [&] {
      return compile(owner, origin_.kind, origin_.purpose, origin_.text, search_path_,
                     origin_.what);
    });
  });
  if (successor_ != nullptr) pg::retire(successor_->memory_);
  return successor_ = current;
}

NullableDatum Expression::evaluate_in_session(const Inputs& inputs) {
  if (subqueries_.empty()) return run(inputs);
  Expression& current = *up_to_date();
  if (!current.reads_tables_ && ActiveSnapshotSet()) return current.run(inputs);
  // One snapshot serves all of the subqueries. It is taken once their tables are locked, because a
  // table that was rewritten during the wait would look empty to an earlier one.
  for (Subquery* subquery : current.subqueries_) subquery->lock_tables();
  NullableDatum result{};
  pg::as_new_statement([&] { result = current.run(inputs); });
  return result;
}

NullableDatum Expression::run(const Inputs& inputs) {
  // A user's function that failed or has called back in leaves state that cannot be run again.
  if (runtime_ == nullptr || running_in_ != InvalidSubTransactionId) start();
  const Runtime runtime = *runtime_;
  point(runtime.context->ecxt_innertuple, inputs.event.values.data(), inputs.event.nulls.data());
  if (inputs.row != nullptr)
    point(runtime.context->ecxt_scantuple, inputs.row->values, inputs.row->nulls);
  if (OidIsValid(given_))
    point(runtime.context->ecxt_outertuple, &inputs.given.value, &inputs.given.isnull);
  runtime.context->caseValue_datum = inputs.so_far.value;
  runtime.context->caseValue_isNull = inputs.so_far.isnull;

  bool is_null = false;
  if (needs_.user_code) running_in_ = GetCurrentSubTransactionId();
  const Datum value = ExecEvalExpr(runtime.state, runtime.context, &is_null);
  if (runtime_ != nullptr && runtime_->state == runtime.state)
    running_in_ = InvalidSubTransactionId;
  return {value, is_null};
}

void Expression::mark_columns_read(std::span<bool> columns) const {
  for (int i = -1; (i = bms_next_member(columns_read_, i)) >= 0;) columns[i] = true;
}

bool Expression::is_constant_true() const {
  if (!IsA(tree_, Const)) return false;
  const auto* constant = reinterpret_cast<const Const*>(tree_);
  return !constant->constisnull && DatumGetBool(constant->constvalue);
}

}  // namespace journal::fold
