// The journal's errors, as SQL raises and lists them.
#include "api/call.h"
#include "pg/json.h"

namespace journal::api {

// Inside a rule, the kind and the id come before the detail, as two more arguments.
Datum reject(Call call) {
  const auto name = call.required<Text>(0);
  for (const Code code : {Code::rejected_not_found, Code::rejected_bad_request,
                          Code::rejected_forbidden, Code::rejected_conflict}) {
    if (name != Text(facts(code).name).substr(strlen("REJECTED_"))) continue;
    Error error(code, "%s", call.required<const char*>(1));
    const bool is_in_rule = call.info()->nargs == 5;
    if (is_in_rule) error.about(call.required<Text>(2), call.required<Text>(3));
    if (Jsonb* detail = call.optional<Jsonb*>(is_in_rule ? 4 : 2))
      error.with_json("detail", pg::json_text(detail));
    error.raise();
  }
  Error(Code::invalid_data, "\"%s\" is no rejection code", pg::clip(name))
      .with("argument", "code")
      .hint("Use NOT_FOUND, BAD_REQUEST, FORBIDDEN or CONFLICT.")
      .raise();
}

Datum error_codes(Call call) {
  const pg::ResultSet result = call.result_set();
  for (const CodeFacts& code : all_codes()) {
    result.add({code.sqlstate, code.name, code.http_status, code.meaning, code.hint});
  }
  return Call::done;
}

}  // namespace journal::api
