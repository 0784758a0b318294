#include "write/drafts.h"

#include "catalog/meta.h"
#include "common/error.h"
#include "common/limits.h"
#include "fold/restart.h"
#include "pg/json.h"
#include "store/provenance.h"
#include "write/stamp.h"

namespace journal::write {
namespace {

using store::Field;

[[noreturn]] void refuse_events(const char* path, const char* expected) {
  Error(Code::invalid_data, "events at %s: expected %s", path, expected)
      .with("path", path)
      .with("expected", expected)
      .hint(R"(Pass events as [{"type": "OrderPlaced", "data": {...}}, ...].)")
      .raise();
}

Draft draft_of(const JsonbValue& element, size_t index) {
  if (element.type != jbvBinary || !JsonContainerIsObject(element.val.binary.data)) {
    refuse_events(psprintf("$[%zu]", index), "an object");
  }
  JsonbContainer* object = element.val.binary.data;
  const std::optional<JsonbValue> type = pg::member(object, "type");
  std::optional<JsonbValue> data = pg::member(object, "data");
  if (!type || type->type != jbvString) refuse_events(psprintf("$[%zu].type", index), "a string");
  if (JsonContainerSize(object) != (data ? 2 : 1)) {
    refuse_events(psprintf("$[%zu]", index), "no members but type and data");
  }
  return {pg::view(*type), data ? JsonbValueToJsonb(&*data) : pg::empty_object()};
}

}  // namespace

Error violation_error(const char* what, const schema::Violation& violation) {
  return Error(Code::invalid_data, "%s at %s: expected %s", what, pg::clip(violation.path, 300),
               pg::clip(violation.expected, 300))
      .with("path", violation.path)
      .with("expected", violation.expected);
}

std::span<const Draft> drafts_of(Jsonb* events) {
  if (!pg::is_array(events)) refuse_events("$", "an array");
  const size_t count = JB_ROOT_COUNT(events);
  if (count > limits::batch_events) {
    Error(Code::limit_exceeded, "a batch has more than %zu events", limits::batch_events)
        .with("limit", int64{limits::batch_events})
        .with("actual", static_cast<int64>(count))
        .raise();
  }
  const auto drafts = pg::make_array<Draft>(count);
  JsonbIterator* iterator = JsonbIteratorInit(&events->root);
  JsonbValue element;
  JsonbIteratorNext(&iterator, &element, true);
  for (size_t i = 0; i < count; ++i) {
    CHECK_FOR_INTERRUPTS();
    JsonbIteratorNext(&iterator, &element, true);
    drafts[i] = draft_of(element, i);
  }
  return drafts;
}

void check_data(catalog::Kind& kind, const catalog::EntityId& id, const catalog::EventType& type,
                Jsonb* data, size_t index) {
  const schema::Schema* schema = kind.schema_of(type);
  if (schema == nullptr) return;
  if (const auto violation = schema::check(*schema, data)) {
    violation_error(psprintf("data of \"%s\"", type.name.data()), *violation)
        .about(kind.name, id.text)
        .with("type", type.name)
        .with("index", static_cast<int64>(index))
        .raise();
  }
}

const catalog::EventType* check_draft(catalog::Kind& kind, const catalog::EntityId& id,
                                      const Draft& draft, size_t index) {
  const catalog::EventType* type = kind.find_type(draft.type);
  if ((type == nullptr || !type->is_defined) && !kind.any_type) {
    Error(Code::unknown_event, "there is no event type \"%s\"", pg::clip(draft.type))
        .about(kind.name, id.text)
        .with("type", draft.type)
        .raise();
  }
  if (draft.type.empty() || draft.type.size() > limits::name_bytes) {
    Error(draft.type.empty() ? Code::invalid_data : Code::limit_exceeded,
          "a type's name must have 1 to %zu bytes", limits::name_bytes)
        .about(kind.name, id.text)
        .raise();
  }
  limits::check_json("data", draft.data, limits::data_bytes);
  if (type != nullptr) check_data(kind, id, *type, draft.data, index);
  return type;
}

void check_against_meta_schema(Jsonb* meta) {
  if (const schema::Schema* schema = catalog::meta_definition().schema) {
    if (const auto violation = schema::check(*schema, meta))
      violation_error("meta", *violation).raise();
  }
}

Jsonb* checked_meta(Jsonb* given) {
  Jsonb* meta = stamped(store::meta_over_current(given));
  check_against_meta_schema(meta);
  return meta;
}

Jsonb* meta_of_built_in() {
  const char* role = GetUserNameFromId(GetSessionUserId(), false);
  Jsonb* own = pg::JsonBuilder().object().member("role", role).end_object().finish();
  return fold::with_restart_mark_of(own,
                                    pg::merged(stamped(store::meta_over_current(nullptr)), own));
}

}  // namespace journal::write
