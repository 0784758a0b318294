// One event, laid out as a row of an events table and as a journal.event.
#pragma once

#include "catalog/tables.h"
#include "pg/value.h"

namespace journal::store {

using catalog::Field;

// Its datums point into whatever it was made from.
struct Event {
  std::array<Datum, catalog::field_count> values;
  std::array<bool, catalog::field_count> nulls;

  Datum operator[](Field field) const { return values[static_cast<size_t>(field)]; }
  bool is_null(Field field) const { return nulls[static_cast<size_t>(field)]; }
  void set(Field field, Datum value, bool null = false) {
    values[static_cast<size_t>(field)] = value;
    nulls[static_cast<size_t>(field)] = null;
  }

  int64 seq() const { return DatumGetInt64((*this)[Field::seq]); }
  int64 version() const { return DatumGetInt64((*this)[Field::version]); }
  std::string_view kind() const { return pg::view((*this)[Field::kind]); }
  std::string_view entity_id() const { return pg::view((*this)[Field::entity_id]); }
  std::string_view type() const { return pg::view((*this)[Field::type]); }
  Jsonb* data() const { return DatumGetJsonbP((*this)[Field::data]); }
  Jsonb* meta() const { return DatumGetJsonbP((*this)[Field::meta]); }
  TimestampTz recorded_at() const { return DatumGetTimestampTz((*this)[Field::recorded_at]); }

  // From a slot over an events table.
  static Event of(TupleTableSlot* slot) {
    slot_getallattrs(slot);
    Event event;
    std::copy_n(slot->tts_values, catalog::field_count, event.values.begin());
    std::copy_n(slot->tts_isnull, catalog::field_count, event.nulls.begin());
    return event;
  }

  // A journal.event in the current memory context that points to nothing else.
  pg::Value composite() const;
  Jsonb* json() const;
};

}  // namespace journal::store
