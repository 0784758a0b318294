// The part of Key that makes ids: from a caller's argument, from stored text, and from a row.
#include "catalog/key.h"
#include "common/error.h"
#include "common/limits.h"

extern "C" {
#include <access/detoast.h>
#include <utils/typcache.h>
}

namespace journal::catalog {
namespace {

bool is_string(Oid type) {
  return type == TEXTOID || type == VARCHAROID || type == BPCHAROID || type == NAMEOID ||
         type == UNKNOWNOID;
}

bool is_uuid_or_integer(Oid type) {
  return type == UUIDOID || type == INT2OID || type == INT4OID || type == INT8OID;
}

// These two spare the built-in types a look at the catalog.
Oid base_of(Oid type) { return type < FirstGenbkiObjectId ? type : getBaseType(type); }
bool is_row(Oid type) {
  return type == RECORDOID || (type >= FirstGenbkiObjectId && type_is_rowtype(type));
}

// The text of a row as record_out writes it, from the text of each field.
template <class FieldText>
Datum spell_row(size_t count, FieldText&& field_text) {
  StringInfoData row;
  initStringInfo(&row);
  for (size_t i = 0; i < count; ++i) {
    const std::string_view field = pg::view(field_text(i));
    const bool is_quoted = field.empty() || field.find_first_of("\"\\(), \t\n\v\f\r") != field.npos;
    appendStringInfoCharMacro(&row, i == 0 ? '(' : ',');
    if (is_quoted) appendStringInfoCharMacro(&row, '"');
    for (const char letter : field) {
      if (letter == '"' || letter == '\\') appendStringInfoCharMacro(&row, letter);
      appendStringInfoCharMacro(&row, letter);
    }
    if (is_quoted) appendStringInfoCharMacro(&row, '"');
  }
  appendStringInfoCharMacro(&row, ')');
  const Datum text = pg::text_datum({row.data, static_cast<size_t>(row.len)});
  pfree(row.data);
  return text;
}

}  // namespace

void Key::refuse(std::optional<std::string_view> id, const char* fault) const {
  Error(Code::id_mismatch, "the id %s", fault).about(kind_, id).raise();
}

Datum Key::checked_length(Datum text, bool is_any_length) const {
  if (!is_any_length) {
    const size_t bytes = toast_raw_datum_size(text) - VARHDRSZ;
    if (bytes > limits::id_bytes) {
      refuse(std::nullopt, psprintf("is longer than %zu bytes", limits::id_bytes));
    }
    if (bytes == 0) refuse("", "is empty");
  }
  return pg::detoasted(text);
}

// A text key is not given a date or a fraction, whose text the caller may have meant otherwise.
Datum Key::as_text(pg::Value id, bool takes_any_type) const {
  const Oid type = base_of(id.type);
  if (type == TEXTOID || type == VARCHAROID) return id.datum;
  if (type == BPCHAROID) return DirectFunctionCall1(rtrim1, id.datum);
  if (is_string(type) || is_uuid_or_integer(type)) {
    return CStringGetTextDatum(pg::printed(id.datum, type));
  }
  if (takes_any_type ? KeyType::fault_of(type) != nullptr : type != NUMERICOID) {
    refuse(std::nullopt,
           psprintf("is of type %s, not %s", format_type_be(type),
                    takes_any_type ? "text or the key's type" : "text, uuid or an integer"));
  }
  const Datum text = KeyType(type).spell(id.datum);
  // Drivers send large integers as numeric.
  if (!takes_any_type &&
      pg::view(text).find_first_not_of("-0123456789") != std::string_view::npos) {
    refuse(pg::view(text), "is not an integer");
  }
  return text;
}

// The fields of an id that is a row, or the text of one.
std::span<const pg::Value> Key::fields_of(pg::Value id) const {
  if (!is_row(id.type)) {
    const std::string_view text = pg::view(checked_length(as_text(id, true), true));
    pg::rewording(
        [&] {
          id.datum =
              OidInputFunctionCall(F_RECORD_IN, pg::c_string(text), RECORDOID, record_of_texts_);
        },
        [&](const ErrorData&) {
          refuse(pg::clip(text, limits::id_bytes),
                 psprintf("is not a row of %zu values, such as (north,42)", columns_.size()));
        });
  }
  HeapTupleHeader row = DatumGetHeapTupleHeader(id.datum);
  TupleDesc shape =
      lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(row), HeapTupleHeaderGetTypMod(row));
  pg::Vector<pg::Value> fields;
  for (int i = 0; i < shape->natts; ++i) {
    if (TupleDescAttr(shape, i)->attisdropped) continue;
    bool is_null = false;
    const Datum value = GetAttributeByNum(row, static_cast<AttrNumber>(i + 1), &is_null);
    if (is_null) refuse(std::nullopt, "has a NULL in it");
    fields.push_back({TupleDescAttr(shape, i)->atttypid, value});
  }
  if (fields.empty() || (!columns_.empty() && fields.size() != columns_.size())) {
    refuse(std::nullopt,
           psprintf("has %zu values, and the key has %zu", fields.size(), columns_.size()));
  }
  return fields;
}

Datum Key::parse_column(const Column& column, pg::Value given, bool is_any_length) const {
  const KeyType& type = column.type;
  const Oid given_type = base_of(given.type);
  const auto refuse_value = [&](Datum text, const char* fault) {
    refuse(pg::clip(pg::view(text), limits::id_bytes),
           columns_.size() > 1 ? psprintf("has a \"%s\" that %s", column.name, fault) : fault);
  };

  // Other values go by way of their text even if they are of the key's type, so that 1.0 and 1.00
  // give a new row the same key, which is also the one that a replay gives it.
  Datum value = given.datum;
  if (given_type != type.oid() || !is_uuid_or_integer(given_type)) {
    const bool takes_any_type = !type.is_text() && !is_uuid_or_integer(type.oid());
    const Datum text = checked_length(as_text(given, takes_any_type), is_any_length);
    std::optional<Datum> read = type.read(text);
    if (read && takes_any_type && !is_string(given_type) && given_type != type.oid()) {
      // The way back shows what was lost, as the hours of a timestamp are in a date.
      const KeyType source(given_type);
      const std::optional<Datum> back = source.read(type.spell(*read));
      if (!back || pg::view(source.spell(*back)) != pg::view(text)) read.reset();
    }
    if (!read) refuse_value(text, psprintf("is not a valid %s", format_type_be(type.oid())));
    value = read.value_or(0);
  }
  const std::optional<Datum> stored = type.fit(value);
  if (!stored) {
    refuse_value(
        type.spell(value),
        type.is_text()
            ? psprintf("is longer than the key's %d characters", type.modifier() - VARHDRSZ)
            : psprintf("does not fit %s", format_type_with_typemod(type.oid(), type.modifier())));
  }
  return stored.value_or(0);
}

EntityId Key::id_from(Datum* values) const {
  const auto spell = [&](size_t i) { return columns_[i].type.spell(values[i]); };
  const Datum text = columns_.size() == 1 ? spell(0) : spell_row(columns_.size(), spell);
  if (columns_.size() == 1 && columns_[0].type.is_text()) values[0] = text;
  return {pg::view(text), text, values};
}

EntityId Key::parse(pg::Value id, bool is_any_length) const {
  if (columns_.empty()) {
    if (!admits_every_value_ || !is_row(id.type)) {
      return EntityId::stored(checked_length(as_text(id, admits_every_value_), is_any_length));
    }
    const std::span<const pg::Value> fields = fields_of(id);
    const auto spell = [&](size_t i) { return pg::detoasted(as_text(fields[i], true)); };
    return EntityId::stored(fields.size() == 1 ? spell(0) : spell_row(fields.size(), spell));
  }

  const bool is_composite = columns_.size() > 1;
  if (is_composite && is_string(id.type)) checked_length(as_text(id, true), is_any_length);
  const std::span<const pg::Value> fields =
      is_composite || is_row(id.type) ? fields_of(id) : std::span(&id, 1);
  auto* values = static_cast<Datum*>(palloc(columns_.size() * sizeof(Datum)));
  for (size_t i = 0; i < columns_.size(); ++i) {
    values[i] = parse_column(columns_[i], fields[i], is_any_length || is_composite);
  }
  const EntityId parsed = id_from(values);
  checked_length(parsed.text_datum, is_any_length);
  return parsed;
}

EntityId Key::parse_stored(Datum text) const {
  const EntityId id = parse(text);
  if (id.text != pg::view(text)) {
    refuse(id.text, psprintf("is stored as \"%s\"", pg::clip(pg::view(text))));
  }
  return id;
}

EntityId Key::id_of(const Datum* row) const {
  auto* values = static_cast<Datum*>(palloc(columns_.size() * sizeof(Datum)));
  for (size_t i = 0; i < columns_.size(); ++i) values[i] = row[columns_[i].number];
  return id_from(values);
}

}  // namespace journal::catalog
