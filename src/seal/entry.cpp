#include "seal/entry.h"

#include <bit>

#include "pg/utf8.h"
#include "seal/json_text.h"

namespace journal::seal {
namespace {

using store::Event;
using store::Field;

constexpr char event_tag = 'E';
constexpr char audit_tag = 'A';
constexpr char rewrite_tag = 'W';
constexpr char removal_tag = 'R';

// Every value starts with a byte that says whether it is there.
void add_value(ByteWriter& writer, Oid type, Datum value, bool is_null) {
  constexpr uint64 unix_epoch = (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY;
  writer.byte(is_null ? 0 : 1);
  if (is_null) return;
  if (type == TEXTOID) {
    write_string(writer, pg::in_utf8(pg::view(value)));
  } else if (type == UUIDOID) {
    writer.add(bytes_of(*DatumGetUUIDP(value)));
  } else {
    writer.big_endian<8>(DatumGetUInt64(value) + (type == TIMESTAMPTZOID ? unix_epoch : 0));
  }
}

void add_field(ByteWriter& writer, const Event& event, Field field) {
  add_value(writer, store::field_types[static_cast<size_t>(field)], event[field],
            event.is_null(field));
}

// Gives the hash of a prefix and in_utf8 of a text, for a text that comes in pieces.
class LongTextHash {
 public:
  explicit LongTextHash(Bytes prefix) { hash_.add(prefix); }

  void add(std::string_view piece) {
    const Bytes bytes =
        is_unconverted_ ? piece : pg::in_context(scratch_, [&] { return pg::in_utf8(piece); });
    is_unconverted_ = is_unconverted_ || bytes.find(pg::unconverted_mark) != Bytes::npos;
    hash_.add(bytes);
    MemoryContextReset(scratch_);
  }
  Hash finish() {
    MemoryContextDelete(scratch_);
    return hash_.finish();
  }

 private:
  pg::Sha256Stream hash_;
  MemoryContext scratch_ = pg::make_context("journal seal text");
  bool is_unconverted_ = false;
};

}  // namespace

Salts Salts::from_seed(Bytes seed) { return std::bit_cast<Salts>(pg::sha256(seed)); }

Salts Salts::from_stored(Bytes stored) { return ByteReader(stored).object<Salts>(); }

Hash EventHasher::salted(const Event& event, Field payload, Printed& last) {
  if (event.is_null(payload)) return pg::sha256(writer_.bytes());
  const Datum value = pg::detoasted(event[payload]);
  if (const Bytes stored = pg::view(value); stored != last.stored.bytes()) {
    std::optional<LongTextHash> long_hash;
    const auto drain = [&] {
      if (!long_hash) long_hash.emplace(writer_.bytes());
      long_hash->add(last.text.bytes());
      last.text.truncate(0);
    };
    last.stored.truncate(0);
    add_json_text(last.text.truncate(0), DatumGetJsonbP(value), drain);
    if (long_hash) {
      drain();
      return long_hash->finish();
    }
    last.stored.add(stored);
  }
  return pg::sha256(writer_.add(pg::in_utf8(last.text.bytes())).bytes());
}

EventEntry EventHasher::entry(const Event& event, const Salts& salts) {
  EventEntry entry{.tag = event_tag};
  writer_.truncate(0).big_endian<8>(event.seq());
  writer_.bytes().copy(entry.seq_bytes.data(), entry.seq_bytes.size());
  add_field(writer_.truncate(0), event, Field::erased_at);
  writer_.bytes().copy(entry.erased_at.data(), entry.erased_at.size());

  writer_.truncate(0);
  for (const Field field :
       {Field::id, Field::kind, Field::entity_id, Field::version, Field::recorded_at,
        Field::command_id, Field::correlation_id, Field::cause_seq}) {
    add_field(writer_, event, field);
  }
  entry.header = pg::sha256(writer_.bytes());

  // The type goes with the data, because an erasure that upcasts changes both.
  add_field(writer_.truncate(0).add(bytes_of(salts.data)), event, Field::type);
  entry.data = salted(event, Field::data, data_);
  writer_.truncate(0).add(bytes_of(salts.meta));
  entry.meta = salted(event, Field::meta, meta_);
  return entry;
}

Hash audit_leaf(const pg::Row& row) {
  ByteWriter writer;
  writer.byte(audit_tag);
  int column = 0;
  for (const Oid type : {UUIDOID, TIMESTAMPTZOID, TEXTOID, TEXTOID, TEXTOID, TEXTOID, TEXTOID}) {
    add_value(writer, type, row.values[column], row.nulls[column]);
    ++column;
  }
  return leaf_hash(writer.bytes());
}

Bytes Change::entry() const {
  ByteWriter writer;
  writer.byte(rewrite ? rewrite_tag : removal_tag).add(bytes_of(audit_id));
  if (rewrite) return writer.add(rewrite->before.bytes()).add(rewrite->after.bytes()).bytes();
  write_string(writer, kind);
  uint64 previous = 0;
  for (const Removal& removal : removals) {
    writer.varint(removal.seq - std::exchange(previous, removal.seq)).add(bytes_of(removal.leaf));
  }
  return writer.bytes();
}

std::optional<Change> Change::parse(Bytes entry) {
  ByteReader reader(entry);
  const uint8 tag = reader.byte();
  Change change{reader.object<pg_uuid_t>()};
  if (tag == rewrite_tag) {
    change.rewrite = reader.object<Rewrite>();
  } else if (tag == removal_tag) {
    change.kind = read_string(reader);
    pg::Vector<Removal> removals;
    uint64 seq = 0;
    do {
      seq += reader.varint();
      removals.push_back({static_cast<int64>(seq), reader.object<Hash>()});
    } while (!reader.at_end());
    change.removals = removals;
  } else {
    return std::nullopt;
  }
  if (reader.was_short() || !reader.at_end()) return std::nullopt;
  return change;
}

}  // namespace journal::seal
