#include "pg/query.h"

#include "pg/role.h"

namespace journal::pg {
namespace {

Rows copy_result() {
  if (SPI_tuptable == nullptr) return {{}, SPI_processed};
  TupleDesc descriptor = SPI_tuptable->tupdesc;
  const auto rows = make_array<Row>(SPI_tuptable->numvals);
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i] = {make_array<Datum>(descriptor->natts).data(),
               make_array<bool>(descriptor->natts).data()};
    heap_deform_tuple(heap_copytuple(SPI_tuptable->vals[i]), descriptor, rows[i].values,
                      rows[i].nulls);
  }
  return {rows, SPI_processed};
}

Snapshot snapshot_for(Sees sees) {
  // For a table that is no catalog this is a new snapshot each time. Unlike GetLatestSnapshot it
  // is allowed during a parallel query.
  return sees >= Sees::latest ? GetCatalogSnapshot(InvalidOid) : InvalidSnapshot;
}

// Prepares the plan if there is none; `keep` makes it outlive this call.
Rows run_plan(const char* sql, SPIPlanPtr& kept_plan, bool keep, std::span<const Value> parameters,
              Sees sees, bool fire_triggers = true) {
  MemoryContext caller = CurrentMemoryContext;
  SPI_connect();
  const auto datums = make_array<Datum>(parameters.size());
  const auto nulls = make_array<char>(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    datums[i] = parameters[i].datum;
    nulls[i] = parameters[i].is_null ? 'n' : ' ';
  }

  SPIPlanPtr plan = kept_plan;
  if (plan == nullptr) {
    const auto types = make_array<Oid>(parameters.size());
    std::ranges::transform(parameters, types.begin(), &Value::type);
    plan = SPI_prepare(sql, static_cast<int>(types.size()), types.data());
    if (plan == nullptr) elog(ERROR, "%s: %s", SPI_result_code_string(SPI_result), sql);
    if (keep) {
      SPI_keepplan(plan);
      kept_plan = plan;
    }
  }

  const bool read_only = sees == Sees::caller || sees == Sees::latest;
  const int status = SPI_execute_snapshot(plan, datums.data(), nulls.data(), snapshot_for(sees),
                                          InvalidSnapshot, read_only, fire_triggers, 0);
  if (status < 0) elog(ERROR, "%s: %s", SPI_result_code_string(status), sql);
  const Rows rows = in_context(caller, copy_result);
  SPI_finish();
  return rows;
}

}  // namespace

Rows Statement::run(std::span<const Value> parameters, Sees sees) {
  return run_plan(sql_, plan_, true, parameters, sees);
}

Rows Statement::run_without_firing(std::span<const Value> parameters) {
  return run_plan(sql_, plan_, true, parameters, Sees::new_statement, false);
}

Statement* Statement::make(const char* sql) {
  auto* statement = pg::make<Statement>(pstrdup(sql));
  auto* callback = pg::make<MemoryContextCallback>();
  callback->arg = statement;
  callback->func = [](void* argument) {
    if (SPIPlanPtr plan = static_cast<Statement*>(argument)->plan_) SPI_freeplan(plan);
  };
  MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
  return statement;
}

Rows Query::run(std::initializer_list<Value> parameters, Sees sees) {
  Rows rows;
  as_extension([&] { rows = statement_.run(parameters, sees); });
  return rows;
}

Rows execute(const char* sql, std::span<const Value> parameters, Sees sees) {
  SPIPlanPtr none = nullptr;
  return run_plan(sql, none, false, parameters, sees);
}

Rows execute_as_extension(const char* sql, std::span<const Value> parameters, Sees sees) {
  Rows rows;
  as_extension([&] { rows = execute(sql, parameters, sees); });
  return rows;
}

}  // namespace journal::pg
