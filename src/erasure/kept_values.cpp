#include "erasure/kept_values.h"

#include "erasure/built_in.h"
#include "life/records.h"
#include "pg/json.h"
#include "pg/transaction.h"
#include "store/trimmed_heads.h"

namespace journal::erasure {

void erase_kept_values(catalog::Kind& kind, const catalog::EntityId& id, RemovedValues& removed,
                       Remains& remains) {
  if (!kind.is_entity) {
    // All of a meta may name people whom no policy asks about, and no erased form applies to it.
    return store::erase_trimmed_head(kind, id.text, [&](std::string_view name, Jsonb* value) {
      if (name == "meta" || removed.occur_in(value)) return false;
      remains.add("column", name, kind.name);
      return true;
    });
  }
  if (!kind.has_table()) return;
  std::optional<pg::Texts> listed;
  const auto erased_form = [&](Jsonb* last_row) {
    pg::JsonBuilder left;
    left.object();
    for (int i = 0; i < kind.table.columns->natts; ++i) {
      const std::string_view column = kind.table.column_name(i);
      std::optional<JsonbValue> value = pg::member(&last_row->root, column);
      if (!value) continue;
      if (value->type != jbvString) {
        left.member(column, static_cast<const char*>(nullptr));
        continue;
      }
      if (!listed) listed = listed_columns(kind, id.text);
      if (std::ranges::count(*listed, column) > 0 || removed.occur_in(JsonbValueToJsonb(&*value)))
        continue;
      left.member(column, pg::view(*value));
      remains.add("column", column, kind.name);
    }
    return left.end_object().finish();
  };
  pg::with_latest_snapshot([&] {
    for (auto end = life::first_record_from(kind, id, 0); end;
         end = life::first_record_from(kind, id, end->version + 1)) {
      CHECK_FOR_INTERRUPTS();
      Jsonb* left = erased_form(end->last_row);
      if (!pg::same_json(left, end->last_row))
        life::replace_record(kind, id.text_datum, {end->version, left});
    }
  });
}

}  // namespace journal::erasure
