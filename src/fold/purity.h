// Whether an expression gives the same answer next year in another session.
#pragma once

#include "fold/owner.h"

namespace journal::fold {

struct Purity {
  Needs needs;
  // Null if it is pure, else what makes it impure: "calls now()".
  const char* fault = nullptr;
  bool may_read_tables = false;
  // The tables and views that its subqueries name.
  List* relations = NIL;
};

// Whether current_setting, current_user and session_user count as faults.
enum class Session : bool { is_hidden, may_be_read };

Purity judge(Node* expression, Session session = Session::is_hidden);

// Raises 42501 unless every function and type in it is built in. `what` names it in the error.
void refuse_users_code(Node* expression, const char* what);

// A call of jsonb_populate_record, jsonb_to_record or their forms for sets.
struct RecordFromJson {
  FuncExpr* call;
  // Null at the call itself if it is the FROM clause around it that lists the fields.
  TupleDesc fields;
};
std::optional<RecordFromJson> record_from_json(Node* node);

// True if reading this type from text can read the clock, as 'now'::timestamptz does.
bool input_may_read_clock(Oid type);

}  // namespace journal::fold
