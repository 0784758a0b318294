#include "tag/row_replay.h"

#include "fold/row_codec.h"
#include "pg/json.h"
#include "pg/transaction.h"
#include "store/events.h"

namespace journal::tag {

using catalog::BuiltIn;

BuiltIn built_in_type(const catalog::Kind& kind, std::string_view type) {
  if (!kind.is_entity) return BuiltIn::no;
  if (const catalog::EventType* known = kind.find_type(type); known && kind.is_defined) {
    return known->built_in;
  }
  const auto* found = std::ranges::find(catalog::built_in_types, type, catalog::name_of);
  return found != catalog::built_in_types.end() ? *found : BuiltIn::no;
}

Jsonb* row_json(fold::Owner& owner, catalog::Kind& kind, const history::Row* row) {
  if (row == nullptr) return nullptr;
  const fold::RowCodec& codec = kind.part<fold::RowCodec>();
  pg::Vector<int> columns;
  for (const int column : codec.columns()) columns.push_back(column);
  for (int column = 0; column < kind.table.columns->natts; ++column) {
    if (kind.key.contains(column)) columns.push_back(column);
  }
  return codec.encode(owner, *row, columns);
}

RowReplay::RowReplay(catalog::Kind& kind, const catalog::EntityId& id) : kind_(kind) {
  if (!kind.has_table()) return;
  fold_ = pg::make<fold::Fold>(kind);
  replayed_ = fold::Replayed::start(*fold_, kind.key.parse(id.text));
}

Jsonb* RowReplay::row_after(fold::Owner& owner, store::Event& event) {
  replayed_.version = event.version() - 1;
  if (fold_ != nullptr && replayed_.add(owner, *fold_, event) == fold::Fault::none) {
    return replayed_.state.exists ? row_json(owner, kind_, &replayed_.state.row) : nullptr;
  }
  const BuiltIn type = built_in_type(kind_, event.type());
  if (type == BuiltIn::deleted) return nullptr;
  if (type == BuiltIn::no || !pg::is_object(event.data())) return rows_.after;
  return type == BuiltIn::updated && rows_.after != nullptr ? pg::merged(rows_.after, event.data())
                                                            : event.data();
}

RowChange RowReplay::add(fold::Owner& owner, store::Event event) {
  Jsonb* after = row_after(owner, event);
  if (after != nullptr) {
    after = pg::in_context(memory_, [&] { return DatumGetJsonbPCopy(JsonbPGetDatum(after)); });
  }
  if (rows_.before != nullptr) pfree(rows_.before);
  return rows_ = {rows_.after, after};
}

Jsonb* replayed_row_json(fold::Owner& owner, catalog::Kind& kind, const catalog::EntityId& id) {
  RowReplay replay(kind, id);
  Jsonb* row = nullptr;
  MemoryContext scratch = pg::make_context("journal tags");
  pg::with_latest_snapshot([&] {
    store::Events(kind).history(id).each([&](const store::Event& event) {
      row = pg::in_context(scratch, [&] { return replay.add(owner, event).after; });
      MemoryContextReset(scratch);
      return true;
    });
  });
  MemoryContextDelete(scratch);
  return row;
}

}  // namespace journal::tag
