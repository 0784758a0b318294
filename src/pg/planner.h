// The planner's interface for foreign scans, in one spelling for PostgreSQL 15 to 18.
#pragma once

#include "pg/postgres.h"

extern "C" {
#include <commands/explain.h>
#include <foreign/fdwapi.h>
#include <optimizer/optimizer.h>
#include <optimizer/pathnode.h>
#if PG_VERSION_NUM >= 180000
#include <commands/explain_format.h>
#endif
}

namespace journal::pg {

struct PathFacts {
  double rows;
  Cost startup_cost;
  Cost total_cost;
  List* order;
  Relids required_outer;
  List* notes;
};

inline void add_foreign_path(PlannerInfo* root, RelOptInfo* relation, const PathFacts& facts) {
#if PG_VERSION_NUM >= 180000
  ForeignPath* path = create_foreignscan_path(root, relation, nullptr, facts.rows, 0,
                                              facts.startup_cost, facts.total_cost, facts.order,
                                              facts.required_outer, nullptr, NIL, facts.notes);
#elif PG_VERSION_NUM >= 170000
  ForeignPath* path = create_foreignscan_path(root, relation, nullptr, facts.rows,
                                              facts.startup_cost, facts.total_cost, facts.order,
                                              facts.required_outer, nullptr, NIL, facts.notes);
#else
  ForeignPath* path = create_foreignscan_path(root, relation, nullptr, facts.rows,
                                              facts.startup_cost, facts.total_cost, facts.order,
                                              facts.required_outer, nullptr, facts.notes);
#endif
  add_path(relation, &path->path);
}

inline bool is_descending(const PathKey& key) {
#if PG_VERSION_NUM >= 180000
  return key.pk_cmptype == COMPARE_GT;
#else
  return key.pk_strategy == BTGreaterStrategyNumber;
#endif
}

}  // namespace journal::pg
