#include "store/trimmed_heads.h"

#include "pg/json.h"
#include "pg/query.h"
#include "pg/row_security.h"

namespace journal::store {
namespace {

constexpr Fields in_directory = bit_of(Field::seq) | bit_of(Field::kind) |
                                bit_of(Field::entity_id) | bit_of(Field::version) |
                                bit_of(Field::recorded_at);

pg::Vector<PolicyInput> beyond_directory(Node* conditions) {
  pg::Vector<PolicyInput> inputs;
  for (const PolicyInput& input : inputs_of(conditions)) {
    if ((bit_of(input.field) & in_directory) == 0) inputs.push_back(input);
  }
  return inputs;
}

const char* name_of(Field field) { return PolicyInput{field, std::nullopt}.name(); }

// Null if there is none.
Jsonb* member_of(Jsonb* object, std::string_view key) {
  std::optional<JsonbValue> value = pg::member(&object->root, key);
  return value ? JsonbValueToJsonb(&*value) : nullptr;
}

}  // namespace

pg::Vector<PolicyInput> inputs_to_keep(const catalog::Kind& kind) {
  if (kind.is_entity) return {};
  return beyond_directory(pg::all_policy_conditions(kind.events.oid));
}

void keep_trimmed_head(const Event& event, std::span<const PolicyInput> inputs) {
  static pg::Query insert("INSERT INTO journal_private.lives VALUES ($1, $2, $3, $4)");
  pg::JsonBuilder record;
  pg::Vector<std::string_view> kept;
  record.object();
  for (int i = 0; i < field_count; ++i) {
    const auto field = static_cast<Field>(i);
    const auto is_whole = [&](const PolicyInput& input) {
      return input.field == field && !input.member;
    };
    if (field != Field::data && std::ranges::any_of(inputs, is_whole)) {
      pg::Value value(field_types[i], event[field], event.is_null(field));
      record.member(kept.push_back(name_of(field)), value);
      continue;
    }
    if (std::ranges::count(inputs, field, &PolicyInput::field) == 0) continue;
    Jsonb* whole = DatumGetJsonbP(event[field]);
    if (!pg::is_object(whole)) continue;
    record.key(name_of(field)).object();
    for (const PolicyInput& input : inputs) {
      if (input.field != field || !input.member) continue;
      kept.push_back(input.name());
      if (Jsonb* value = member_of(whole, *input.member)) record.member(*input.member, value);
    }
    record.end_object();
  }
  record.member("kept", pg::Texts(kept)).end_object();
  insert.run({event.kind(), event.entity_id(), event.version(), record.finish()});
}

bool restore_trimmed_head(const catalog::Kind& kind, Event& event) {
  static pg::Query read(R"(
    SELECT kept.* FROM journal_private.lives l, jsonb_populate_record(NULL::journal.event, last_row) kept
    WHERE l.kind = $1 AND l.entity_id = $2 AND l.version = $3
      AND NOT EXISTS (SELECT FROM unnest($4) input
                      WHERE last_row->'kept' ?| ARRAY[input, split_part(input, '.', 1)] IS NOT true))");
  const pg::Vector<PolicyInput> inputs =
      beyond_directory(pg::active_policy_condition(kind.events.oid));
  if (inputs.empty()) return true;
  pg::Vector<std::string_view> names;
  for (const PolicyInput& input : inputs) names.push_back(input.name());
  const pg::Rows rows =
      read.run({kind.name, event.entity_id(), event.version(), pg::Texts(names)}, pg::Sees::caller);
  if (rows.empty()) return false;
  for (const PolicyInput& input : inputs) {
    const int column = static_cast<int>(input.field);
    event.set(input.field, rows[0].values[column], rows[0].nulls[column]);
  }
  return true;
}

void erase_trimmed_head(const catalog::Kind& kind, std::string_view entity_id,
                        pg::Callback<bool(std::string_view, Jsonb*)> is_left) {
  static pg::Query values(R"(
    SELECT name, path, last_row #> path
    FROM journal_private.lives, jsonb_array_elements_text(last_row->'kept') name,
         array_remove(regexp_match(name, '^([^.]*)(?:\.(.*))?$'), NULL) path
    WHERE kind = $1 AND entity_id = $2 AND name ~ '^(data|meta)' AND last_row #> path IS NOT NULL)");
  static pg::Query drop(R"(
    UPDATE journal_private.lives SET last_row = jsonb_set(last_row #- $4, '{kept}', (last_row->'kept') - $3)
    WHERE kind = $1 AND entity_id = $2)");
  for (const pg::Row& row : values.run({kind.name, entity_id}, pg::Sees::latest)) {
    const auto name = row.get<std::string_view>(0);
    if (is_left(name, row.get<Jsonb*>(2))) continue;
    drop.run({kind.name, entity_id, name, {TEXTARRAYOID, row.values[1]}},
             pg::Sees::latest_for_write);
  }
}

void erase_trimmed_heads_with_meta(const catalog::Kind& kind, Jsonb* match) {
  static pg::Query drop(
      "DELETE FROM journal_private.lives WHERE kind = $1 AND last_row->'meta' @> $2");
  if (!kind.is_entity) drop.run({kind.name, match}, pg::Sees::latest_for_write);
}

}  // namespace journal::store
