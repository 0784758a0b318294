#include "import/sorter.h"

#include "pg/bytes.h"

extern "C" {
#include <port/pg_bswap.h>
#include <utils/tuplesort.h>
#include <utils/typcache.h>
}

namespace journal::importing {
namespace {

// A packed record is the kind, the id, a NUL and the rank, with numbers in big-endian order; then
// this; then the type, the data, the meta, and the PackedProvenance with its texts if there is one.
struct Fixed {
  int64 position;
  int64 version;
  TimestampTz recorded_at;
  pg_uuid_t id;
  uint32 type_bytes;
  uint32 data_bytes;
  uint32 meta_bytes;
  bool has_version;
  bool has_time;
  bool has_id;
  bool has_provenance;
};

// Most sources have none of it, and are spared its bytes.
struct PackedProvenance {
  pg_uuid_t command_id;
  pg_uuid_t correlation_id;
  TimestampTz erased_at;
  int64 cause_rank;
  int64 cause_version;
  uint32 cause_kind_bytes;
  uint32 cause_id_bytes;
  bool has_command;
  bool has_correlation;
  bool is_erased;
  bool has_cause;
  uint32 unused;
};

std::string_view json_bytes(const Jsonb* json) {
  if (json == nullptr) return {};
  return {reinterpret_cast<const char*>(json), VARSIZE(json)};
}

Datum pack(const Record& record) {
  const std::string_view data = json_bytes(record.data);
  const std::string_view meta = json_bytes(record.meta);
  const uint32 kind = pg_hton32(record.kind);
  const uint64 rank = pg_hton64(record.rank);
  const Fixed fixed{.position = record.position,
                    .version = record.version.value_or(0),
                    .recorded_at = record.recorded_at.value_or(0),
                    .id = record.id.value_or(pg_uuid_t{}),
                    .type_bytes = static_cast<uint32>(record.type.size()),
                    .data_bytes = static_cast<uint32>(data.size()),
                    .meta_bytes = static_cast<uint32>(meta.size()),
                    .has_version = record.version.has_value(),
                    .has_time = record.recorded_at.has_value(),
                    .has_id = record.id.has_value(),
                    .has_provenance = record.command_id || record.correlation_id ||
                                      record.erased_at || record.cause};
  const Cause cause = record.cause.value_or(Cause{});
  const PackedProvenance provenance{.command_id = record.command_id.value_or(pg_uuid_t{}),
                                    .correlation_id = record.correlation_id.value_or(pg_uuid_t{}),
                                    .erased_at = record.erased_at.value_or(0),
                                    .cause_rank = cause.rank,
                                    .cause_version = cause.version,
                                    .cause_kind_bytes = static_cast<uint32>(cause.kind.size()),
                                    .cause_id_bytes = static_cast<uint32>(cause.entity_id.size()),
                                    .has_command = record.command_id.has_value(),
                                    .has_correlation = record.correlation_id.has_value(),
                                    .is_erased = record.erased_at.has_value(),
                                    .has_cause = record.cause.has_value()};
  const std::array parts{pg::bytes_of(kind),
                         record.entity_id,
                         std::string_view("\0", 1),
                         pg::bytes_of(rank),
                         pg::bytes_of(fixed),
                         record.type,
                         data,
                         meta,
                         fixed.has_provenance ? pg::bytes_of(provenance) : std::string_view(),
                         cause.kind,
                         cause.entity_id};
  size_t size = VARHDRSZ;
  for (const std::string_view part : parts) size += part.size();
  char* packed = static_cast<char*>(palloc(size));
  SET_VARSIZE(packed, size);
  char* end = packed + VARHDRSZ;
  for (const std::string_view part : parts) end = std::copy(part.begin(), part.end(), end);
  return PointerGetDatum(packed);
}

// An aligned copy of the next bytes, or null for none.
void* copy_next(pg::ByteReader& from, size_t bytes) {
  return bytes == 0 ? nullptr : memcpy(palloc(bytes), from.take(bytes).data(), bytes);
}

std::string_view next_text(pg::ByteReader& from, size_t bytes) {
  return {static_cast<char*>(copy_next(from, bytes)), bytes};
}

Record unpack(std::string_view packed) {
  pg::ByteReader from(packed);
  Record record{};
  record.kind = pg_ntoh32(from.object<uint32>());
  record.entity_id = next_text(from, from.rest().find('\0') + 1).data();
  record.rank = static_cast<int64>(pg_ntoh64(from.object<uint64>()));
  const auto fixed = from.object<Fixed>();
  record.position = fixed.position;
  if (fixed.has_version) record.version = fixed.version;
  if (fixed.has_time) record.recorded_at = fixed.recorded_at;
  if (fixed.has_id) record.id = fixed.id;
  record.type = next_text(from, fixed.type_bytes);
  record.data = static_cast<Jsonb*>(copy_next(from, fixed.data_bytes));
  record.meta = static_cast<Jsonb*>(copy_next(from, fixed.meta_bytes));
  if (!fixed.has_provenance) return record;

  const auto provenance = from.object<PackedProvenance>();
  if (provenance.has_command) record.command_id = provenance.command_id;
  if (provenance.has_correlation) record.correlation_id = provenance.correlation_id;
  if (provenance.is_erased) record.erased_at = provenance.erased_at;
  if (provenance.has_cause) {
    record.cause = {provenance.cause_rank, provenance.cause_version,
                    next_text(from, provenance.cause_kind_bytes),
                    next_text(from, provenance.cause_id_bytes)};
  }
  return record;
}

uint32 kind_of(std::string_view packed) {
  return pg_ntoh32(pg::ByteReader(packed).object<uint32>());
}

}  // namespace

Sorter::Sorter() {
  TupleDesc columns = CreateTemplateTupleDesc(1);
  TupleDescInitEntry(columns, 1, "record", BYTEAOID, -1, 0);
  AttrNumber column = 1;
  Oid less = lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr;
  Oid collation = InvalidOid;
  bool nulls_first = false;
  state_ = tuplesort_begin_heap(columns, 1, &column, &less, &collation, &nulls_first, work_mem,
                                nullptr, TUPLESORT_NONE);
  in_ = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
  out_ = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
}

void Sorter::add(const Record& record) {
  ExecClearTuple(in_);
  in_->tts_values[0] = pack(record);
  in_->tts_isnull[0] = false;
  tuplesort_puttupleslot(state_, ExecStoreVirtualTuple(in_));
}

void Sorter::sort() {
  tuplesort_performsort(state_);
  advance();
}

void Sorter::advance() {
  bool is_null = false;
  next_ = tuplesort_gettupleslot(state_, true, false, out_, nullptr)
              ? pg::view(slot_getattr(out_, 1, &is_null))
              : std::string_view();
}

bool Sorter::has_more_of(uint32 kind) const { return !next_.empty() && kind_of(next_) == kind; }

std::span<const Record> Sorter::take_batch() {
  constexpr size_t batch_bytes = size_t{1} << 20;
  constexpr size_t batch_records = 1024;
  const uint32 kind = kind_of(next_);
  const auto records = pg::make_array<Record>(batch_records);
  size_t count = 0;
  for (size_t bytes = 0; count < batch_records && bytes < batch_bytes && has_more_of(kind);
       advance()) {
    bytes += next_.size();
    records[count++] = unpack(next_);
  }
  return records.first(count);
}

bool Sorter::continues(const Record& last) const {
  return has_more_of(last.kind) && last.entity_id == next_.data() + sizeof(last.kind);
}

void Sorter::close() { tuplesort_end(state_); }

}  // namespace journal::importing
