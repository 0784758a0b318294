#include "pg/result_set.h"

namespace journal::pg {
namespace {

struct SplitRow {
  static constexpr size_t max_columns = 32;
  std::array<Datum, max_columns> values{};
  std::array<bool, max_columns> nulls{};

  SplitRow(std::initializer_list<Value> row, TupleDesc descriptor) {
    if (row.size() != static_cast<size_t>(descriptor->natts) || row.size() > max_columns) {
      raise_mismatch();
    }
    std::ranges::transform(row, values.begin(), &Value::datum);
    std::ranges::transform(row, nulls.begin(), &Value::is_null);
  }
};

// The query's own context would round each row up to a power of two, and the page faults for that
// memory cost 6% of a load of 1,000 events. PostgreSQL 18 avoids them in the same way. A query may
// call a function once for each row of a table, so all of its calls share one context.
MemoryContext context_for_rows(MemoryContext query) {
  static constexpr const char* name = "journal rows";
  for (MemoryContext child = query->firstchild; child != nullptr; child = child->nextchild) {
    if (strcmp(child->name, name) == 0) return child;
  }
  return GenerationContextCreate(query, name, ALLOCSET_DEFAULT_SIZES);
}

}  // namespace

void raise_mismatch() { elog(ERROR, "the journal library does not match the installed extension"); }

void ResultSet::add(std::initializer_list<Value> row) const {
  const SplitRow split(row, descriptor());
  add(split.values.data(), split.nulls.data());
}

void ResultSet::add(const Datum* values, const bool* nulls) const {
  tuplestore_putvalues(info_->setResult, descriptor(), const_cast<Datum*>(values),
                       const_cast<bool*>(nulls));
}

Datum result_row(FunctionCallInfo call, std::initializer_list<Value> row) {
  TupleDesc descriptor = nullptr;
  if (get_call_result_type(call, nullptr, &descriptor) != TYPEFUNC_COMPOSITE) {
    elog(ERROR, "the function does not return a row");
  }
  SplitRow split(row, descriptor);
  return HeapTupleGetDatum(
      heap_form_tuple(BlessTupleDesc(descriptor), split.values.data(), split.nulls.data()));
}

ResultSet result_set(FunctionCallInfo call) {
  // The executor's own descriptor spares a catalog lookup, and also fits a set of scalars.
  InitMaterializedSRF(call, MAT_SRF_USE_EXPECTED_DESC | MAT_SRF_BLESS);
  auto* info = reinterpret_cast<ReturnSetInfo*>(call->resultinfo);
  tuplestore_end(info->setResult);
  info->setResult = in_context(context_for_rows(info->econtext->ecxt_per_query_memory), [&] {
    return tuplestore_begin_heap((info->allowedModes & SFRM_Materialize_Random) != 0, false,
                                 work_mem);
  });
  return ResultSet(info);
}

}  // namespace journal::pg
