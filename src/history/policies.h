// Asking the policies about a row or a stream's event that is at hand, which costs a fraction of a
// statement.
//
// Each of these is true only if the current role's statement would have got past the privileges and
// the policies. False is no verdict: the caller then runs the statement, and so gets PostgreSQL's
// own answer and error.
#pragma once

#include "history/history.h"
#include "history/row_table.h"

namespace journal::history {

// `row` takes the place of the history's, or is null for a delete.
inline AclMode privilege_to_store(const History& history, const Row* row) {
  return row == nullptr ? ACL_DELETE : history.row ? ACL_UPDATE : ACL_INSERT;
}

// Under the active snapshot.
bool plainly_shows(catalog::Kind& kind, const Access& access, const Row& row);
bool plainly_shows(catalog::Kind& kind, const Access& access, const pg::Tuple& stream_event);

// These judge as a new statement.
bool plainly_accepts(const History& history, const RowTable& table, const Access& access,
                     const Row* row);
bool plainly_accepts(catalog::Kind& kind, const Access& access, const store::Event& stream_event);

}  // namespace journal::history
