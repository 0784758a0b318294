#include "projection/projection.h"

#include "catalog/cache.h"
#include "catalog/definition.h"
#include "catalog/definition_rows.h"
#include "common/error.h"
#include "common/settings.h"
#include "fold/fold.h"
#include "pg/query.h"
#include "pg/transaction.h"
#include "projection/event_array.h"
#include "store/provenance.h"

extern "C" {
#include <parser/parse_func.h>
#include <utils/varlena.h>
}

namespace journal::projection {
namespace {

using catalog::Kind;
using store::Event;

Projection from_row(const pg::Row& row) {
  const char* name = row.get<const char*>(0);
  const char* label = catalog::label("projection", name);
  std::optional<catalog::Handler> reset;
  if (const char* function = row.maybe<const char*>(7)) {
    reset.emplace(function, reset_signature(), label);
  }
  std::optional<catalog::Handler> on_forget;
  if (const char* function = row.maybe<const char*>(9)) {
    on_forget.emplace(function, on_forget_signature(), label);
  }
  return {.name = name,
          .label = label,
          .kinds = row.get<pg::Texts>(1),
          .types = row.maybe<pg::Texts>(2),
          .is_async = row.get<std::string_view>(3) == "async",
          .follows = row.get<bool>(4),
          .search_path = row.get<const char*>(5),
          .handler = {row.get<const char*>(6),
                      row.get<bool>(11) ? array_handler_signature() : handler_signature(), label},
          .reset = reset,
          .changed_by = DatumGetTransactionId(row.get<Datum>(8)),
          .on_forget = on_forget,
          .skipped_through = row.maybe<int64>(10).value_or(0),
          .takes_array = row.get<bool>(11)};
}

const char* describe(const Event& event) {
  return psprintf("version " INT64_FORMAT " of %s %s", event.version(), pg::clip(event.kind()),
                  pg::clip(event.entity_id()));
}

const char* describe(std::span<const Datum> array) {
  const char* first = describe(fields_of(array[0]));
  if (array.size() == 1) return first;
  return psprintf("%zu events from %s to %s", array.size(), first,
                  describe(fields_of(array.back())));
}

void add_error_context(void* argument) {
  const auto& call = *static_cast<HandlerCall*>(argument);
  errcontext("%s, at %s", call.projection.label,
             call.event != nullptr ? describe(*call.event) : describe(call.array));
}

void run_handler(HandlerCall call, catalog::Handler& handler,
                 std::initializer_list<Datum> arguments) {
  pg::set_search_path(call.projection.search_path);
  // No one event of an array is the cause of what its handler appends.
  store::with_provenance(
      call.event != nullptr ? store::caused_by(*call.event) : store::Provenance{}, [&] {
        ErrorContextCallback context{error_context_stack, add_error_context, &call};
        error_context_stack = &context;
        handler_calls.run(call, [&] { pg::as_new_statement([&] { handler.call(arguments); }); });
        error_context_stack = context.previous;
      });
}

}  // namespace

void Projection::handle(const Event& event, Datum argument, bool is_replay) {
  if (tracing) {
    trace("%s takes %s", label, describe(event));
  }
  run_handler({*this, is_replay, &event}, handler, {argument});
}

void Projection::handle_array(std::span<const Datum> events, bool is_replay) {
  if (tracing) trace("%s takes %s", label, describe(events));
  run_handler({*this, is_replay, nullptr, events}, handler, {array_of(events)});
}

void Projection::handle_erasure(const Event& event, Datum before, Datum after) {
  if (on_forget) run_handler({*this, false, &event}, *on_forget, {before, after});
}

catalog::Signature handler_signature() {
  return {{pg::make<Oid>(catalog::event_type()), 1}, VOIDOID};
}

catalog::Signature array_handler_signature() {
  return {{pg::make<Oid>(get_array_type(catalog::event_type())), 1}, VOIDOID};
}

bool names_array_handler(std::string_view name) {
  const auto exists = [&](catalog::Signature signature) {
    List* parts = textToQualifiedNameList(DatumGetTextPP(pg::text_datum(name)));
    return OidIsValid(LookupFuncName(parts, 1, signature.arguments.data(), true));
  };
  // A name that cannot be looked up is left to the check of a plain handler, which says why.
  bool is_array = false;
  pg::attempt_raising_transient(
      [&] { is_array = !exists(handler_signature()) && exists(array_handler_signature()); });
  return is_array;
}

catalog::Signature reset_signature() { return {{}, InvalidOid}; }

catalog::Signature on_forget_signature() {
  const auto arguments = pg::make_array<Oid>(2);
  std::ranges::fill(arguments, catalog::event_type());
  return {arguments, VOIDOID};
}

std::span<Projection> all() {
  static catalog::Cached<pg::Vector<Projection>> cached;
  return cached.get([] {
    const auto rows = catalog::definition_rows(
        {"projections",
         {"name", "kinds", "types", "mode", "follows", "search_path", "handler", "reset", "xmin",
          "on_forget", "skipped_through", "takes_array"}});
    pg::Vector<Projection> projections;
    for (const pg::Row& row : rows) projections.push_back(from_row(row));
    return projections;
  });
}

Projection* find(std::string_view name) {
  AcceptInvalidationMessages();
  const std::span<Projection> projections = all();
  const auto found = std::ranges::find(projections, name, &Projection::name);
  return found != projections.end() ? &*found : nullptr;
}

Projection& named(std::string_view name) {
  Projection* projection = find(name);
  if (projection == nullptr) {
    Error(Code::not_defined, "there is no %s", catalog::label("projection", name))
        .hint("Define it with journal.define_projection.")
        .raise();
  }
  return *projection;
}

void set_skipped_through(std::string_view name, int64 seq) {
  static pg::Query query(R"(
    UPDATE journal_private.projections SET skipped_through = $2
    WHERE name = $1 AND coalesce(skipped_through, 0) <> $2)");
  query.run({name, seq}, pg::Sees::latest_for_write);
}

std::span<Kind*> lock_kinds(pg::Texts names) {
  const auto kinds = pg::make_array<Kind*>(names.size());
  std::ranges::transform(names, kinds.begin(), [](std::string_view name) {
    return &catalog::lock_kind(name, catalog::Intent::read);
  });
  return kinds;
}

void require_ownership(pg::Texts kinds) {
  for (const Kind* kind : lock_kinds(kinds)) pg::require_ownership(kind->governing().oid);
}

void refuse_runaway(const char* what, size_t limit) {
  Error(Code::limit_exceeded, "projections appended %s than %zu events", what, limit)
      .with("limit", static_cast<int64>(limit))
      .hint("Look for a projection that handles what it appends, and narrow its types.")
      .raise();
}

Datum as_read(Kind& kind, Event event) {
  fold::upcast(kind, event);
  return event.composite().datum;
}

}  // namespace journal::projection
