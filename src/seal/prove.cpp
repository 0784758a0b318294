#include "seal/prove.h"

#include "common/error.h"
#include "history/access.h"
#include "pg/json.h"
#include "seal/checkpoint.h"
#include "seal/recompute.h"

namespace journal::seal {
namespace {

using store::Event;
using store::Field;

[[noreturn]] void refuse(int64 seq, const char* fault, const char* hint) {
  Error(Code::invalid_data, "event " INT64_FORMAT " %s", seq, fault)
      .with("argument", "checkpoint")
      .hint("%s", hint)
      .raise();
}

[[noreturn]] void refuse_uncovered(int64 seq) {
  refuse(seq, "was written or rewritten after the checkpoint",
         "Take a new one with journal.seal().");
}

[[noreturn]] void refuse_mismatch(int64 seq) {
  refuse(seq, "cannot be proved, because the stored events do not give the checkpoint's root",
         "journal.verify_seal says what has changed.");
}

// Data and meta are given as the text that is hashed, which no JSON parser can round or reorder.
Jsonb* as_hashed(Event event) {
  pg::JsonBuilder payloads;
  payloads.object().member("data", pg::json_text(event.data()));
  payloads.member("meta", pg::json_text(event.meta()));
  return pg::merged(event.json(), payloads.end_object().finish());
}

class Prover {
 public:
  Prover(const Checkpoint& checkpoint, Kinds kinds, const Event& event)
      : checkpoint_(checkpoint), kinds_(kinds), event_(event), seq_(event.seq()) {}

  Jsonb* run() {
    find_leaf();
    const int64 number = index_ / block_leaves;
    const std::span<const Hash> leaves = leaves_of(number);
    const std::span<Hash> blocks = block_hashes();
    blocks[number] = root_of(leaves);
    if (number + 1 < std::ssize(blocks) && checkpoint_.size % block_leaves != 0) {
      blocks.back() = root_of(leaves_of(std::ssize(blocks) - 1));
    }
    const Hash leaf = leaf_hash(
        ByteWriter().add(prefix_).add(EventHasher().entry(event_, salts_).bytes()).bytes());
    if (leaves[index_ % block_leaves] != leaf || root_of(blocks) != checkpoint_.root) {
      refuse_mismatch(seq_);
    }
    pg::Vector<Hash> path;
    add_path(leaves, index_ % block_leaves, path);
    add_path(blocks, number, path);

    pg::JsonBuilder proof;
    proof.object().member("index", index_).member("size", checkpoint_.size);
    proof.member("leaf", pg::to_base64(bytes_of(leaf))).key("path").array();
    for (const Hash& hash : path) proof.value(pg::to_base64(bytes_of(hash)));
    proof.end_array().member("event", as_hashed(event_)).member("prefix", pg::to_base64(prefix_));
    proof.member("data_salt", pg::to_base64(bytes_of(salts_.data)));
    return proof.member("meta_salt", pg::to_base64(bytes_of(salts_.meta))).end_object().finish();
  }

 private:
  // The leaf of a rewritten event is its newest change, whose entry ends with the event's.
  void find_leaf() {
    const std::optional<Block> block = Block::by_seq(seq_);
    const std::optional<size_t> place = block ? block->find(seq_) : std::nullopt;
    if (!place && block && seq_ < block->last_seq()) refuse_mismatch(seq_);
    if (!place) refuse_uncovered(seq_);
    const auto changes = StoredChange::of_events(seq_ - 1, seq_, pg::Sees::caller);
    if (changes.empty()) {
      const Recomputed found = recompute(*block, kinds_);
      if (*place >= found.events.size()) refuse_mismatch(seq_);
      own_leaves_ = found.leaves;
      index_ = block->first_leaf() + static_cast<int64>(found.events[*place].place);
      salts_ = block->salts_of(*place);
    } else {
      const StoredChange& newest = changes.back();
      if (!newest.salts || newest.entry.size() < sizeof(EventEntry)) refuse_mismatch(seq_);
      index_ = newest.leaf;
      salts_ = *newest.salts;
      prefix_ = newest.entry.substr(0, newest.entry.size() - sizeof(EventEntry));
    }
    if (index_ < 0 || index_ >= checkpoint_.size) refuse_uncovered(seq_);
  }

  // Those that the checkpoint covers.
  std::span<const Hash> leaves_of(int64 number) const {
    std::span<const Hash> leaves = own_leaves_;
    if (leaves.empty() || number != index_ / block_leaves) {
      const std::optional<Block> block = Block::by_number(number);
      if (!block) refuse_mismatch(seq_);
      leaves = recompute(*block, kinds_).leaves;
    }
    const int64 covered = std::min(block_leaves, checkpoint_.size - number * block_leaves);
    if (std::ssize(leaves) < covered) refuse_mismatch(seq_);
    return leaves.first(covered);
  }

  std::span<Hash> block_hashes() const {
    static pg::Query query(R"(
      SELECT coalesce(string_agg(hash, '' ORDER BY number), '')
      FROM journal_private.seal_blocks WHERE number < $1)");
    const int64 count = (checkpoint_.size - 1) / block_leaves + 1;
    const auto stored = query.run({count}, pg::Sees::caller)[0].get<Bytes>(0);
    if (stored.size() != count * sizeof(Hash)) refuse_mismatch(seq_);
    const auto hashes = pg::make_array<Hash>(count);
    std::memcpy(hashes.data(), stored.data(), stored.size());
    return hashes;
  }

  Checkpoint checkpoint_;
  Kinds kinds_;
  const Event& event_;
  int64 seq_;
  int64 index_ = 0;
  Salts salts_{};
  Bytes prefix_ = "";
  std::span<const Hash> own_leaves_;
};

// A refusal would say that the seq exists, and in which table.
bool may_read(catalog::Kind& kind, const Event& event) {
  const history::Access access(kind);
  if (!access.has_any(ACL_SELECT)) return false;
  access.report(ACL_SELECT);
  return !access.row_security_active() || access.shows(event);
}

}  // namespace

Jsonb* prove(int64 seq, std::string_view checkpoint_text) {
  const Checkpoint checkpoint = Checkpoint::parse(checkpoint_text);
  Jsonb* proof = nullptr;
  with_all_events([&](Kinds kinds) {
    const int64 after = std::max(seq, PG_INT64_MIN + 1) - 1;
    store::each_merged_event(kinds, after, seq, [&](catalog::Kind& kind, const Event& event) {
      if (may_read(kind, event)) proof = Prover(checkpoint, kinds, event).run();
      return false;
    });
  });
  if (proof == nullptr) {
    Error(Code::no_history, "there is no event with seq " INT64_FORMAT, seq)
        .hint("Pass a seq that journal.events shows to this role.")
        .raise();
  }
  return proof;
}

}  // namespace journal::seal
