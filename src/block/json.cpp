#include "block/json.h"

namespace journal::block {
namespace {

// A value begins with one number: its size times 8, plus its tag.
enum class Tag : uint8_t { string, number, no, yes, null, array, object };
constexpr int tag_bits = 3;

void write_head(Writer& output, Tag tag, uint64 size = 0) {
  output.varint(size << tag_bits | static_cast<uint64>(tag));
}

// A numeric is a sequence of 16-bit words, in the machine's byte order.
void write_numeric(Writer& output, const char* numeric) {
  const size_t count = VARSIZE_ANY_EXHDR(numeric) / sizeof(uint16);
  write_head(output, Tag::number, count);
  for (size_t i = 0; i < count; ++i) {
    uint16 word = 0;
    memcpy(&word, VARDATA_ANY(numeric) + i * sizeof word, sizeof word);
    output.byte(word & 0xFF);
    output.byte(word >> 8);
  }
}

void write_container(Writer& output, const JsonbContainer* container) {
  check_stack_depth();
  const uint32 size = JsonContainerSize(container);
  const bool is_object = JsonContainerIsObject(container);
  if (!JsonContainerIsScalar(container)) {
    write_head(output, is_object ? Tag::object : Tag::array, size);
  }
  const std::span entries(container->children, is_object ? 2 * size : size);
  const char* base = reinterpret_cast<const char*>(entries.data() + entries.size());
  uint32 end = 0;
  for (const JEntry entry : entries) {
    const uint32 start = end;
    JBE_ADVANCE_OFFSET(end, entry);
    if (JBE_ISSTRING(entry)) {
      write_head(output, Tag::string, end - start);
      output.add({base + start, end - start});
    } else if (JBE_ISNUMERIC(entry)) {
      write_numeric(output, base + INTALIGN(start));
    } else if (JBE_ISCONTAINER(entry)) {
      write_container(output, reinterpret_cast<const JsonbContainer*>(base + INTALIGN(start)));
    } else {
      write_head(output, JBE_ISNULL(entry)        ? Tag::null
                         : JBE_ISBOOL_TRUE(entry) ? Tag::yes
                                                  : Tag::no);
    }
  }
}

// Lays jsonb out as the server's convertToJsonb does, with no tree of JsonbValue in between. What
// it makes is well formed whatever the input is.
struct Builder {
  Reader input;
  int encoding;
  Writer& output;

  void align() {
    const size_t aligned = INTALIGN(output.size());
    memset(output.extend(sizeof(uint32)), 0, sizeof(uint32));
    output.truncate(aligned);
  }
  void store(size_t position, uint32 word) { memcpy(output.at(position), &word, sizeof word); }

  void numeric(uint64 count) {
    constexpr uint16 short_form = 0x8000;
    constexpr uint16 not_finite = 0xC000;
    constexpr uint16 base = 10'000;
    input.require(count >= 1 && count <= input.rest().size(), "A JSON number is malformed.");
    align();
    const size_t bytes = VARHDRSZ + count * sizeof(uint16);
    char* numeric = output.extend(bytes);
    SET_VARSIZE(numeric, bytes);
    size_t header_words = 1;
    for (size_t i = 0; i < count; ++i) {
      const uint8 low = input.byte();
      const auto word = static_cast<uint16>(low | input.byte() << 8);
      if (i == 0 && word < short_form) header_words = 2;
      // The server strips zeros from both ends, and its comparisons rely on that.
      const bool is_end = i == header_words || i == count - 1;
      input.require(i < header_words ? count >= header_words && (i > 0 || word < not_finite)
                                     : word < base && (word > 0 || !is_end),
                    "A JSON number is malformed.");
      memcpy(numeric + VARHDRSZ + i * sizeof word, &word, sizeof word);
    }
  }

  // Lookups search an object's keys by halves: shorter keys first, then in byte order.
  void key(std::optional<Bytes>& previous) {
    const uint64 head = input.varint();
    input.require(head % (1 << tag_bits) == 0, "A JSON key is not a string.");
    const Bytes text = string(head >> tag_bits);
    input.require(!previous || previous->size() < text.size() ||
                      (previous->size() == text.size() && *previous < text),
                  "JSON keys are out of order.");
    previous = text;
  }

  pg_attribute_always_inline Bytes string(uint64 size) {
    const Bytes text = input.take(size);
    require_text(input, text, encoding);
    output.add(text);
    return text;
  }

  void container(uint32 flags, uint64 size) {
    check_stack_depth();
    input.require(size <= input.rest().size() && size <= JB_CMASK, "It ends early.");
    const size_t keys = flags == JB_FOBJECT ? size : 0;
    align();
    const size_t header = output.size();
    output.extend((1 + keys + size) * sizeof(JEntry));
    store(header, flags | size);
    const size_t base = output.size();
    std::optional<Bytes> previous_key;
    for (size_t i = 0; i < keys + size; ++i) {
      const size_t start = output.size();
      JEntry type = JENTRY_ISSTRING;
      if (i < keys) {
        key(previous_key);
      } else {
        type = value();
      }
      input.require(output.size() - base <= JENTRY_OFFLENMASK, "A JSON value is too large.");
      const size_t place = i % JB_OFFSET_STRIDE == 0 ? (output.size() - base) | JENTRY_HAS_OFF
                                                     : output.size() - start;
      store(header + (1 + i) * sizeof(JEntry), type | place);
    }
  }

  pg_attribute_always_inline JEntry value() {
    const uint64 head = input.varint();
    const uint64 size = head >> tag_bits;
    switch (static_cast<Tag>(head % (1 << tag_bits))) {
      case Tag::string: string(size); return JENTRY_ISSTRING;
      case Tag::number: numeric(size); return JENTRY_ISNUMERIC;
      case Tag::no: return JENTRY_ISBOOL_FALSE;
      case Tag::yes: return JENTRY_ISBOOL_TRUE;
      case Tag::null: return JENTRY_ISNULL;
      case Tag::array: container(JB_FARRAY, size); return JENTRY_ISCONTAINER;
      case Tag::object: container(JB_FOBJECT, size); return JENTRY_ISCONTAINER;
    }
    input.require(false, "A JSON value has an unknown tag.");
    pg_unreachable();
  }
};

}  // namespace

void write_json(Writer& output, const Jsonb* json) { write_container(output, &json->root); }

Jsonb* read_json(Reader input, int encoding, Writer& scratch) {
  scratch.truncate(0);
  scratch.extend(VARHDRSZ);
  Builder builder{input, encoding, scratch};
  const auto tag = static_cast<Tag>(Reader(input).byte() % (1 << tag_bits));
  if (tag == Tag::array || tag == Tag::object) {
    builder.value();
  } else {
    builder.container(JB_FARRAY | JB_FSCALAR, 1);
  }
  input.require(builder.input.at_end(), "A JSON value is followed by more.");
  auto* json = static_cast<Jsonb*>(memcpy(palloc(scratch.size()), scratch.at(0), scratch.size()));
  SET_VARSIZE(json, scratch.size());
  if (encoding == GetDatabaseEncoding()) return json;
  // Conversion changes the lengths of keys, and so their order.
  const Bytes text =
      converted(JsonbToCString(nullptr, &json->root, 0), encoding, GetDatabaseEncoding());
  return DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text.data())));
}

}  // namespace journal::block
