// journal.events, as a foreign table that reads the kinds' tables directly.
//
// A row that the caller may not read never leaves the scan, so no function, cast or operator in
// the query can see it, and there are no statistics to give it away. The planner never looks at
// an events table: it runs none of its owner's code, and fifty kinds plan as fast as one.
// The query's conditions only narrow the search. The executor still checks every one of them.
#pragma once

#include "pg/planner.h"
#include "store/search.h"

namespace journal::feed {

// What the planner tells the scan. The values of the conditions are the plan's fdw_exprs.
struct ViewPlan {
  // In seq order, or with NoMovementScanDirection in any.
  ScanDirection order;
  bool reads_seq;
  // A NULL seq would fail the query's conditions.
  bool settled_only;
  std::span<store::Condition> conditions;

  List* as_list() const;
  static ViewPlan of(const List* list);
};

void set_view_planning(FdwRoutine& routine);
void set_view_scanning(FdwRoutine& routine);

}  // namespace journal::feed
