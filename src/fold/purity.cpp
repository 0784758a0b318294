#include "fold/purity.h"

#include "catalog/cache.h"
#include "pg/tree.h"

extern "C" {
#include <catalog/pg_aggregate.h>
#include <funcapi.h>
#include <utils/typcache.h>
}

namespace journal::fold {
namespace {

using Names = std::initializer_list<std::string_view>;

bool is_one_of(std::string_view name, Names names) {
  return std::ranges::find(names, name) != names.end();
}

bool is_built_in(Oid object) { return object < FirstUnpinnedObjectId; }

bool is_locale_formatting(std::string_view name) {
  return is_one_of(name, {"to_char", "to_number", "to_date", "to_timestamp"});
}

bool builds_record_from_json(Oid function) {
  return function == F_JSONB_POPULATE_RECORD || function == F_JSONB_POPULATE_RECORDSET ||
         function == F_JSONB_TO_RECORD || function == F_JSONB_TO_RECORDSET;
}

// Built-in functions that are STABLE only because they depend on settings, which we fix.
bool is_pure_under_fixed_settings(Oid function, std::string_view name) {
  // The offset of a named zone at a time without a date is today's.
  if (function == F_TIMEZONE_TEXT_TIMETZ) return false;
  // These are as pure as the types of their fields, which are judged apart.
  if (builds_record_from_json(function)) return true;
  const Names conversions = {"date",  "time",    "timetz",       "timestamp",  "timestamptz",
                             "money", "numeric", "convert_from", "convert_to", "length"};
  const Names times = {"date_add", "date_part", "date_subtract",    "date_trunc",
                       "extract",  "overlaps",  "make_timestamptz", "timezone"};
  const Names texts = {"anytextcat", "array_to_string", "concat",         "concat_ws",
                       "format",     "quote_literal",   "quote_nullable", "textanycat"};
  const Names json = {"array_to_json",     "json_build_array",   "json_build_object",
                      "jsonb_build_array", "jsonb_build_object", "row_to_json",
                      "to_json",           "to_jsonb",           "json_agg",
                      "jsonb_agg",         "json_object_agg",    "jsonb_object_agg"};
  const bool is_time_operator = function == F_GENERATE_SERIES_TIMESTAMPTZ_TIMESTAMPTZ_INTERVAL ||
                                name.starts_with("timestamptz_") || name.ends_with("_timestamptz");
  return is_time_operator || is_locale_formatting(name) || is_one_of(name, conversions) ||
         is_one_of(name, times) || is_one_of(name, texts) || is_one_of(name, json) ||
         (name.starts_with("jsonb_path_") && name.ends_with("_tz"));
}

// Types whose text names something in the catalogs.
bool is_catalog_reference(Oid type) {
  const Oid element = get_element_type(type);
  switch (OidIsValid(element) ? element : type) {
    case ACLITEMOID:
    case REGCLASSOID:
    case REGCOLLATIONOID:
    case REGCONFIGOID:
    case REGDICTIONARYOID:
    case REGNAMESPACEOID:
    case REGOPERATOROID:
    case REGOPEROID:
    case REGPROCEDUREOID:
    case REGPROCOID:
    case REGROLEOID:
    case REGTYPEOID: return true;
    default: return false;
  }
}

// The types of an array's elements, a range's bounds or a row's fields.
pg::Vector<Oid> parts_of(Oid type) {
  pg::Vector<Oid> parts;
  for (const Oid inner :
       {get_element_type(type), get_range_subtype(type), get_multirange_range(type)}) {
    if (OidIsValid(inner)) parts.push_back(inner);
  }
  if (get_typtype(type) != TYPTYPE_COMPOSITE) return parts;
  TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
  for (int i = 0; i < fields->natts; ++i) {
    const Form_pg_attribute field = TupleDescAttr(fields, i);
    if (!field->attisdropped) parts.push_back(field->atttypid);
  }
  return parts;
}

bool has_fixed_text(Oid type) {
  switch (type) {
    case BOOLOID:
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case JSONBOID:
    case JSONOID:
    case NUMERICOID:
    case TEXTOID:
    case UUIDOID:
    case VARCHAROID: return true;
    default: return type_is_enum(type);
  }
}

void blame(Purity& purity, const char* fault) {
  if (purity.fault == nullptr) purity.fault = fault;
  purity.needs.formats = purity.needs.user_code = true;
}

void judge_function(Purity& purity, Oid function) {
  const char volatility = func_volatile(function);
  if (is_built_in(function) && volatility == PROVOLATILE_IMMUTABLE) {
    purity.needs.formats |= function == F_QUOTE_IDENT;
    return;
  }
  const char* name = get_func_name(function);
  if (function == catalog::public_function("reject")) {
    if (purity.fault == nullptr) purity.fault = "calls journal.reject(), which is for require";
  } else if (!is_built_in(function)) {
    purity.needs.formats = purity.needs.user_code = true;
    if (volatility != PROVOLATILE_IMMUTABLE) {
      purity.may_read_tables = true;
      blame(purity, psprintf("calls %s(), which is not IMMUTABLE", name));
    }
  } else if (volatility == PROVOLATILE_STABLE && is_pure_under_fixed_settings(function, name)) {
    purity.needs.formats = true;
    purity.needs.locale |= is_locale_formatting(name);
  } else {
    purity.may_read_tables |= strstr(name, "_to_xml") != nullptr || strcmp(name, "ts_stat") == 0;
    blame(purity, psprintf("calls %s(), which reads the clock, the session or a table", name));
  }
}

void judge_text_cast(Purity& purity, CoerceViaIO* cast) {
  const Oid source = exprType(pg::as_node(cast->arg));
  const Oid target = cast->resulttype;
  purity.needs.formats |= !has_fixed_text(source) ||
                          !(has_fixed_text(target) || target == FLOAT4OID || target == FLOAT8OID);
  // An array or a row of a user's type may hold a domain, whose check is the user's code.
  purity.needs.user_code |= !is_built_in(target) && !type_is_enum(target);
  pg::each_function(pg::as_node(cast), [&](Oid function) {
    if (!is_built_in(function)) judge_function(purity, function);
  });
}

void judge_type(Purity& purity, Node* node) {
  const Oid type = exprType(node);
  // The functions that build JSON call a type's cast to json without naming it.
  purity.needs.user_code |= purity.needs.formats && !is_built_in(type);
  purity.needs.locale |= type == MONEYOID || type == MONEYARRAYOID;
  // A text search configuration is named by a constant.
  if (is_catalog_reference(type) && !(IsA(node, Const) && type == REGCONFIGOID)) {
    blame(purity, psprintf("uses the type %s, which reads the catalogs", format_type_be(type)));
  }
}

// Judges reading a value of the type from JSON, which calls the input function of each part.
void judge_input(Purity& purity, Oid type) {
  check_stack_depth();
  purity.needs.user_code |= !is_built_in(type);
  type = getBaseType(type);
  purity.needs.locale |= type == MONEYOID;
  if (is_catalog_reference(type)) {
    blame(purity, psprintf("uses the type %s, which reads the catalogs", format_type_be(type)));
  }
  for (const Oid part : parts_of(type)) judge_input(purity, part);
  Oid input = InvalidOid;
  Oid parameter = InvalidOid;
  getTypeInputInfo(type, &input, &parameter);
  if (!is_built_in(input)) judge_function(purity, input);
}

void judge_record(Purity& purity, TupleDesc fields) {
  for (int i = 0; fields != nullptr && i < fields->natts; ++i) {
    const Form_pg_attribute field = TupleDescAttr(fields, i);
    if (!field->attisdropped) judge_input(purity, field->atttypid);
  }
}

// PostgreSQL marks every aggregate IMMUTABLE, whatever it calls.
void judge_aggregate(Purity& purity, Oid function) {
  purity.needs.formats = true;
  if (is_built_in(function)) return;
  HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function));
  if (!HeapTupleIsValid(tuple)) return;
  const auto* aggregate = reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(tuple));
  for (const Oid step : {aggregate->aggtransfn, aggregate->aggfinalfn, aggregate->aggmtransfn,
                         aggregate->aggminvtransfn, aggregate->aggmfinalfn}) {
    if (OidIsValid(step)) judge_function(purity, step);
  }
  ReleaseSysCache(tuple);
}

void judge_sources(Purity& purity, const Query* query) {
  for (const RangeTblEntry* source : pg::items<RangeTblEntry>(query->rtable)) {
    if (source->rtekind != RTE_RELATION) continue;
    const char* name = get_rel_name(source->relid);
    if (get_rel_persistence(source->relid) == RELPERSISTENCE_TEMP) {
      ereport(ERROR, (errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
                      errmsg("it reads \"%s\", which is temporary", name)));
    }
    purity.relations = list_append_unique_oid(purity.relations, source->relid);
    purity.may_read_tables = true;
    blame(purity, psprintf("reads the table \"%s\"", name));
  }
}

bool reads_role_or_setting(Node* node) {
  if (IsA(node, SQLValueFunction)) {
    const SQLValueFunctionOp value = castNode(SQLValueFunction, node)->op;
    return value == SVFOP_CURRENT_ROLE || value == SVFOP_CURRENT_USER || value == SVFOP_USER ||
           value == SVFOP_SESSION_USER;
  }
  if (!IsA(node, FuncExpr)) return false;
  const Oid function = castNode(FuncExpr, node)->funcid;
  return function == F_CURRENT_SETTING_TEXT || function == F_CURRENT_SETTING_TEXT_BOOL ||
         function == F_CURRENT_USER || function == F_SESSION_USER;
}

// Whether exprType knows the node. The others only give a query its structure.
bool has_type(const Node* node) {
  switch (nodeTag(node)) {
    case T_CaseWhen:
    case T_CommonTableExpr:
    case T_FromExpr:
    case T_JoinExpr:
    case T_List:
    case T_Query:
    case T_RangeTblFunction:
    case T_RangeTblRef:
    case T_SetOperationStmt:
    case T_TableFunc:
    case T_TargetEntry: return false;
    default: return true;
  }
}

}  // namespace

std::optional<RecordFromJson> record_from_json(Node* node) {
  const auto* from = IsA(node, RangeTblFunction) ? castNode(RangeTblFunction, node) : nullptr;
  Node* call = from != nullptr ? from->funcexpr : node;
  if (!IsA(call, FuncExpr) || !builds_record_from_json(castNode(FuncExpr, call)->funcid))
    return std::nullopt;
  RecordFromJson record{castNode(FuncExpr, call), nullptr};
  if (from == nullptr) {
    // An anonymous row to start from gives the result its fields.
    const bool has_base = list_length(record.call->args) == 2;
    record.fields = get_expr_result_tupdesc(
        has_base ? static_cast<Node*>(linitial(record.call->args)) : call, true);
  } else if (from->funccolnames != NIL) {
    record.fields = BuildDescFromLists(from->funccolnames, from->funccoltypes, from->funccoltypmods,
                                       from->funccolcollations);
  }
  return record;
}

void refuse_users_code(Node* expression, const char* what) {
  const auto require_built_in = [&](Oid object) {
    if (is_built_in(object) || object == catalog::event_type()) return;
    pg::deny("only a superuser may use other than built-in functions and types in %s", what);
  };
  pg::each_node(expression, [&](Node* node) {
    if (has_type(node)) require_built_in(exprType(node));
    pg::each_function(node, require_built_in);
    if (!IsA(node, RangeTblFunction)) return;
    const List* types = castNode(RangeTblFunction, node)->funccoltypes;
    for (int i = 0; i < list_length(types); ++i) require_built_in(list_nth_oid(types, i));
  });
}

Purity judge(Node* expression, Session session) {
  Purity purity;
  pg::each_node(expression, [&](Node* node) {
    if (session == Session::may_be_read && reads_role_or_setting(node)) return;
    if (const auto record = record_from_json(node)) judge_record(purity, record->fields);
    switch (nodeTag(node)) {
      case T_Query: return judge_sources(purity, castNode(Query, node));
      case T_Aggref: judge_aggregate(purity, castNode(Aggref, node)->aggfnoid); break;
      case T_WindowFunc: judge_aggregate(purity, castNode(WindowFunc, node)->winfnoid); break;
      case T_TableFunc:
        if (exprType(castNode(TableFunc, node)->docexpr) != XMLOID) return;
        return blame(purity, "reads XML, which depends on the session");
      case T_CoerceViaIO:
        judge_text_cast(purity, castNode(CoerceViaIO, node));
        return judge_type(purity, node);
      case T_CoerceToDomain:
        if (DomainHasConstraints(exprType(node)))
          purity.needs.formats = purity.needs.user_code = true;
        return;
      case T_SQLValueFunction: return blame(purity, "reads the clock or the session");
      case T_NextValueExpr: return blame(purity, "reads a sequence");
      case T_XmlExpr: return blame(purity, "builds XML, which depends on the session");
      case T_Const:
      case T_FuncExpr:
      case T_RelabelType:
      case T_Var: judge_type(purity, node); break;
      default:
        if (const auto result = pg::sql_json_result(node)) {
          purity.needs.formats = purity.needs.user_code = true;
          if (input_may_read_clock(*result))
            blame(purity, "returns a time from SQL/JSON; cast it from text");
        }
    }
    pg::each_function(node, [&](Oid function) { judge_function(purity, function); });
  });
  return purity;
}

bool input_may_read_clock(Oid type) {
  check_stack_depth();
  type = getBaseType(type);
  if (type == DATEOID || type == TIMEOID || type == TIMETZOID || type == TIMESTAMPOID ||
      type == TIMESTAMPTZOID) {
    return true;
  }
  return std::ranges::any_of(parts_of(type), input_may_read_clock);
}

}  // namespace journal::fold
