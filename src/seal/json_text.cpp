#include "seal/json_text.h"

#include "pg/json.h"

extern "C" {
#include <utils/json.h>
}

namespace journal::seal {
namespace {

void add_string(ByteWriter& writer, std::string_view text) {
  const auto is_special = [](unsigned char byte) {
    return byte < ' ' || byte == '"' || byte == '\\';
  };
  if (std::ranges::none_of(text, is_special)) {
    writer.byte('"').add(text).byte('"');
    return;
  }
  StringInfo escaped = makeStringInfo();
  escape_json(escaped, pg::c_string(text));
  writer.add({escaped->data, static_cast<size_t>(escaped->len)});
}

void add_scalar(ByteWriter& writer, const JsonbValue& value) {
  if (value.type == jbvString) {
    add_string(writer, pg::view(value));
  } else if (value.type == jbvNumeric) {
    char* digits =
        DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(value.val.numeric)));
    writer.add(digits);
    pfree(digits);
  } else {
    writer.add(value.type == jbvNull ? "null" : value.val.boolean ? "true" : "false");
  }
}

}  // namespace

void add_json_text(ByteWriter& writer, Jsonb* json, pg::Callback<void()> drain) {
  constexpr size_t full_bytes = size_t{1} << 20;
  const bool is_scalar = JB_ROOT_IS_SCALAR(json);
  JsonbIterator* iterator = JsonbIteratorInit(&json->root);
  JsonbValue value;
  bool needs_comma = false;
  while (const JsonbIteratorToken token = JsonbIteratorNext(&iterator, &value, false)) {
    CHECK_FOR_INTERRUPTS();
    if (writer.size() >= full_bytes) drain();
    const bool opens = token == WJB_BEGIN_OBJECT || token == WJB_BEGIN_ARRAY;
    const bool closes = token == WJB_END_OBJECT || token == WJB_END_ARRAY;
    if (needs_comma && !closes) writer.add(", ");
    needs_comma = !opens && token != WJB_KEY;
    if (!opens && !closes) {
      add_scalar(writer, value);
      if (token == WJB_KEY) writer.add(": ");
    } else if (token == WJB_BEGIN_OBJECT || token == WJB_END_OBJECT) {
      writer.byte(opens ? '{' : '}');
    } else if (!is_scalar) {
      writer.byte(opens ? '[' : ']');
    }
  }
}

}  // namespace journal::seal
