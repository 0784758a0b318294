#include "store/policy_inputs.h"

#include "pg/json.h"
#include "pg/tree.h"

namespace journal::store {
namespace {

using Names = pg::Vector<std::string_view>;

const Const* as_constant(Node* node) {
  return IsA(node, Const) && !castNode(Const, node)->constisnull ? castNode(Const, node) : nullptr;
}

// These add the names that an operand stands for, or return false if that takes running it.
bool add_name(Node* operand, Names& names) {
  const Const* name = as_constant(operand);
  if (name == nullptr || (name->consttype != TEXTOID && name->consttype != UNKNOWNOID))
    return false;
  names.push_back(name->consttype == TEXTOID ? pg::view(name->constvalue)
                                             : DatumGetCString(name->constvalue));
  return true;
}

bool add_start_of_path(Node* operand, Names& names) {
  const Const* path = as_constant(operand);
  if (path == nullptr) return false;
  Datum* steps = nullptr;
  bool* nulls = nullptr;
  int count = 0;
  deconstruct_array(DatumGetArrayTypeP(path->constvalue), TEXTOID, -1, false, TYPALIGN_INT, &steps,
                    &nulls, &count);
  if (count == 0 || nulls[0]) return false;
  names.push_back(pg::view(steps[0]));
  return true;
}

bool add_keys(Node* operand, Names& names) {
  if (const Const* constant = as_constant(operand)) {
    Jsonb* object = DatumGetJsonbP(constant->constvalue);
    if (!pg::is_object(object)) return false;
    pg::each_member(object, [&](JsonbValue& key, JsonbValue&) { names.push_back(pg::view(key)); });
    return !names.empty();
  }
  if (!IsA(operand, FuncExpr)) return false;
  const auto* call = castNode(FuncExpr, operand);
  if (call->funcid != F_JSONB_BUILD_OBJECT_ANY || call->funcvariadic) return false;
  for (int i = 0; i < list_length(call->args); i += 2) {
    if (!add_name(static_cast<Node*>(list_nth(call->args, i)), names)) return false;
  }
  return true;
}

// If the node reads only certain members of a jsonb operand, adds their names and returns it.
Node* operand_read_by_name(Node* node, Names& names) {
  if (IsA(node, SubscriptingRef)) {
    const auto* subscripts = castNode(SubscriptingRef, node);
    const bool is_by_name =
        subscripts->refcontainertype == JSONBOID &&
        add_name(static_cast<Node*>(linitial(subscripts->refupperindexpr)), names);
    return is_by_name ? pg::as_node(subscripts->refexpr) : nullptr;
  }
  if (!IsA(node, OpExpr) || list_length(castNode(OpExpr, node)->args) != 2) return nullptr;
  Node* left = get_leftop(node);
  Node* right = get_rightop(node);
  switch (get_opcode(castNode(OpExpr, node)->opno)) {
    case F_JSONB_EXISTS:
    case F_JSONB_OBJECT_FIELD:
    case F_JSONB_OBJECT_FIELD_TEXT: return add_name(right, names) ? left : nullptr;
    case F_JSONB_EXTRACT_PATH:
    case F_JSONB_EXTRACT_PATH_TEXT: return add_start_of_path(right, names) ? left : nullptr;
    case F_JSONB_CONTAINS: return add_keys(right, names) ? left : nullptr;
    default: return nullptr;
  }
}

}  // namespace

const char* PolicyInput::name() const {
  const char* column = NameStr(TupleDescAttr(event_columns(), static_cast<int>(field))->attname);
  return member ? psprintf("%s.%s", column, pg::c_string(*member)) : pstrdup(column);
}

pg::Vector<PolicyInput> inputs_of(Node* conditions) {
  pg::Vector<PolicyInput> inputs;
  // A parent is visited before its operands, so a column that is read by name is known by then.
  pg::Vector<Node*> read_by_name;
  pg::each_node(conditions, [&](Node* node, Index depth) {
    Names names;
    Node* operand = operand_read_by_name(node, names);
    Node* read = operand != nullptr ? operand : node;
    if (!IsA(read, Var) || castNode(Var, read)->varlevelsup != depth) return;
    const AttrNumber column = castNode(Var, read)->varattno;
    if (operand != nullptr) {
      read_by_name.push_back(operand);
      for (const std::string_view name : names)
        inputs.push_back({static_cast<Field>(column - 1), name});
    } else if (std::ranges::count(read_by_name, node) == 0) {
      for (int i = 0; i < field_count; ++i) {
        if (column == i + 1 || column == InvalidAttrNumber)
          inputs.push_back({static_cast<Field>(i), std::nullopt});
      }
    }
  });
  return inputs;
}

}  // namespace journal::store
