#include "seal/grow.h"

#include "background/work.h"
#include "catalog/replica.h"
#include "pg/transaction.h"
#include "pg/utf8.h"
#include "seal/all_events.h"
#include "seal/block.h"
#include "seal/checkpoint.h"
#include "seal/definition.h"
#include "sequence/horizon.h"
#include "store/statement.h"

namespace journal::seal {
namespace {

using pg::Sees;

// The tree must be locked.
class Sealer {
 public:
  explicit Sealer(TimestampTz deadline) : deadline_(deadline) {
    pg::in_context(block_memory_, [&] {
      const std::optional<Block> last = Block::last();
      block_ = last ? *last : Block::empty(0, PG_INT64_MIN);
    });
    tree_ = Frontier(size(), block_.frontier);
  }

  // False if the deadline came first. A change has its leaf's number already, so changes go first.
  bool run(Kinds kinds) {
    const int64 size_before = size();
    const bool is_done = add_changes() && add_audit_rows() && add_events(kinds);
    if (size() > size_before) {
      block_.hash = tree_.root_of_last(block_.leaves);
      block_.frontier = tree_.stored();
      block_.save();
    }
    MemoryContextDelete(block_memory_);
    MemoryContextDelete(scratch_);
    return is_done;
  }

  Checkpoint checkpoint() const { return {size(), tree_.root()}; }

 private:
  int64 size() const { return block_.first_leaf() + block_.leaves; }
  bool has_time() const { return deadline_ == DT_NOEND || GetCurrentTimestamp() < deadline_; }

  void add(Bytes kind, const Hash& leaf, std::optional<int64> seq = std::nullopt) {
    pg::in_context(block_memory_, [&] {
      block_.hash = tree_.add(leaf, block_leaves);
      if (seq) block_.seqs.push_back(*seq);
      block_.checksums.make_room_for(kind);
      block_.checksums.add(kind, leaf);
      if (++block_.leaves < block_leaves) return;
      block_.frontier = "";
      block_.save();
      const int64 last_seq = block_.last_seq();
      MemoryContextReset(block_memory_);
      block_ = Block::empty(block_.number + 1, last_seq);
    });
  }

  // Calls `add_some` until it returns false.
  template <class AddSome>
  bool repeat(AddSome&& add_some) {
    for (; has_time(); MemoryContextReset(scratch_)) {
      if (!pg::in_context(scratch_, add_some)) return true;
    }
    return false;
  }

  bool add_changes() {
    return repeat([&] {
      const auto changes = StoredChange::at_leaves(size(), size() + rows_at_a_time);
      for (const StoredChange& change : changes) add("", leaf_hash(change.entry));
      return !changes.empty();
    });
  }

  bool add_audit_rows() {
    static pg::Query place(R"(
      WITH placed AS (
        UPDATE journal_private.audit SET leaf = $1 + place - 1
        FROM unnest(ARRAY(SELECT id FROM journal_private.audit WHERE leaf IS NULL
                          ORDER BY leaf, at LIMIT $2)) WITH ORDINALITY AS waiting (id, place)
        WHERE audit.id = waiting.id RETURNING audit.*)
      SELECT id, at, role, action, kind, entity_id, details::text FROM placed ORDER BY leaf)");
    return repeat([&] {
      const pg::Rows rows = place.run({size(), rows_at_a_time}, Sees::latest_for_write);
      for (const pg::Row& row : rows) add("", audit_leaf(row));
      return std::ssize(rows) == rows_at_a_time;
    });
  }

  bool add_events(Kinds kinds) {
    pg::Vector<Bytes> names;
    for (const catalog::Kind* kind : kinds) names.push_back(pg::in_utf8(kind->name));
    EventHasher hasher;
    store::MergedScan scan(kinds, block_.last_seq(), sequence::horizon());
    const store::Event* event = nullptr;
    while ((event = scan.next()) != nullptr && has_time()) {
      // Only surgery gives two events one seq. Verifying reports the second as not in the tree.
      if (event->seq() == block_.last_seq()) continue;
      const Hash leaf = pg::in_context(scratch_, [&] {
        return hasher.entry(*event, block_.salts_of(block_.seqs.size())).leaf();
      });
      MemoryContextReset(scratch_);
      add(names[scan.kind_index()], leaf, event->seq());
    }
    scan.close();
    return event == nullptr;
  }

  static constexpr int64 rows_at_a_time = 256;
  TimestampTz deadline_;
  MemoryContext block_memory_ = pg::make_context("journal seal block");
  MemoryContext scratch_ = pg::make_context("journal seal");
  Block block_{};
  Frontier tree_;
};

// The kinds are locked before the tree, as an erasure locks them. The snapshot comes after both, so
// that it sees what the tree's last holder erased.
template <class Body>
void with_locked_tree(Body&& body) {
  store::lock_every_kind();
  if (lock_tree()) with_all_events(body);
}

pg::Texts tasks() { return background::one_task_if(find_origin().has_value()); }

// This runs by the clock. If it waited for commits, every writer would pay for waking it.
background::Due keep_sealing(std::string_view /*task*/) {
  constexpr int batch_ms = 20;
  constexpr int rest_ms = 1000;
  bool is_done = true;
  background::transact([&] {
    ErrorData* error = pg::attempt([&] {
      with_locked_tree(
          [&](Kinds kinds) { is_done = Sealer(background::due_in(batch_ms)).run(kinds); });
    });
    // A migration or an erasure is under way.
    if (error != nullptr && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE) pg::raise_again(error);
  });
  return is_done ? background::due_in(rest_ms) : background::at_once;
}

}  // namespace

const char* seal() {
  require_auditor();
  PreventCommandIfReadOnly("journal.seal()");
  catalog::refuse_on_replica();
  // The write may have drawn a seq whose event is not stored yet, and the tree would pass over it.
  if (store::own_writes.innermost() != nullptr) {
    ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("journal.seal cannot run inside a write")));
  }
  Checkpoint checkpoint{};
  with_locked_tree([&](Kinds kinds) {
    Sealer sealer(DT_NOEND);
    sealer.run(kinds);
    checkpoint = sealer.checkpoint();
  });
  // A crash that took back a leaf would fork the tree from a checkpoint that has left. So whatever
  // synchronous_commit says, this transaction is flushed, and with it all that it has read.
  GetTopTransactionId();
  ForceSyncCommit();
  return checkpoint.text();
}

// Like jobs, sealing waits for activate(): a database that is being restored has half a tree.
background::Duty duty() {
  return {.topic = "seal",
          .process = background::Process::supervisor,
          .tasks = tasks,
          .run = keep_sealing,
          .needs_activation = true};
}

}  // namespace journal::seal
