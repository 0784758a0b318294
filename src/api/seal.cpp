#include "api/call.h"
#include "seal/definition.h"
#include "seal/grow.h"
#include "seal/prove.h"
#include "seal/verify.h"

namespace journal::api {

Datum define_seal(Call call) {
  seal::define_seal(call.required<Text>(0), call.required<bool>(1));
  return Call::done;
}

Datum drop_seal(Call call) {
  seal::drop_seal(call.required<bool>(0));
  return Call::done;
}

Datum seal(Call call) { return call.result(seal::seal()); }

Datum verify_seal(Call call) {
  seal::verify(call.required<Text>(0), call.result_set());
  return Call::done;
}

Datum prove(Call call) {
  return call.result(seal::prove(call.required<int64>(0), call.required<Text>(1)));
}

}  // namespace journal::api
