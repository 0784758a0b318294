// A compiled on_create or on_update.
#pragma once

#include "fold/expression.h"

extern "C" {
#include <utils/typcache.h>
}

namespace journal::fold {

class Assignment {
 public:
  // With `earlier`, an assignment to the same column, this one changes a part of its result.
  Assignment(Parser& parser, const catalog::Kind& kind, const Target& target,
             const char* search_path, const Assignment* earlier);

  // The column's next value. Raises VALUE_MISMATCH if that is not the value the reducer gave.
  NullableDatum evaluate(Owner& owner, const Inputs& inputs) const;
  int column() const { return column_; }
  bool is_partial() const { return is_partial_; }
  void mark_columns_read(std::span<bool> columns) const;
  Fields fields_read() const {
    return value_->fields_read() | (store_ != nullptr ? store_->fields_read() : 0) |
           (earlier_ != nullptr ? earlier_->fields_read() : 0);
  }

 private:
  NullableDatum evaluate_alone(Owner& owner, const Inputs& inputs) const;
  bool is_kept(Owner& owner, const Inputs& inputs, NullableDatum stored) const;

  const catalog::Kind* kind_;
  int column_;
  bool is_partial_;
  const Assignment* earlier_;
  Expression* value_ = nullptr;
  // Where assigning can round or cut: the assignment, and its result cast back to the given type.
  Expression* store_ = nullptr;
  Expression* round_trip_ = nullptr;
  // A float's casts keep fewer digits than it has, so its text is a second way back.
  Expression* round_trip_as_text_ = nullptr;
  TypeCacheEntry* given_type_ = nullptr;
  bool comparable_as_bytes_ = false;
  // Set if `store_` only fits a numeric to this precision and scale. Seeing at a glance that one
  // fits already makes the replay of a running total 1.1 times as fast.
  int32 numeric_typmod_ = -1;
};

struct SetList {
  std::span<Assignment> assignments;

  // As Expression::qualify and Expression::compile.
  static const char* qualify(const catalog::Kind& kind, const char* source, const char* what);
  static SetList* compile(Owner& owner, const catalog::Kind& kind, const char* text,
                          const char* search_path, const char* what);

  bool sets(int column) const {
    return std::ranges::find(assignments, column, &Assignment::column) != assignments.end();
  }
};

}  // namespace journal::fold
