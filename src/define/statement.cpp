#include "define/statement.h"

#include "pg/memory.h"
#include "pg/role.h"

extern "C" {
#include <parser/parse_type.h>
}

namespace journal::define {
namespace {

List* narrowed_type_name(Node* statement) {
  if (IsA(statement, AlterEnumStmt)) {
    const auto* alter = castNode(AlterEnumStmt, statement);
    return alter->oldVal != nullptr ? alter->typeName : NIL;
  }
  if (!IsA(statement, AlterDomainStmt)) return NIL;
  const auto* alter = castNode(AlterDomainStmt, statement);
  constexpr char add_constraint = 'C';
  constexpr char set_not_null = 'O';
  return alter->subtype == add_constraint || alter->subtype == set_not_null ? alter->typeName : NIL;
}

}  // namespace

bool alters_table(Node* statement, std::initializer_list<AlterTableType> subcommands) {
  if (!IsA(statement, AlterTableStmt)) return false;
  return std::ranges::any_of(pg::items<AlterTableCmd>(castNode(AlterTableStmt, statement)->cmds),
                             [&](const AlterTableCmd* command) {
                               return std::ranges::count(subcommands, command->subtype) > 0;
                             });
}

DropStmt* as_drop(Node* statement, ObjectType type) {
  auto* drop = IsA(statement, DropStmt) ? castNode(DropStmt, statement) : nullptr;
  return drop != nullptr && drop->removeType == type ? drop : nullptr;
}

RenameStmt* as_rename(Node* statement, ObjectType type) {
  auto* rename = IsA(statement, RenameStmt) ? castNode(RenameStmt, statement) : nullptr;
  return rename != nullptr && rename->renameType == type ? rename : nullptr;
}

const char* replaced_function(Node* statement) {
  if (!IsA(statement, CreateFunctionStmt)) return nullptr;
  const auto* create = castNode(CreateFunctionStmt, statement);
  return create->replace ? strVal(llast(create->funcname)) : nullptr;
}

Oid narrowed_type(Node* statement) {
  List* name = narrowed_type_name(statement);
  return name != NIL ? typenameTypeId(nullptr, makeTypeNameFromNameList(name)) : InvalidOid;
}

bool alters_or_drops(CommandTag tag) {
  const std::string_view name = GetCommandTagName(tag);
  return name.starts_with("ALTER ") || name.starts_with("DROP ");
}

bool may_touch_expressions(CommandTag tag) {
  constexpr auto objects = std::to_array<std::string_view>(
      {"CAST", "COLLATION", "DOMAIN", "EXTENSION", "FUNCTION", "OPERATOR", "OWNED", "ROUTINE",
       "SCHEMA", "TEXT SEARCH CONFIGURATION", "TYPE"});
  const std::string_view name = GetCommandTagName(tag);
  return alters_or_drops(tag) && std::ranges::count(objects, name.substr(name.find(' ') + 1)) > 0;
}

Oid own_relation(RangeVar* name) {
  const Oid relation = RangeVarGetRelid(name, NoLock, true);
  const bool is_own =
      OidIsValid(relation) && has_privs_of_role(GetUserId(), pg::owner_of(relation));
  return is_own ? relation : InvalidOid;
}

}  // namespace journal::define
