#include "pg/value.h"

#include "pg/memory.h"

namespace journal::pg {

Value::Value(Texts values) : type(TEXTARRAYOID), is_null(false) {
  const auto datums = make_array<Datum>(values.size());
  std::ranges::transform(values, datums.begin(), text_datum);
  datum = PointerGetDatum(construct_array(datums.data(), static_cast<int>(datums.size()), TEXTOID,
                                          -1, false, TYPALIGN_INT));
}

std::span<const Value> elements_of(Datum array) {
  ArrayType* whole = DatumGetArrayTypeP(array);
  const auto elements = make_array<Value>(ArrayGetNItems(ARR_NDIM(whole), ARR_DIMS(whole)));
  ArrayIterator iterator = array_create_iterator(whole, 0, nullptr);
  for (size_t i = 0; i < elements.size(); ++i) {
    Value& element = elements[i];
    element.type = ARR_ELEMTYPE(whole);
    array_iterate(iterator, &element.datum, &element.is_null);
  }
  return elements;
}

Texts texts_of(Datum array) {
  const std::span<const Value> elements = elements_of(array);
  const auto texts = make_array<std::string_view>(elements.size());
  std::ranges::transform(elements, texts.begin(), [](Value text) {
    if (text.is_null) elog(ERROR, "an array of names holds a NULL");
    return view(text.datum);
  });
  return texts;
}

Texts as_set(Texts some, Texts more) {
  const auto names = make_array<std::string_view>(some.size() + more.size());
  std::ranges::copy(more, std::ranges::copy(some, names.begin()).out);
  std::ranges::sort(names);
  return names.first(unique(names) - names.begin());
}

}  // namespace journal::pg
