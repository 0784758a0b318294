// One call of a SQL function: its arguments in, its result out.
#pragma once

#include "pg/value.h"

namespace journal::pg {

// The rows of a set-returning function. They spill to disk past work_mem.
class ResultSet {
 public:
  explicit ResultSet(ReturnSetInfo* info) : info_(info) {}
  void add(std::initializer_list<Value> row) const;
  void add(const Datum* values, const bool* nulls) const;
  TupleDesc descriptor() const { return info_->setDesc; }

 private:
  ReturnSetInfo* info_;
};

class Call {
 public:
  explicit Call(FunctionCallInfo info) : info_(info) {}

  // NULL is INVALID_DATA, under the argument's declared name.
  template <class T>
  T required(int position) const {
    if (info_->args[position].isnull) refuse_null(position);
    return from_datum<T>(info_->args[position].value);
  }
  template <class T>
  Maybe<T> optional(int position) const {
    return maybe_from_datum<T>(info_->args[position].value, info_->args[position].isnull);
  }
  // A polymorphic argument, with the type it has in this call. It may not be NULL.
  Value any(int position) const {
    return {get_fn_expr_argtype(info_->flinfo, position), required<Datum>(position)};
  }

  Datum result(Value value) const {
    info_->isnull = value.is_null;
    return value.datum;
  }
  // The result of a function or procedure that has OUT parameters.
  Datum result_row(std::initializer_list<Value> row) const;
  // After adding the rows, return `done`.
  ResultSet result_set() const;
  static constexpr Datum done = 0;

  FunctionCallInfo info() const { return info_; }

 private:
  [[noreturn]] void refuse_null(int position) const;

  FunctionCallInfo info_;
};

}  // namespace journal::pg
