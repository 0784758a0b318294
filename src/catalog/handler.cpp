#include "catalog/handler.h"

#include "catalog/cache.h"
#include "common/error.h"
#include "pg/compat.h"

extern "C" {
#include <parser/parse_func.h>
#include <pgstat.h>
#include <utils/varlena.h>
}

namespace journal::catalog {
namespace {

bool fits(Oid function, Signature signature) {
  return get_func_prokind(function) == PROKIND_FUNCTION && !get_func_retset(function) &&
         (!OidIsValid(signature.result) || get_func_rettype(function) == signature.result);
}

}  // namespace

Oid find_handler(std::string_view name, Signature signature, const char* definition) {
  const auto count = static_cast<int>(signature.arguments.size());
  const auto refuse = [&](const char* fault) {
    Error(Code::bad_definition, "%s: %s", definition, fault)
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

  if (!fits(function, signature)) {
    refuse(psprintf("%s does not return what a handler must", handler_name(function)));
  }
  if (isAnyTempNamespace(get_func_namespace(function))) refuse("its handler is temporary");
  return function;
}

const char* handler_name(Oid function) {
  const char* name = get_func_name(function);
  if (name == nullptr) return nullptr;
  return quote_qualified_identifier(get_namespace_name(get_func_namespace(function)), name);
}

Oid stored_handler(const char* name, Signature signature) {
  List* parts = NIL;
  if (!SplitIdentifierString(pstrdup(name), '.', &parts) || list_length(parts) != 2) {
    return InvalidOid;
  }
  const Oid schema = get_namespace_oid(static_cast<char*>(linitial(parts)), true);
  const oidvector* arguments =
      buildoidvector(signature.arguments.data(), static_cast<int>(signature.arguments.size()));
  const Oid function =
      GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, PointerGetDatum(lsecond(parts)),
                      PointerGetDatum(arguments), ObjectIdGetDatum(schema));
  return OidIsValid(function) && fits(function, signature) ? function : InvalidOid;
}

// What the function's language keeps between calls. A SQL function keeps plans there and never
// checks them again, so it serves only while all that they depend on stays the same.
struct Handler::Prepared {
  FmgrInfo function;
  uint64 relation_changes;
  const char* search_path;
  // Bounds what a language leaves in the context with each call.
  int calls_left;
};

Handler::Handler(const char* stored_name, Signature signature, const char* definition)
    : name_(pstrdup(stored_name)), definition_(pstrdup(definition)) {
  const auto arguments = pg::make_array<Oid>(signature.arguments.size());
  std::ranges::copy(signature.arguments, arguments.begin());
  signature_ = {arguments, signature.result};
}

Oid Handler::oid() {
  const uint64 now = generation();
  if (generation_ == now) return function_;
  allowed_role_ = InvalidOid;
  // A function that was renamed under a running call is still the one.
  if (name_ != nullptr && !SearchSysCacheExists1(PROCOID, ObjectIdGetDatum(function_))) {
    function_ = stored_handler(name_, signature_);
  }
  if (!OidIsValid(function_)) {
    Error(Code::bad_definition, "%s: the function %s is gone", definition_, name_)
        .hint("Create it again, or name another with replace => true.")
        .raise();
  }
  generation_ = now;
  return function_;
}

void Handler::require_execute() {
  const Oid function = oid();
  if (allowed_role_ == GetUserId()) return;
  const AclResult allowed = pg::function_privilege(function, GetUserId());
  if (allowed != ACLCHECK_OK) aclcheck_error(allowed, OBJECT_FUNCTION, get_func_name(function));
  allowed_role_ = GetUserId();
  if (idle_ != nullptr) idle_->calls_left = 0;
}

// While it is in use, the prepared function belongs to the transaction. So an error frees it, and a
// nested call prepares another.
Handler::Prepared* Handler::take_prepared() {
  if (Prepared* idle = std::exchange(idle_, nullptr)) {
    if (idle->calls_left > 0 && idle->relation_changes == relation_changes() &&
        strcmp(idle->search_path, namespace_search_path) == 0) {
      MemoryContextSetParent(idle->function.fn_mcxt, CurTransactionContext);
      return idle;
    }
    MemoryContextDelete(idle->function.fn_mcxt);
  }
  return pg::build_under(CurTransactionContext, "journal handler", [&] {
    auto* fresh =
        pg::make<Prepared>(FmgrInfo{}, relation_changes(), pstrdup(namespace_search_path), 10'000);
    fmgr_info(function_, &fresh->function);
    return fresh;
  });
}

NullableDatum Handler::call(std::initializer_list<Datum> arguments) {
  check_stack_depth();
  require_execute();
  const std::pair checked(generation_, allowed_role_);
  Prepared* prepared = take_prepared();

  auto* call = static_cast<FunctionCallInfo>(palloc(SizeForFunctionCallInfo(arguments.size())));
  InitFunctionCallInfoData(*call, &prepared->function, static_cast<short>(arguments.size()),
                           InvalidOid, nullptr, nullptr);
  int position = 0;
  for (const Datum argument : arguments) call->args[position++] = {argument, false};

  PgStat_FunctionCallUsage usage;
  pgstat_init_function_usage(call, &usage);
  const Datum result = FunctionCallInvoke(call);
  pgstat_end_function_usage(&usage, true);

  --prepared->calls_left;
  // A nested call may have left its own behind, or have checked the function anew for another role
  // or generation. The plans in this one were made before that check, so it is not kept.
  if (idle_ == nullptr && checked == std::pair(generation_, allowed_role_)) {
    MemoryContextSetParent(prepared->function.fn_mcxt, memory_);
    idle_ = prepared;
  } else {
    MemoryContextDelete(prepared->function.fn_mcxt);
  }
  return {result, call->isnull};
}

}  // namespace journal::catalog
