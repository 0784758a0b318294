#include "fold/program.h"

#include "fold/purity.h"
#include "pg/error.h"

extern "C" {
#include <rewrite/rewriteHandler.h>
}

namespace journal::fold {
namespace {

using catalog::EventType;
using catalog::Kind;

Reducer compile(Owner& owner, const Kind& kind, const EventType& type) {
  const auto what = [&](const char* part) {
    return psprintf("%s of \"%s\"", part, type.name.data());
  };
  const auto expression = [&](Purpose purpose, const char* text, const char* part) {
    return Expression::compile(owner, &kind, purpose, text, type.search_path, what(part));
  };
  Reducer reducer{};
  reducer.type = &type;
  reducer.erased = expression(json_from_event, type.erased, "erased");
  reducer.upcast = Expression::compile(owner, &kind, json_from_event, type.upcast_data,
                                       type.upcast_search_path, what("the upcast"));
  // With its table gone, the history can still be read and erased.
  if (kind.is_entity && !kind.has_table()) return reducer;

  reducer.require = expression(rule, type.require, "require");
  if (!kind.is_entity && (type.on_create || type.on_update || type.delete_when)) {
    refuse_reducer_on_stream(kind, type.name);
  }
  // A type that is upcast is folded by the reducers of the type that it becomes.
  if (type.upcast_to != nullptr) return reducer;
  reducer.on_create =
      SetList::compile(owner, kind, type.on_create, type.search_path, what("on_create"));
  reducer.on_update =
      SetList::compile(owner, kind, type.on_update, type.search_path, what("on_update"));
  reducer.delete_when = expression(condition, type.delete_when, "delete_when");
  return reducer;
}

void mark_managed(const Reducer& reducer, std::span<bool> managed) {
  for (const SetList* list : {reducer.on_create, reducer.on_update}) {
    if (list == nullptr) continue;
    for (const Assignment& assignment : list->assignments) {
      managed[assignment.column()] = true;
      assignment.mark_columns_read(managed);
    }
  }
  if (reducer.delete_when != nullptr) reducer.delete_when->mark_columns_read(managed);
}

// The first type whose on_create leaves the column alone or reads it.
const EventType* type_that_needs_default(const Program& program, int column) {
  const auto read = pg::make_array<bool>(program.managed.size());
  for (const Reducer& reducer : program.reducers) {
    if (reducer.on_create == nullptr) continue;
    for (const Assignment& assignment : reducer.on_create->assignments)
      assignment.mark_columns_read(read);
    if (read[column] || !reducer.on_create->sets(column)) return reducer.type;
  }
  return nullptr;
}

void load_default(Owner& owner, const Kind& kind, Program& program, int column) {
  const EventType* dependent = type_that_needs_default(program, column);
  program.starts_from_default[column] = dependent != nullptr;
  Node* tree = build_column_default(kind.table.relation, column + 1);
  if (tree == nullptr) return;

  if (const char* fault = judge(tree).fault) {
    if (dependent == nullptr) return;
    const char* name = NameStr(TupleDescAttr(kind.table.columns, column)->attname);
    pg::Error(pg::Code::bad_definition,
              "on_create of \"%s\" leaves the managed column \"%s\" to its default, which %s",
              dependent->name.data(), name, fault)
        .about(kind.name)
        .hint("Set the column in on_create, give it a constant default, or use it in no reducer.")
        .raise();
  }
  owner.meet({.formats = true, .locale = true, .user_code = true}, pg::safe_search_path);
  const NullableDatum value = pg::make<Expression>(&kind, tree, true, pg::safe_search_path)
                                  ->evaluate(owner, {store::Event{}});
  program.start.values[column] = value.value;
  program.start.nulls[column] = value.isnull;
}

void load_columns(Owner& owner, const Kind& kind, Program& program) {
  const int count = kind.table.columns->natts;
  program.managed = pg::make_array<bool>(count);
  program.starts_from_default = pg::make_array<bool>(count);
  program.start = store::Row::blank(kind);
  for (const Reducer& reducer : program.reducers) mark_managed(reducer, program.managed);
  for (int i = 0; i < count; ++i) {
    if (i == kind.key.column || i == kind.version_column) {
      program.managed[i] = true;
    } else if (program.managed[i]) {
      load_default(owner, kind, program, i);
    }
  }
}

}  // namespace

Fields Reducer::fields_read() const {
  Fields fields = 0;
  for (const SetList* list : {on_create, on_update}) {
    if (list == nullptr) continue;
    for (const Assignment& assignment : list->assignments) fields |= assignment.fields_read();
  }
  for (const Expression* expression : {delete_when, upcast}) {
    if (expression != nullptr) fields |= expression->fields_read();
  }
  return fields;
}

void refuse_reducer_on_stream(const Kind& kind, std::string_view type) {
  pg::Error(pg::Code::bad_definition, "\"%s\" has a reducer, but a stream has no row",
            pg::clip(type))
      .about(kind.name)
      .hint("Leave out on_create, on_update and delete_when, or use journal.define_entity.")
      .raise();
}

Program Program::load(const Kind& kind) {
  Program program{};
  program.reducers = pg::make_array<Reducer>(kind.types.size());
  as_owner(kind, [&](Owner& owner) {
    std::ranges::transform(kind.types, program.reducers.begin(),
                           [&](const EventType& type) { return compile(owner, kind, type); });
    if (kind.has_table()) load_columns(owner, kind, program);
  });
  return program;
}

}  // namespace journal::fold
