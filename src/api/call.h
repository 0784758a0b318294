// One call of a SQL function: its arguments in, its result out.
#pragma once

#include "common/error.h"
#include "pg/result_set.h"

namespace journal::api {

using Text = std::string_view;

// The least value that an argument may have. A lower one is INVALID_DATA.
struct AtLeast {
  int64 minimum;
};

class Call {
 public:
  explicit Call(FunctionCallInfo info) : info_(info) {}

  // NULL is INVALID_DATA, under the argument's declared name.
  template <class T>
  T required(int position) const {
    if (argument(position).isnull) refuse(position, "may not be NULL");
    return read<T>(position);
  }
  template <class T>
  pg::Maybe<T> optional(int position) const {
    if (argument(position).isnull) return {};
    return read<T>(position);
  }
  template <std::integral T>
  T required(int position, AtLeast bound) const {
    const T value = required<T>(position);
    if (value < bound.minimum)
      refuse(position, psprintf("must be at least " INT64_FORMAT, bound.minimum));
    return value;
  }

  template <std::integral T>
  std::optional<T> optional(int position, AtLeast bound) const {
    if (argument(position).isnull) return {};
    return required<T>(position, bound);
  }

  // A polymorphic argument, with the type it has in this call. It may not be NULL.
  pg::Value any(int position) const {
    return {get_fn_expr_argtype(info_->flinfo, position), required<Datum>(position)};
  }

  // The elements of an array, none of which may be NULL.
  std::span<const pg::Value> elements(int position) const;

  // An argument of type name[], sorted. Nothing if it is NULL.
  std::optional<pg::Texts> names(int position) const;

  // INVALID_DATA: the argument's declared name, then the fault.
  [[noreturn]] void refuse(int position, const char* fault) const;

  Datum result(pg::Value value) const {
    info_->isnull = value.is_null;
    return value.datum;
  }
  // The result of a function or procedure that has OUT parameters.
  Datum result_row(std::initializer_list<pg::Value> row) const {
    return pg::result_row(info_, row);
  }
  // After adding the rows, return `done`.
  pg::ResultSet result_set() const { return pg::result_set(info_); }
  static constexpr Datum done = 0;

  FunctionCallInfo info() const { return info_; }

 private:
  template <class T>
  T read(int position) const {
    if constexpr (std::is_same_v<T, pg::Texts>) elements(position);
    return pg::from_datum<T>(argument(position).value);
  }
  // A function that an older script declared may have fewer arguments than the library reads.
  const NullableDatum& argument(int position) const {
    if (position >= info_->nargs) pg::raise_mismatch();
    return info_->args[position];
  }

  FunctionCallInfo info_;
};

}  // namespace journal::api
