#include "fold/rewrite.h"

#include "catalog/cache.h"
#include "common/error.h"
#include "fold/parser.h"
#include "fold/purity.h"
#include "pg/formats.h"
#include "pg/json.h"
#include "pg/tree.h"
#include "store/event.h"

extern "C" {
#include <catalog/pg_collation.h>
#include <optimizer/optimizer.h>
#include <rewrite/rewriteHandler.h>
#include <rewrite/rewriteManip.h>
#include <utils/typcache.h>
}

namespace journal::fold {
namespace {

using store::Field;

// The executor finds the event in the inner slot, the row in the scan slot, and a value that is
// being assigned in the outer slot.
Node* event_field(int column, Index depth) {
  const Oid type = store::field_types[column];
  return pg::as_node(makeVar(INNER_VAR, static_cast<AttrNumber>(column + 1), type, -1,
                             get_typcollation(type), depth));
}

Node* whole_event(Index depth) {
  RowExpr* row = makeNode(RowExpr);
  for (int i = 0; i < store::field_count; ++i)
    row->args = lappend(row->args, event_field(i, depth));
  row->row_typeid = catalog::event_type();
  row->row_format = COERCE_IMPLICIT_CAST;
  row->location = -1;
  return pg::as_node(row);
}

Node* in_slot(Var* column) {
  if (column->varno == event_source) {
    const Index depth = column->varlevelsup;
    return column->varattno == 0 ? whole_event(depth) : event_field(column->varattno - 1, depth);
  }
  if (column->varno == given_source) column->varno = OUTER_VAR;
  return pg::as_node(column);
}

Node* call(const char* private_function, Oid result, List* arguments) {
  return pg::as_node(makeFuncExpr(catalog::private_function(private_function), result, arguments,
                                  get_typcollation(result), DEFAULT_COLLATION_OID,
                                  COERCE_EXPLICIT_CALL));
}

const char* member_reader(Oid type) {
  switch (type) {
    case NUMERICOID: return "numeric_member";
    case INT4OID: return "integer_member";
    case INT8OID: return "bigint_member";
    default: return nullptr;
  }
}

Node* runnable_cast(CoerceViaIO* cast, bool pure) {
  Node* source = pg::as_node(cast->arg);
  const char* reader = member_reader(cast->resulttype);
  if (reader != nullptr && IsA(source, OpExpr) &&
      castNode(OpExpr, source)->opfuncid == F_JSONB_OBJECT_FIELD_TEXT) {
    return call(reader, cast->resulttype, castNode(OpExpr, source)->args);
  }
  if (pure && input_may_read_clock(cast->resulttype)) {
    if (exprType(source) != TEXTOID) {
      CoerceViaIO* as_text = pg::copy_node(cast);
      as_text->resulttype = TEXTOID;
      as_text->resultcollid = DEFAULT_COLLATION_OID;
      source = pg::as_node(as_text);
    }
    cast->arg = pg::as_expr(call("timeless", TEXTOID, pg::list_of(source)));
  }
  return pg::as_node(cast);
}

// An object whose keys are the fields that hold a time. Each has `true`, or such an object in turn.
void add_time_fields(pg::JsonBuilder& json, TupleDesc fields) {
  json.object();
  for (int i = 0; i < fields->natts; ++i) {
    const Form_pg_attribute field = TupleDescAttr(fields, i);
    if (field->attisdropped || !input_may_read_clock(field->atttypid)) continue;
    json.key(NameStr(field->attname));
    const Oid element = get_base_element_type(field->atttypid);
    const Oid type = getBaseType(OidIsValid(element) ? element : field->atttypid);
    if (get_typtype(type) == TYPTYPE_COMPOSITE) {
      add_time_fields(json, lookup_rowtype_tupdesc_copy(type, -1));
    } else {
      json.value(true);
    }
  }
  json.end_object();
}

// jsonb_to_record and its like would read "now" into a field that is a time.
void guard_time_fields(Node* node) {
  const std::optional<RecordFromJson> record = record_from_json(node);
  if (!record || record->fields == nullptr) return;
  pg::JsonBuilder json;
  add_time_fields(json, record->fields);
  Jsonb* times = json.finish();
  if (JB_ROOT_COUNT(times) == 0) return;
  void*& source = llast(record->call->args);
  source = call("timeless_fields", JSONBOID,
                pg::list_of(source, makeConst(JSONBOID, -1, InvalidOid, -1, JsonbPGetDatum(times),
                                              false, false)));
}

// A rule's rejection says which history it is about.
Node* rejection_with_subject(const FuncExpr* reject, Index depth) {
  return call(
      "reject_event", BOOLOID,
      pg::list_of(linitial(reject->args), lsecond(reject->args),
                  event_field(static_cast<int>(Field::kind), depth),
                  event_field(static_cast<int>(Field::entity_id), depth), lthird(reject->args)));
}

Datum number_from_text(const char* text, Oid type) {
  const PGFunction input = type == NUMERICOID ? numeric_in : type == INT4OID ? int4in : int8in;
  return DirectFunctionCall3(input, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid),
                             Int32GetDatum(-1));
}

}  // namespace

Node* expand_generated(const catalog::Kind* kind, Node* expression) {
  return pg::rewritten(expression, [&](Node* node, Index depth) {
    if (!IsA(node, Var)) return node;
    const Var* column = castNode(Var, node);
    if (column->varlevelsup != depth || column->varno != row_source) return node;
    const AttrNumber number = column->varattno;
    if (TupleDescAttr(kind->table.columns, number - 1)->attgenerated == '\0') return node;
    Node* generation = kind->table.default_of(number - 1);
    ChangeVarNodes(generation, 1, row_source, 0);
    pg::each_node(generation, [](Node* part) {
      if (IsA(part, Var) && castNode(Var, part)->varattno <= 0) {
        elog(ERROR, "a generated column that reads a system column cannot be used");
      }
    });
    IncrementVarSublevelsUp(generation, static_cast<int>(depth), 0);
    return generation;
  });
}

Node* expand_arguments(Node* expression) {
  return pg::rewritten(expression, [](Node* node) {
    if (!IsA(node, FuncExpr)) return node;
    FuncExpr* function = castNode(FuncExpr, node);
    HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function->funcid));
    if (!HeapTupleIsValid(tuple)) elog(ERROR, "function %u does not exist", function->funcid);
    const int written = list_length(function->args);
    function->args =
        expand_function_arguments(function->args, false, function->funcresulttype, tuple);
    ReleaseSysCache(tuple);
    // A default may call a function that has defaults.
    return list_length(function->args) > written ? expand_arguments(node) : node;
  });
}

Node* make_runnable(Node* expression, bool pure) {
  const Oid reject = catalog::public_function("reject");
  return pg::rewritten(expression, [&](Node* node, Index depth) {
    if (IsA(node, Var) && castNode(Var, node)->varlevelsup == depth)
      return in_slot(castNode(Var, node));
    if (pure) guard_time_fields(node);
    if (IsA(node, CoerceViaIO)) return runnable_cast(castNode(CoerceViaIO, node), pure);
    if (IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcid == reject) {
      return rejection_with_subject(castNode(FuncExpr, node), depth);
    }
    return node;
  });
}

NullableDatum number_member(Jsonb* object, std::string_view key, Oid type) {
  if (!pg::is_object(object)) return {0, true};
  // A replay comes here for every event, so it avoids the copy that pg::member makes.
  JsonbValue found;
  JsonbValue* member =
      getKeyJsonValueFromContainer(&object->root, key.data(), static_cast<int>(key.size()), &found);
  if (member == nullptr || member->type == jbvNull) return {0, true};
  if (member->type == jbvString)
    return {number_from_text(pg::c_string(pg::view(*member)), type), false};
  if (member->type != jbvNumeric) {
    return {number_from_text(pg::json_text(JsonbValueToJsonb(member)), type), false};
  }

  const Datum number = NumericGetDatum(member->val.numeric);
  if (type == NUMERICOID) return {number, false};
  // As text, 1.0 and 1.5 are no integers; a numeric cast would round them.
  if (DatumGetInt32(DirectFunctionCall1(numeric_scale, number)) != 0) {
    return {number_from_text(DatumGetCString(DirectFunctionCall1(numeric_out, number)), type),
            false};
  }
  return {DirectFunctionCall1(type == INT4OID ? numeric_int4 : numeric_int8, number), false};
}

void refuse_clock_words(std::string_view text) {
  if (!pg::has_clock_word(text)) return;
  Error(Code::invalid_data, "\"%s\" would be another time at each replay", pg::clip(text))
      .hint("Put the time itself in the event.")
      .raise();
}

void refuse_clock_words(const JsonbValue& value, JsonbContainer* time_fields) {
  check_stack_depth();
  if (value.type == jbvString) refuse_clock_words(pg::view(value));
  if (value.type != jbvBinary) return;
  JsonbContainer* container = value.val.binary.data;
  JsonbIterator* iterator = JsonbIteratorInit(container);
  JsonbValue part;
  while (const JsonbIteratorToken token = JsonbIteratorNext(&iterator, &part, true)) {
    CHECK_FOR_INTERRUPTS();
    if (token == WJB_ELEM || (token == WJB_VALUE && time_fields == nullptr)) {
      refuse_clock_words(part, time_fields);
    } else if (token == WJB_KEY && time_fields == nullptr) {
      refuse_clock_words(pg::view(part));
    } else if (token == WJB_KEY) {
      const std::optional<JsonbValue> field = pg::member(time_fields, pg::view(part));
      JsonbIteratorNext(&iterator, &part, true);
      if (field)
        refuse_clock_words(part, field->type == jbvBinary ? field->val.binary.data : nullptr);
    }
  }
}

}  // namespace journal::fold
