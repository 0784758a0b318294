#include "fold/parser.h"

#include "catalog/cache.h"
#include "common/error.h"
#include "common/limits.h"
#include "fold/purity.h"
#include "pg/formats.h"
#include "pg/text.h"
#include "pg/tree.h"

extern "C" {
#include <parser/parse_coerce.h>
#include <parser/parse_collate.h>
#include <parser/parse_expr.h>
#include <parser/parse_relation.h>
#include <parser/parse_target.h>
#include <parser/parser.h>
#include <rewrite/rewriteHandler.h>
#include <utils/ruleutils.h>
}

namespace journal::fold {
namespace {

[[noreturn]] void fail(const char* message, const char* hint = nullptr) {
  ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR), errmsg_internal("%s", message),
                  hint != nullptr ? errhint("%s", hint) : 0));
  pg_unreachable();
}

ParseNamespaceItem* add_source(ParseState* state, Oid oid, const char* name, bool bare_columns) {
  Relation relation = relation_open(oid, AccessShareLock);
  ParseNamespaceItem* item = addRangeTableEntryForRelation(state, relation, AccessShareLock,
                                                           makeAlias(name, NIL), false, false);
  addNSItemToQuery(state, item, false, true, bare_columns);
  relation_close(relation, NoLock);
  return item;
}

// In `(a, b) = (1, 2)` each target holds the whole right side.
Node* own_value(Node* value) {
  if (!IsA(value, MultiAssignRef)) return value;
  const auto* part = castNode(MultiAssignRef, value);
  if (!IsA(part->source, RowExpr) ||
      list_length(castNode(RowExpr, part->source)->args) != part->ncolumns) {
    fail("a list of columns needs a list of as many values");
  }
  return static_cast<Node*>(list_nth(castNode(RowExpr, part->source)->args, part->colno - 1));
}

}  // namespace

Parser::Parser(Owner& owner, const catalog::Kind* kind, Reads reads, const char* text,
               const char* search_path, const char* row_name)
    : kind_(kind), text_(text), state_(make_parsestate(nullptr)) {
  owner.meet({.formats = true, .locale = true, .user_code = true}, search_path);
  if (!standard_conforming_strings) pg::set_local("standard_conforming_strings", "on");
  if (Transform_null_equals) pg::set_local("transform_null_equals", "off");

  if (reads == Reads::nothing) return;
  add_source(state_, get_typ_typrelid(catalog::event_type()), "event", false);
  if (reads == Reads::event_and_row && kind != nullptr && kind->has_table()) {
    state_->p_target_nsitem = add_source(state_, kind->table.oid, row_name, true);
  }
}

Parser Parser::of_source(Owner& owner, const catalog::Kind* kind, Reads reads, const char* text,
                         const char* search_path) {
  if (strlen(text) > limits::expression_bytes) {
    Error(Code::limit_exceeded, "an expression is longer than %zu bytes", limits::expression_bytes)
        .with("limit", int64{limits::expression_bytes})
        .hint("Move its logic into an IMMUTABLE function.")
        .raise();
  }
  const char* table =
      kind != nullptr && kind->has_table() ? get_rel_name(kind->table.oid) : "event";
  return {owner, kind, reads, text, search_path, strcmp(table, "event") != 0 ? table : "entity"};
}

std::span<Target> Parser::parse(const char* prefix) {
  const List* statements =
      raw_parser(psprintf("UPDATE t SET %s%s\n", prefix, text_), RAW_PARSE_DEFAULT);
  const auto* update = castNode(UpdateStmt, linitial_node(RawStmt, statements)->stmt);
  if (list_length(statements) != 1 || update->whereClause != nullptr || update->fromClause != NIL ||
      pg::has_returning(update)) {
    fail(
        "only columns and expressions belong here, with no WHERE, FROM, RETURNING or second "
        "statement");
  }

  pg::Vector<Target> targets;
  for (ResTarget* target : pg::items<ResTarget>(update->targetList)) {
    targets.push_back({target->name, target->indirection, own_value(target->val)});
    pg::each_raw_node(targets.back().value, [&](Node* node) {
      if (!IsA(node, A_Const)) return;
      const auto* literal = castNode(A_Const, node);
      if (!literal->isnull && IsA(&literal->val, String) &&
          pg::has_clock_word(literal->val.sval.sval)) {
        clock_literals_.push_back(literal->location);
      }
    });
  }
  return std::span(targets);
}

Node* Parser::expression() {
  const std::span<Target> targets = parse("value = ");
  if (targets.size() != 1) fail("expected one expression");
  return analyse(targets[0].value);
}

std::span<Target> Parser::set_list() {
  if (text_[strspn(text_, " \t\r\n")] == '\0') return {};
  return parse("");
}

// The parser turns 'now' into a constant, so it is found by where it stood in the text.
Node* Parser::checked(Node* analysed) const {
  assign_expr_collations(state_, analysed);
  pg::each_input_column(analysed, [](const Var* column) {
    if (column->varno == row_source && column->varattno <= 0) {
      fail("the whole row and system columns cannot be used", "Name the columns that you need.");
    }
  });
  pg::each_node(analysed, [&](Node* node) {
    if (IsA(node, Const) &&
        std::ranges::count(clock_literals_, castNode(Const, node)->location) > 0 &&
        input_may_read_clock(exprType(node))) {
      fail("a time such as 'now' or 'today' reads the clock", "Use event.recorded_at.");
    }
  });
  return analysed;
}

Node* Parser::analyse(Node* raw) {
  return checked(transformExpr(state_, raw, EXPR_KIND_UPDATE_SOURCE));
}

Node* Parser::coerce(Node* value, Oid type) {
  Node* result = coerce_to_target_type(state_, value, exprType(value), type, -1,
                                       COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
  if (result == nullptr) {
    fail(psprintf("expected %s, but the expression is of type %s", format_type_be(type),
                  format_type_be(exprType(value))));
  }
  return checked(result);
}

Node* Parser::cast(Node* value, Oid type) {
  Node* result = coerce_to_target_type(state_, value, exprType(value), type, -1, COERCION_EXPLICIT,
                                       COERCE_EXPLICIT_CAST, -1);
  return result != nullptr ? checked(result) : nullptr;
}

int Parser::column_of(const Target& target) const {
  const int number = kind_->table.column_named(target.column) + 1;
  if (number == InvalidAttrNumber) {
    fail(psprintf("column \"%s\" of table \"%s\" does not exist", target.column,
                  get_rel_name(kind_->table.oid)));
  }
  const Form_pg_attribute attribute = TupleDescAttr(kind_->table.columns, number - 1);
  if (kind_->is_bookkeeping(number - 1)) {
    fail(psprintf("column \"%s\" is set by the journal", target.column));
  }
  if (attribute->attgenerated != '\0' || attribute->attidentity != '\0') {
    fail(psprintf("column \"%s\" is generated", target.column));
  }
  return number - 1;
}

Node* Parser::assign(const Target& target, Node* value) {
  // Analysing changes the raw tree, and one target may be assigned more than once.
  List* subscripts = pg::copy_node(target.subscripts);
  state_->p_target_relation = relation_open(kind_->table.oid, NoLock);
  Expr* assigned = transformAssignedExpr(state_, pg::as_expr(value), EXPR_KIND_UPDATE_TARGET,
                                         target.column, column_of(target) + 1, subscripts, -1);
  relation_close(std::exchange(state_->p_target_relation, nullptr), NoLock);
  return checked(pg::as_node(assigned));
}

const char* Parser::qualified(Node* analysed) {
  if (deparse_context_ == NIL) {
    PlannedStmt* sources = makeNode(PlannedStmt);
    sources->rtable = state_->p_rtable;
    List* names = list_truncate(pg::list_of(pstrdup("event"), pstrdup("entity")),
                                list_length(sources->rtable));
    deparse_context_ = deparse_context_for_plan_tree(sources, names);
  }
  const char* text = nullptr;
  pg::with_local_settings([&] {
    pg::set_search_path(pg::safe_search_path);
    text = deparse_expression(analysed, deparse_context_, true, false);
  });
  return text;
}

const char* Parser::qualified(const Target& target) {
  const int column = column_of(target);
  const auto written = [&](Node* raw) { return raw != nullptr ? qualified(analyse(raw)) : ""; };
  StringInfo text = makeStringInfo();
  appendStringInfoString(text, quote_identifier(target.column));
  for (Node* step : pg::items<Node>(target.subscripts)) {
    if (IsA(step, String)) {
      appendStringInfo(text, ".%s", quote_identifier(strVal(step)));
    } else if (IsA(step, A_Indices)) {
      const auto* index = castNode(A_Indices, step);
      appendStringInfo(text, "[%s%s%s]", written(index->lidx), index->is_slice ? ":" : "",
                       written(index->uidx));
    } else {
      fail("a target cannot end in .*");
    }
  }

  if (!IsA(target.value, SetToDefault) || target.subscripts != NIL) {
    return psprintf("%s = %s", text->data, written(target.value));
  }
  // DEFAULT means today's default, whatever becomes of it.
  Node* value = kind_->table.default_of(column);
  return psprintf("%s = %s", text->data, value != nullptr ? qualified(value) : "NULL");
}

void refuse_definition(const catalog::Kind* kind, const char* what, const ErrorData& error) {
  if (error.sqlerrcode == sqlstate(Code::limit_exceeded)) {
    pg::raise_again(const_cast<ErrorData*>(&error));
  }
  Error refusal(Code::bad_definition, "%s: %s", what, pg::clip(error.message, 500));
  if (kind != nullptr) refusal.about(kind->name);
  if (error.hint != nullptr) refusal.hint("%s", error.hint);
  refusal.with("cause", unpack_sql_state(error.sqlerrcode)).raise();
}

}  // namespace journal::fold
