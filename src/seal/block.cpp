#include "seal/block.h"

namespace journal::seal {
namespace {

using pg::Sees;

#define SELECT_BLOCK                                                          \
  "SELECT number, after_seq, leaves, hash, seqs, checksums, frontier, seeds " \
  "FROM journal_private.seal_blocks "

std::optional<Block> block_in(const pg::Rows& rows) {
  if (rows.empty()) return std::nullopt;
  const pg::Row& row = rows[0];
  Block block{.number = row.get<int64>(0),
              .after_seq = row.get<int64>(1),
              .leaves = std::clamp<int32>(row.get<int32>(2), 0, block_leaves),
              .hash = ByteReader(row.get<Bytes>(3)).object<Hash>(),
              .checksums = Checksums(row.get<Bytes>(5)),
              .frontier = row.get<Bytes>(6),
              .seeds = row.get<Bytes>(7)};
  // Whatever the row holds, the result ascends and fits the block.
  for (ByteReader steps(row.get<Bytes>(4));
       !steps.at_end() && std::ssize(block.seqs) < block.leaves;) {
    const auto seq = static_cast<int64>(block.last_seq() + steps.varint());
    if (seq <= block.last_seq()) break;
    block.seqs.push_back(seq);
  }
  return block;
}

std::span<StoredChange> changes_in(const pg::Rows& rows) {
  pg::Vector<StoredChange> changes;
  for (const pg::Row& row : rows) {
    StoredChange& change =
        changes.push_back({row.get<int64>(0), row.get<int64>(1), row.get<Bytes>(2)});
    if (const auto salts = row.maybe<Bytes>(3)) change.salts = Salts::from_stored(*salts);
  }
  return {changes.data(), changes.size()};
}

}  // namespace

Checksums::Checksums(Bytes stored) : bytes_(stored.size()) {
  for (ByteReader reader(stored); !reader.at_end();)
    sums_.push_back({read_string(reader), reader.varint()});
}

void Checksums::make_room_for(Bytes kind) {
  constexpr size_t max_bytes = 640;
  constexpr size_t overhead = 9;
  if (bytes_ > max_bytes || std::ranges::find(sums_, kind, &Sum::kind) != sums_.end()) return;
  sums_.push_back({kind, 0});
  bytes_ += kind.size() + overhead;
}

void Checksums::add(Bytes kind, const Hash& leaf) {
  Sum* sum = std::ranges::find(sums_, kind, &Sum::kind);
  if (sum == sums_.end()) sum = std::ranges::find(sums_, Bytes(), &Sum::kind);
  if (sum == sums_.end()) sum = &sums_.push_back({"", 0});
  sum->value ^= ByteReader(bytes_of(leaf)).big_endian<4>();
}

Bytes Checksums::stored() const {
  ByteWriter writer;
  for (const Sum& sum : sums_) write_string(writer, sum.kind).varint(sum.value);
  return writer.bytes();
}

Block Block::empty(int64 number, int64 after_seq) {
  const auto seeds = pg::make_array<char>(block_leaves * seed_bytes);
  if (!pg_strong_random(seeds.data(), seeds.size())) elog(ERROR, "could not generate salts");
  return {.number = number, .after_seq = after_seq, .seeds = {seeds.data(), seeds.size()}};
}

std::optional<Block> Block::by_number(int64 number) {
  static pg::Query query(SELECT_BLOCK "WHERE number = $1");
  return block_in(query.run({number}, Sees::caller));
}

std::optional<Block> Block::by_seq(int64 seq, Sees sees) {
  static pg::Query query(SELECT_BLOCK
                         "WHERE after_seq < $1 ORDER BY after_seq DESC, number DESC LIMIT 1");
  return block_in(query.run({seq}, sees));
}

std::optional<Block> Block::last() {
  static pg::Query query(SELECT_BLOCK "ORDER BY number DESC LIMIT 1");
  return block_in(query.run({}, Sees::latest));
}

std::optional<size_t> Block::find(int64 seq) const {
  const int64* found = std::ranges::lower_bound(seqs, seq);
  if (found == seqs.end() || *found != seq) return std::nullopt;
  return found - seqs.begin();
}

Salts Block::salts_of(size_t event) const {
  return Salts::from_seed(seeds.substr(std::min(event * seed_bytes, seeds.size()), seed_bytes));
}

void Block::save() const {
  static pg::Query upsert(R"(
    INSERT INTO journal_private.seal_blocks VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
    ON CONFLICT (number) DO UPDATE SET (leaves, hash, seqs, checksums, frontier) = ($3, $4, $5, $6, $7))");
  ++saves;
  ByteWriter steps;
  uint64 previous = after_seq;
  for (const int64 seq : seqs) steps.varint(seq - std::exchange(previous, seq));
  upsert.run({number, after_seq, leaves, bytea_of(bytes_of(hash)), bytea_of(steps.bytes()),
              bytea_of(checksums.stored()), bytea_of(frontier), bytea_of(seeds)},
             Sees::latest_for_write);
}

void Block::destroy_seeds(int64 number, std::span<const size_t> events) {
  static pg::Query read("SELECT seeds FROM journal_private.seal_blocks WHERE number = $1");
  static pg::Query write("UPDATE journal_private.seal_blocks SET seeds = $2 WHERE number = $1");
  const auto stored = read.run({number}, Sees::latest)[0].get<Bytes>(0);
  const auto seeds = pg::make_array<char>(block_leaves * seed_bytes);
  stored.copy(seeds.data(), seeds.size());
  for (const size_t event : events) std::fill_n(&seeds[event * seed_bytes], seed_bytes, 0);
  // Once every seed of a block is gone, no room is spent on the zeros.
  Bytes kept(seeds.data(), seeds.size());
  if (kept.find_first_not_of('\0') == Bytes::npos) kept = "";
  if (kept != stored) write.run({number, bytea_of(kept)}, Sees::latest_for_write);
}

std::span<StoredChange> StoredChange::of_events(int64 after, int64 through, Sees sees) {
  static pg::Query query(R"(
    SELECT leaf, seq, entry, salts FROM journal_private.seal_changes
    WHERE seq > $1 AND seq <= $2 ORDER BY leaf + 0)");
  return changes_in(query.run({after, through}, sees));
}

std::span<StoredChange> StoredChange::at_leaves(int64 first, int64 end) {
  static pg::Query query(R"(
    SELECT leaf, seq, entry, salts FROM journal_private.seal_changes
    WHERE leaf >= $1 AND leaf < $2 ORDER BY leaf)");
  return changes_in(query.run({first, end}, Sees::caller));
}

}  // namespace journal::seal
