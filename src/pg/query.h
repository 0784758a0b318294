// SQL from C++. Results are copied into the current memory context.
#pragma once

#include "pg/value.h"

namespace journal::pg {

struct Row {
  Datum* values;
  bool* nulls;

  template <class T>
  T get(int column) const {
    if (nulls[column]) elog(ERROR, "column %d of a journal query is NULL", column + 1);
    return from_datum<T>(values[column]);
  }
  template <class T>
  Maybe<T> maybe(int column) const {
    return maybe_from_datum<T>(values[column], nulls[column]);
  }
};

struct Rows : std::span<Row> {
  uint64 processed = 0;
};

enum class Sees : uint8_t {
  // What a statement in a volatile function sees. It may write or lock.
  new_statement,
  // The calling statement's snapshot.
  caller,
  // All that is committed now, at any isolation level, as catalogs are read.
  latest,
  // The same, for a statement that writes or locks.
  latest_for_write,
};

// A statement with a cached plan, run as the current role under the current search path.
class Statement {
 public:
  constexpr explicit Statement(const char* sql) : sql_(sql) {}
  Rows run(std::span<const Value> parameters, Sees sees = Sees::new_statement);
  Rows run(std::initializer_list<Value> parameters, Sees sees = Sees::new_statement) {
    return run(std::span(parameters.begin(), parameters.size()), sees);
  }
  // Leaves the AFTER triggers queued for the AfterTriggerEndQuery of the caller.
  Rows run_without_firing(std::span<const Value> parameters);
  // A statement in a memory context, whose plan goes when the context does.
  static Statement* make(const char* sql);

 private:
  const char* sql_;
  SPIPlanPtr plan_ = nullptr;
};

// A statement over the extension's own tables, run by pg::as_extension. Declare it static.
class Query {
 public:
  constexpr explicit Query(const char* sql) : statement_(sql) {}
  Rows run(std::initializer_list<Value> parameters = {}, Sees sees = Sees::new_statement);

 private:
  Statement statement_;
};

// Runs text once, as the current role.
Rows execute(const char* sql, std::span<const Value> parameters = {},
             Sees sees = Sees::new_statement);

// The same for text that names one of the extension's own tables, run by pg::as_extension.
Rows execute_as_extension(const char* sql, std::span<const Value> parameters, Sees sees);
inline Rows execute_as_extension(const char* sql, std::initializer_list<Value> parameters,
                                 Sees sees) {
  return execute_as_extension(sql, std::span(parameters.begin(), parameters.size()), sees);
}

}  // namespace journal::pg
