#include "pg/value.h"

#include "pg/error.h"

namespace journal::pg {

Value::Value(Texts values) : type(TEXTARRAYOID), is_null(false) {
  const auto datums = make_array<Datum>(values.size());
  std::ranges::transform(values, datums.begin(), text_datum);
  datum = PointerGetDatum(construct_array(datums.data(), static_cast<int>(datums.size()), TEXTOID,
                                          -1, false, TYPALIGN_INT));
}

Texts texts_of(Datum array) {
  Datum* datums = nullptr;
  bool* nulls = nullptr;
  int count = 0;
  deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &datums, &nulls,
                    &count);
  const auto texts = make_array<std::string_view>(count);
  for (int i = 0; i < count; ++i) {
    if (nulls[i]) Error(Code::invalid_data, "element %d of the array is NULL", i + 1).raise();
    texts[i] = view(datums[i]);
  }
  return texts;
}

}  // namespace journal::pg
