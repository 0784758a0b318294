// The row that a keyed write has left, stored without what all such rows of its kind share.
//
// A key holds only the row's values, as JSON. It leaves out the id and the version, which it has
// anyway. The columns' names are stored once, as a layout in journal_private.row_layouts. A layout
// never changes, so an answer stays as it was through any migration. It also names the kind, and so
// a write that leaves no row has one too.
#pragma once

#include "history/history.h"

namespace journal::idempotency {

// Appends the value as to_jsonb would give it.
void append_json(StringInfo json, pg::Value value);

// Appends a comma and a JSON value for each column that must be stored. Returns the number of the
// layout, which it stores if it is new.
int32 pack_row(const history::History& history, StringInfo values);

// The stored layouts, as they are when this is made.
class RowLayouts {
 public:
  RowLayouts();

  // The row as to_jsonb gave it, or null if the write left none. The packed values are the
  // elements of `array` from the index `first` on.
  Jsonb* unpack_row(int32 layout, std::string_view entity_id, int64 version, Jsonb* array,
                    uint32 first) const;

  struct Number {
    int32 value;
    bool is_stored;
  };
  // The number that a layout has, or is to get.
  Number number_of(std::string_view kind, Jsonb* columns) const;

 private:
  struct Layout {
    int32 number;
    std::string_view kind;
    // Maps each column's name to the place of its value, or to a word for one that is left out.
    // Null for a write that leaves no row.
    Jsonb* columns;
  };

  const Layout* find(int32 number) const;

  pg::Vector<Layout> by_number_;
};

}  // namespace journal::idempotency
