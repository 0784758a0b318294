#include "catalog/handler.h"

#include "pg/compat.h"
#include "pg/error.h"

extern "C" {
#include <parser/parse_func.h>
#include <pgstat.h>
#include <utils/varlena.h>
}

namespace journal::catalog {

Oid find_handler(std::string_view name, Signature signature, const char* definition) {
  const auto count = static_cast<int>(signature.arguments.size());
  const auto refuse = [&](const char* fault) {
    pg::Error(pg::Code::bad_definition, "%s: %s", definition, fault)
        .hint("Name a function %s%s%s.",
              funcname_signature_string("f", count, NIL, signature.arguments.data()),
              OidIsValid(signature.result) ? " RETURNS " : "",
              OidIsValid(signature.result) ? format_type_be(signature.result) : "")
        .raise();
  };

  Oid function = InvalidOid;
  pg::rewording(
      [&] {
        List* parts = textToQualifiedNameList(DatumGetTextPP(pg::text_datum(name)));
        function = LookupFuncName(parts, count, signature.arguments.data(), false);
      },
      [&](const ErrorData& error) { refuse(pg::clip(error.message, 500)); });

  if (get_func_prokind(function) != PROKIND_FUNCTION || get_func_retset(function) ||
      (OidIsValid(signature.result) && get_func_rettype(function) != signature.result)) {
    refuse(psprintf("%s does not return what a handler must", handler_name(function)));
  }
  if (isAnyTempNamespace(get_func_namespace(function))) refuse("its handler is temporary");
  return function;
}

const char* handler_name(Oid function) {
  return quote_qualified_identifier(get_namespace_name(get_func_namespace(function)),
                                    get_func_name(function));
}

NullableDatum Handler::call(std::initializer_list<Datum> arguments) {
  const AclResult allowed = pg::function_privilege(function_, GetUserId());
  if (allowed != ACLCHECK_OK) aclcheck_error(allowed, OBJECT_FUNCTION, get_func_name(function_));
  check_stack_depth();

  FmgrInfo function;
  fmgr_info(function_, &function);
  auto* call = static_cast<FunctionCallInfo>(palloc(SizeForFunctionCallInfo(arguments.size())));
  InitFunctionCallInfoData(*call, &function, static_cast<short>(arguments.size()), InvalidOid,
                           nullptr, nullptr);
  int position = 0;
  for (const Datum argument : arguments) call->args[position++] = {argument, false};

  PgStat_FunctionCallUsage usage;
  pgstat_init_function_usage(call, &usage);
  const Datum result = FunctionCallInvoke(call);
  pgstat_end_function_usage(&usage, true);
  return {result, call->isnull};
}

}  // namespace journal::catalog
