#include "fold/program.h"

#include "common/error.h"
#include "fold/purity.h"

extern "C" {
#include <rewrite/rewriteHandler.h>
}

namespace journal::fold {
namespace {

using catalog::EventType;
using catalog::Kind;

// For an error message. It reads the types anew, because `kind` may have come without them.
const char* type_that_needs_default(Owner& owner, const Kind& kind, int column) {
  for (const EventType& type : catalog::load_event_types(kind.name, kind.is_defined)) {
    ColumnUse use(kind);
    use.add(Reducer::compile(owner, kind, type));
    if (use.needs_default(column)) return type.name.data();
  }
  return "";
}

void load_default(Owner& owner, const Kind& kind, const Columns& columns, int column) {
  Node* tree = kind.table.default_of(column);
  if (tree == nullptr) return;

  if (const char* fault = judge(tree).fault) {
    if (!columns.starts_from_default[column]) return;
    const char* name = kind.table.column_name(column);
    Error(Code::bad_definition,
          "on_create of \"%s\" leaves the managed column \"%s\" to its default, which %s",
          type_that_needs_default(owner, kind, column), name, fault)
        .about(kind.name)
        .hint("Set the column in on_create, give it a constant default, or use it in no reducer.")
        .raise();
  }
  owner.meet({.formats = true, .locale = true, .user_code = true}, pg::safe_search_path);
  const NullableDatum value = pg::make<Expression>(&kind, tree, true, pg::safe_search_path)
                                  ->evaluate(owner, {store::Event{}});
  columns.start.values[column] = value.value;
  columns.start.nulls[column] = value.isnull;
}

}  // namespace

ColumnUse::ColumnUse(const Kind& kind)
    : counts_(pg::make_array<Counts>(kind.table.columns->natts)) {
  for (int i = 0; i < std::ssize(counts_); ++i)
    counts_[i].used = kind.is_bookkeeping(i) || kind.always_managed[i] ? 1 : 0;
}

void ColumnUse::count(const Reducer& reducer, int step) {
  const auto read = pg::make_array<bool>(counts_.size());
  const auto add_reads = [&](int Counts::*count) {
    for (size_t i = 0; i < read.size(); ++i) counts_[i].*count += read[i] ? step : 0;
  };
  const auto add_assignments = [&](const SetList* list, int Counts::*count) {
    if (list == nullptr) return;
    for (const Assignment& assignment : list->assignments) {
      counts_[assignment.column()].*count += step;
      assignment.mark_columns_read(read);
    }
  };
  if (reducer.on_create != nullptr) creators_ += step;
  add_assignments(reducer.on_create, &Counts::set_on_create);
  add_reads(&Counts::read_on_create);
  add_assignments(reducer.on_update, &Counts::used);
  if (reducer.delete_when != nullptr) reducer.delete_when->mark_columns_read(read);
  add_reads(&Counts::used);
  pfree(read.data());
}

std::span<bool> ColumnUse::managed() const {
  const auto managed = pg::make_array<bool>(counts_.size());
  std::ranges::transform(counts_, managed.begin(),
                         [](const Counts& each) { return each.used + each.set_on_create > 0; });
  return managed;
}

Columns Columns::load(Owner& owner, const Kind& kind, const ColumnUse& use) {
  const int count = kind.table.columns->natts;
  const Columns columns{use.managed(), history::Row::blank(kind), pg::make_array<bool>(count)};
  for (int i = 0; i < count; ++i) {
    if (!columns.managed[i] || kind.is_bookkeeping(i)) continue;
    columns.starts_from_default[i] = use.needs_default(i);
    if (columns.starts_from_default[i] || !kind.always_managed[i])
      load_default(owner, kind, columns, i);
  }
  return columns;
}

Reducer Reducer::compile(Owner& owner, const Kind& kind, const EventType& type) {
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

Fields Reducer::fields_read() const {
  // The seq of a built-in event tells which column changes apply to it.
  Fields fields = type->built_in != catalog::BuiltIn::no ? store::bit_of(store::Field::seq) : 0;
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
  Error(Code::bad_definition, "\"%s\" has a reducer, but a stream has no row", pg::clip(type))
      .about(kind.name)
      .hint("Leave out on_create, on_update and delete_when, or use journal.define_entity.")
      .raise();
}

Program Program::load(const Kind& kind) {
  Program program{};
  program.reducers = pg::make_array<Reducer>(kind.types.size());
  as_owner(kind, [&](Owner& owner) {
    std::ranges::transform(kind.types, program.reducers.begin(), [&](const EventType& type) {
      return Reducer::compile(owner, kind, type);
    });
    if (!kind.has_table()) return;
    ColumnUse use(kind);
    for (const Reducer& reducer : program.reducers) use.add(reducer);
    static_cast<Columns&>(program) = Columns::load(owner, kind, use);
  });
  return program;
}

}  // namespace journal::fold
