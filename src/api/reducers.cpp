// The functions that compiled reducers call.
#include "api/call.h"
#include "fold/rewrite.h"

namespace journal::api {

namespace {

Datum member_as(Call call, Oid type) {
  const NullableDatum number =
      fold::number_member(call.required<Jsonb*>(0), call.required<Text>(1), type);
  return call.result({type, number.value, number.isnull});
}

}  // namespace

Datum numeric_member(Call call) { return member_as(call, NUMERICOID); }
Datum integer_member(Call call) { return member_as(call, INT4OID); }
Datum bigint_member(Call call) { return member_as(call, INT8OID); }

Datum timeless(Call call) {
  fold::refuse_clock_words(call.required<Text>(0));
  return call.required<Datum>(0);
}

Datum timeless_fields(Call call) {
  auto* json = call.required<Jsonb*>(0);
  JsonbValue value;
  JsonbToJsonbValue(json, &value);
  fold::refuse_clock_words(value, &call.required<Jsonb*>(1)->root);
  return call.result(json);
}

}  // namespace journal::api
