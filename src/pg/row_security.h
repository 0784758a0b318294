// Asking a table's policies about a row, with no statement that scans or writes the table.
//
// The policies are taken as PostgreSQL has stored them, and never printed and parsed again. So they
// mean what they mean in a query on the table: they need no USAGE on the schemas that they name,
// and their subqueries are bound by the privileges and policies of the tables that those read.
#pragma once

#include "pg/memory.h"

namespace journal::pg {

// It can be cached for as long as the table exists, and shared by roles: its plan follows changes
// of the role, the policies and the columns. The table must be locked at each use.
class RowSecurity {
 public:
  // In the current memory context. The plan goes when that does.
  static RowSecurity* make(Oid table);

  // Whether a SELECT by the current role, under the active snapshot, would return this row. The
  // values are in the order of the table's columns. Raises 42501 if the role may not read the
  // table.
  bool shows(const Datum* values, const bool* nulls);

 private:
  Oid table_ = InvalidOid;
  SPIPlanPtr plan_ = nullptr;
};

// The values of a row, in the order of its table's columns.
struct RowValues {
  const Datum* values = nullptr;
  const bool* nulls = nullptr;
};

// Evaluates the policies for one command without starting the executor, as PL/pgSQL does a simple
// expression. It can be cached and shared as RowSecurity can. It checks no privilege on the table.
class SimplePolicies {
 public:
  static SimplePolicies* make(Oid table, CmdType command);

  // True if the policies let the current role's statement find the row `before` by its key, and
  // store the row `after`. A command that has only one of the two ignores the other.
  //
  // False is no verdict: the caller must run the statement. That is also the answer for a policy
  // that has a subquery or a volatile function, or reads a generated column, a system column or the
  // whole row.
  bool pass(RowValues before, RowValues after);
  // False if the policies have turned out to be of that sort, so that asking is a waste.
  bool may_pass() const { return not_simple_for_ != GetUserId(); }

 private:
  static Node* parse(ParseState* parser, ParamRef* reference);

  Oid table_ = InvalidOid;
  CmdType command_ = CMD_SELECT;
  Oid not_simple_for_ = InvalidOid;
  SPIPlanPtr plan_ = nullptr;
};

// The columns, counted from 0, that the table's SELECT policies read: those that bind the current
// role, or those of all roles. There are none while row-level security is disabled.
Bitmapset* columns_in_active_policies(Oid table);
Bitmapset* columns_in_any_policy(Oid table);

// The conditions of those policies, in which the table is the first range table entry.
Node* active_policy_condition(Oid table);
Node* all_policy_conditions(Oid table);

}  // namespace journal::pg
