#include "fold/set_list.h"

#include "common/error.h"
#include "pg/tree.h"

extern "C" {
#include <catalog/pg_collation.h>
#include <parser/parse_coerce.h>
}

namespace journal::fold {
namespace {

Node* without_relabels(Node* node) {
  for (;;) {
    if (IsA(node, RelabelType)) {
      node = pg::as_node(castNode(RelabelType, node)->arg);
    } else if (IsA(node, CoerceToDomain)) {
      node = pg::as_node(castNode(CoerceToDomain, node)->arg);
    } else {
      return node;
    }
  }
}

// The converted value inside an assignment to a column, an element or a field.
Node* converted_value(Node* assignment) {
  Node* node = without_relabels(assignment);
  if (IsA(node, SubscriptingRef)) {
    return converted_value(pg::as_node(castNode(SubscriptingRef, node)->refassgnexpr));
  }
  if (IsA(node, FieldStore)) {
    return converted_value(static_cast<Node*>(linitial(castNode(FieldStore, node)->newvals)));
  }
  return node;
}

// Makes an assignment to an element or a field start from Inputs::so_far instead of the row.
void start_from_earlier(Node* assignment) {
  Node* node = without_relabels(assignment);
  Expr*& base = IsA(node, FieldStore) ? castNode(FieldStore, node)->arg
                                      : castNode(SubscriptingRef, node)->refexpr;
  CaseTestExpr* so_far = makeNode(CaseTestExpr);
  so_far->typeId = exprType(pg::as_node(base));
  so_far->typeMod = exprTypmod(pg::as_node(base));
  so_far->collation = exprCollation(pg::as_node(base));
  base = pg::as_expr(pg::as_node(so_far));
}

bool is_string(Oid type) { return TypeCategory(type) == TYPCATEGORY_STRING; }

// An array counts as the type of its elements, and a domain as its base type.
bool is_one_of(Oid type, std::initializer_list<Oid> types) {
  const Oid element = get_base_element_type(type);
  return std::ranges::count(types, getBaseType(OidIsValid(element) ? element : type)) > 0;
}

// Whether a numeric already has the scale of a column and room to spare, so that assigning it would
// change nothing. It reads the header of the short format, which is part of PostgreSQL's format on
// disk: two bits 10, the sign, six bits of scale, and seven of weight, counted in groups of four
// digits. A negative weight reads as a large one here, which errs on the safe side.
bool plainly_fits(Datum number, int32 typmod) {
  const Pointer bytes = DatumGetPointer(number);
  if (!VARATT_IS_4B_U(bytes)) return false;
  uint16 header = 0;
  memcpy(&header, VARDATA(bytes), sizeof(header));
  const int precision = (typmod - VARHDRSZ) >> 16;
  const int scale = (typmod - VARHDRSZ) & 0xFFFF;
  return header >> 14 == 0b10 && (header >> 7 & 0x3F) == scale &&
         4 * ((header & 0x7F) + 1) <= precision - scale;
}

}  // namespace

Assignment::Assignment(Parser& parser, const catalog::Kind& kind, const Target& target,
                       const char* search_path, const Assignment* earlier)
    : kind_(&kind),
      column_(parser.column_of(target)),
      is_partial_(target.subscripts != NIL),
      earlier_(earlier) {
  const auto assign = [&](Node* value) {
    Node* tree = parser.assign(target, value);
    if (earlier != nullptr) start_from_earlier(tree);
    return tree;
  };
  const auto compile = [&](Node* tree, Oid given = InvalidOid) {
    return pg::make<Expression>(&kind, tree, true, search_path, given);
  };
  const Oid column_type = getBaseType(TupleDescAttr(kind.table.columns, column_)->atttypid);
  Node* value = parser.analyse(target.value);
  if (exprType(value) == UNKNOWNOID && target.subscripts == NIL)
    value = parser.coerce(value, column_type);

  const Oid type = exprType(value);
  Node* store = nullptr;
  Node* round_trip = nullptr;
  Node* as_text = nullptr;
  if (type != UNKNOWNOID && type != RECORDOID) {
    store = assign(pg::as_node(makeVar(given_source, 1, type, -1, exprCollation(value), 0)));
    Node* converted = converted_value(store);
    given_type_ = lookup_type_cache(getBaseType(type), TYPECACHE_EQ_OPR_FINFO);
    // Anything can be written as text, and text that is too long is an error already.
    const bool is_lossless =
        IsA(converted, Var) || (is_string(exprType(converted)) && !is_string(type));
    if (!is_lossless && OidIsValid(given_type_->eq_opr)) {
      round_trip = parser.cast(pg::copy_node(converted), given_type_->type_id);
      if (is_one_of(exprType(converted), {FLOAT4OID, FLOAT8OID}) &&
          is_one_of(type, {NUMERICOID, FLOAT8OID})) {
        as_text = parser.cast(parser.cast(pg::copy_node(converted), TEXTOID), given_type_->type_id);
      }
    }
  }
  if (round_trip == nullptr) {
    value_ = compile(assign(value));
    return;
  }
  value_ = compile(value);
  if (IsA(store, FuncExpr) && castNode(FuncExpr, store)->funcid == F_NUMERIC_NUMERIC_INT4 &&
      type == NUMERICOID) {
    numeric_typmod_ = exprTypmod(store);
  }
  store_ = compile(store, type);
  round_trip_ = compile(round_trip, type);
  if (as_text != nullptr) round_trip_as_text_ = compile(as_text, type);
  comparable_as_bytes_ = target.subscripts == NIL && given_type_->type_id == column_type;
}

bool Assignment::is_kept(Owner& owner, const Inputs& inputs, NullableDatum stored) const {
  if (inputs.given.isnull) return true;
  if (comparable_as_bytes_ && !stored.isnull &&
      datumIsEqual(inputs.given.value, stored.value, given_type_->typbyval, given_type_->typlen)) {
    return true;
  }
  const auto gives_it_back = [&](Expression* round_trip) {
    if (round_trip == nullptr) return false;
    const NullableDatum back = round_trip->evaluate(owner, inputs);
    // The type cache forgets the function when operator classes change.
    FmgrInfo* equals =
        &lookup_type_cache(given_type_->type_id, TYPECACHE_EQ_OPR_FINFO)->eq_opr_finfo;
    return !back.isnull && OidIsValid(equals->fn_oid) &&
           DatumGetBool(FunctionCall2Coll(equals, C_COLLATION_OID, inputs.given.value, back.value));
  };
  return gives_it_back(round_trip_) || gives_it_back(round_trip_as_text_);
}

NullableDatum Assignment::evaluate(Owner& owner, const Inputs& inputs) const {
  if (earlier_ == nullptr) return evaluate_alone(owner, inputs);
  check_stack_depth();
  return evaluate_alone(
      owner, {inputs.event, inputs.row, inputs.given, earlier_->evaluate(owner, inputs)});
}

NullableDatum Assignment::evaluate_alone(Owner& owner, const Inputs& inputs) const {
  const NullableDatum given = value_->evaluate(owner, inputs);
  if (store_ == nullptr) return given;
  if (numeric_typmod_ >= 0 && !given.isnull && plainly_fits(given.value, numeric_typmod_))
    return given;
  const Inputs assigning{inputs.event, inputs.row, given, inputs.so_far};
  const NullableDatum stored = store_->evaluate(owner, assigning);
  if (is_kept(owner, assigning, stored)) return stored;

  const Form_pg_attribute column = TupleDescAttr(kind_->table.columns, column_);
  const char* expected = pg::clip(pg::printed(given.value, given_type_->type_id));
  const char* actual =
      stored.isnull ? "NULL" : pg::clip(pg::printed(stored.value, column->atttypid));
  Error(Code::value_mismatch, "column \"%s\" of type %s would store %s, not %s",
        NameStr(column->attname), format_type_with_typemod(column->atttypid, column->atttypmod),
        actual, expected)
      .about(kind_->name, inputs.event.entity_id())
      .with("column", NameStr(column->attname))
      .with("expected", expected)
      .with("actual", actual)
      .with("version", inputs.event.version())
      .raise();
}

void Assignment::mark_columns_read(std::span<bool> columns) const {
  for (const Assignment* part = this; part != nullptr; part = part->earlier_) {
    part->value_->mark_columns_read(columns);
    if (part->store_ != nullptr) part->store_->mark_columns_read(columns);
  }
}

const char* SetList::qualify(const catalog::Kind& kind, const char* source, const char* what) {
  if (source == nullptr) return nullptr;
  const char* search_path = pg::current_search_path();
  StringInfo text = makeStringInfo();
  as_owner(kind, [&](Owner& owner) {
    pg::rewording(
        [&] {
          Parser parser =
              Parser::of_source(owner, &kind, Reads::event_and_row, source, search_path);
          for (const Target& target : parser.set_list()) {
            appendStringInfo(text, "%s%s", text->len > 0 ? ", " : "", parser.qualified(target));
          }
        },
        [&](const ErrorData& error) { refuse_definition(&kind, what, error); });
  });
  return text->data;
}

SetList* SetList::compile(Owner& owner, const catalog::Kind& kind, const char* text,
                          const char* search_path, const char* what) {
  if (text == nullptr) return nullptr;
  pg::Vector<Assignment> assignments;
  pg::rewording(
      [&] {
        Parser parser(owner, &kind, Reads::event_and_row, text);
        for (const Target& target : parser.set_list()) {
          Assignment* earlier =
              std::ranges::find(assignments, parser.column_of(target), &Assignment::column);
          if (earlier == assignments.end()) {
            assignments.push_back({parser, kind, target, search_path, nullptr});
          } else if (earlier->is_partial() && target.subscripts != NIL) {
            *earlier = {parser, kind, target, search_path, pg::make<Assignment>(*earlier)};
          } else {
            ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR),
                            errmsg("column \"%s\" is set twice", target.column)));
          }
        }
      },
      [&](const ErrorData& error) { refuse_definition(&kind, what, error); });
  return pg::make<SetList>(std::span(assignments));
}

}  // namespace journal::fold
