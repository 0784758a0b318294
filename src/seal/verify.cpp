#include "seal/verify.h"

#include "background/progress.h"
#include "pg/transaction.h"
#include "pg/utf8.h"
#include "seal/checkpoint.h"
#include "seal/definition.h"
#include "seal/recompute.h"
#include "store/archive_check.h"

namespace journal::seal {
namespace {

constexpr const char* altered = "ALTERED";

// One block's findings, with one range for each problem and kind.
class Findings {
 public:
  void add(std::string_view problem, Bytes kind, int64 from_seq, int64 through_seq) {
    for (Finding& known : findings_) {
      if (known.problem != problem || known.kind != kind) continue;
      known.from_seq = std::min(known.from_seq, from_seq);
      known.through_seq = std::max(known.through_seq, through_seq);
      return;
    }
    findings_.push_back({problem, kind, from_seq, through_seq});
  }

  void write(const pg::ResultSet& result) const {
    for (const Finding& finding : findings_) {
      const bool has_range = finding.from_seq <= finding.through_seq;
      result.add({finding.problem, name_of(finding.kind),
                  has_range ? std::optional(finding.from_seq) : std::nullopt,
                  has_range ? std::optional(finding.through_seq) : std::nullopt});
    }
  }

 private:
  struct Finding {
    std::string_view problem;
    Bytes kind;
    int64 from_seq;
    int64 through_seq;
  };

  static std::optional<std::string_view> name_of(Bytes kind) {
    const auto size = static_cast<int>(kind.size());
    if (kind.empty() || !pg_verify_mbstr(PG_UTF8, kind.data(), size, true)) return std::nullopt;
    return pg_any_to_server(pg::c_string(kind), size, PG_UTF8);
  }

  pg::Vector<Finding> findings_;
};

class Verifier {
 public:
  Verifier(const Checkpoint& checkpoint, Kinds kinds, const pg::ResultSet& result)
      : checkpoint_(checkpoint), kinds_(kinds), result_(result) {}

  void run(background::Progress& progress) {
    progress.begin("hashing", checkpoint_.size);
    check_lowest_seq();
    MemoryContext memory = pg::make_context("journal seal block");
    bool has_tree = true;
    for (int64 first = 0; has_tree && first < checkpoint_.size; first += block_leaves) {
      const int64 covered = std::min(block_leaves, checkpoint_.size - first);
      pg::in_context(memory, [&] {
        const std::optional<Block> block = Block::by_number(first / block_leaves);
        has_tree = block && block->leaves >= covered;
        if (has_tree) check(*block, covered);
      });
      MemoryContextReset(memory);
      progress.advance(covered);
    }
    MemoryContextDelete(memory);
    check_directories();
    if (!has_tree || (is_root_known_ && tree_.root() != checkpoint_.root)) {
      const std::optional<int64> no_seq;
      result_.add({"FORKED", static_cast<const char*>(nullptr), no_seq, no_seq});
    }
  }

 private:
  // Every block's range of seq starts above some number, so none holds this one.
  void check_lowest_seq() const {
    for (catalog::Kind* kind : kinds_) {
      const store::Condition lowest{store::Field::seq, BTEqualStrategyNumber, int8_equals, false,
                                    Int64GetDatum(PG_INT64_MIN)};
      store::Events(*kind).search({&lowest, 1}).each([&](const store::Event& event) {
        if (event.seq() == PG_INT64_MIN)
          result_.add({altered, kind->name, event.seq(), event.seq()});
        return true;
      });
    }
  }

  void check_directories() const {
    MemoryContext memory = CurrentMemoryContext;
    for (size_t i = 0; i < kinds_.size(); ++i) {
      const std::string_view name = kinds_[i]->name;
      pg::Vector<int64> seqs;
      ErrorData* error = pg::attempt([&] {
        store::each_false_entry(*kinds_[i], after_seq_, archived_[i], [&](int64 seq) {
          pg::in_context(memory, [&] { seqs.push_back(seq); });
        });
      });
      if (error != nullptr && error->sqlerrcode != ERRCODE_DATA_CORRUPTED) pg::raise_again(error);
      for (const int64 seq : seqs) result_.add({altered, name, seq, seq});
      const std::optional<int64> no_seq;
      if (error != nullptr && !has_met_damage_) result_.add({altered, name, no_seq, no_seq});
    }
  }

  void check(const Block& block, int64 covered) {
    last_problem_ = {};
    Findings findings;
    Recomputed found;
    // Damaged storage, such as an archive block that fails its checksum, is a finding too.
    ErrorData* error = pg::attempt([&] {
      found = recompute(block, kinds_);
      check_archive_entries(block, found);
    });
    if (error != nullptr && error->sqlerrcode != ERRCODE_DATA_CORRUPTED) pg::raise_again(error);
    const int64 first_seq = block.seqs.empty() ? PG_INT64_MAX : block.seqs[0];
    if (error != nullptr) {
      findings.add(altered, "", first_seq, block.last_seq());
      has_met_damage_ = true;
      tree_.add(block.hash);
      is_root_known_ = covered == block.leaves;
    } else {
      const int64 last_seq = check_events(found, covered, findings).value_or(block.after_seq);
      // A rewritten event that is gone has its leaf still, and only the checksums know its kind.
      const bool has_lost_rewrite = std::ranges::any_of(found.events, [&](const auto& event) {
        return event.seq <= last_seq && event.is_altered && event.kind.empty();
      });
      const bool is_whole = check_hash(block, found.leaves, covered) && !has_lost_rewrite;
      bool has_culprit = false;
      for (const Checksums::Sum& sum : found.checksums.sums()) {
        if (is_whole || sum.value == 0) continue;
        findings.add(altered, sum.kind, first_seq, last_seq);
        has_culprit = true;
      }
      // A gap between the blocks' ranges would hide the events that were put there.
      if (block.after_seq != after_seq_ || found.first_broken < static_cast<size_t>(covered) ||
          (!is_whole && !has_culprit)) {
        findings.add(altered, "", first_seq, last_seq);
      }
      for (const Recomputed::Unsealed& unsealed : found.unsealed) {
        if (unsealed.from_seq > last_seq) continue;
        findings.add(altered, unsealed.kind, unsealed.from_seq,
                     std::min(unsealed.through_seq, last_seq));
      }
    }
    after_seq_ = block.last_seq();
    findings.write(result_);
  }

  void check_archive_entries(const Block& block, const Recomputed& found) const {
    const store::Range seqs{block.after_seq, block.last_seq()};
    for (size_t i = 0; i < kinds_.size(); ++i) {
      archived_[i] += store::each_misfiled_event(*kinds_[i], seqs, [&](int64 seq) {
        const std::optional<size_t> index = block.find(seq);
        if (index && *index < found.events.size()) found.events[*index].is_altered = true;
      });
    }
  }

  // False if the covered leaves differ from those that were sealed.
  bool check_hash(const Block& block, std::span<const Hash> leaves, int64 covered) {
    if (covered == block.leaves) {
      tree_.add(block.hash);
      return root_of(leaves) == block.hash;
    }
    // The checkpoint ends inside this block, and no hash is stored for that part. If the root does
    // not come out, the block's own hash tells a fork from an alteration.
    tree_.add(root_of(leaves.first(covered)));
    is_root_known_ = tree_.root() == checkpoint_.root || root_of(leaves) == block.hash;
    return is_root_known_;
  }

  // Returns the last seq that the checkpoint covers here.
  std::optional<int64> check_events(const Recomputed& found, int64 covered, Findings& findings) {
    std::optional<int64> last_seq;
    for (const Recomputed::SealedEvent& event : found.events) {
      if (event.place >= static_cast<size_t>(covered)) break;
      last_seq = event.seq;
      if (event.is_altered && !event.kind.empty())
        findings.add(altered, event.kind, event.seq, event.seq);
      for (const Recomputed::Step* step = event.steps; step != nullptr; step = step->next) {
        if (step->leaf < checkpoint_.size) continue;
        findings.add(problem_of(*step->change, event.kind), event.kind, event.seq, event.seq);
      }
    }
    return last_seq;
  }

  // For a change that is newer than the checkpoint. Its audit row must be newer too, and be of a
  // call that makes such changes.
  const char* problem_of(const Change& change, Bytes kind) {
    static pg::Query find(R"(
      SELECT action, kind FROM journal_private.audit
      WHERE id = $1 AND kind IS NOT NULL AND coalesce(leaf >= $2, true))");
    if (&change == last_problem_.change) return last_problem_.problem;
    const pg::Rows rows = find.run({&change.audit_id, checkpoint_.size}, pg::Sees::caller);
    const bool is_logged = !rows.empty() && pg::in_utf8(rows[0].get<std::string_view>(1)) == kind;
    const std::string_view action = is_logged ? rows[0].get<std::string_view>(0) : "";
    const char* problem = altered;
    if (action == "trim" || (!change.rewrite && (action == "purge" || action == "purge_all"))) {
      problem = "REMOVED";
    } else if (change.rewrite && (action == "forget" || action == "forget_tag" ||
                                  (action == "forget_meta" &&
                                   change.rewrite->before.data == change.rewrite->after.data))) {
      problem = "ERASED";
    }
    last_problem_ = {&change, problem};
    return problem;
  }

  // The oid of bigint = bigint, which the server's headers do not name.
  static constexpr Oid int8_equals = 410;
  Checkpoint checkpoint_;
  Kinds kinds_;
  const pg::ResultSet& result_;
  // Over the blocks' hashes.
  Frontier tree_;
  bool is_root_known_ = true;
  bool has_met_damage_ = false;
  // For each kind, how many archived events the blocks have had so far.
  std::span<int64> archived_ = pg::make_array<int64>(kinds_.size());
  int64 after_seq_ = PG_INT64_MIN;
  // The last answer of problem_of, which serves all events of a removal.
  struct {
    const Change* change;
    const char* problem;
  } last_problem_{};
};

}  // namespace

void verify(std::string_view checkpoint_text, const pg::ResultSet& result) {
  require_auditor();
  const Checkpoint checkpoint = Checkpoint::parse(checkpoint_text);
  background::with_progress("verify_seal", origin(), [&](background::Progress& progress) {
    with_all_events([&](Kinds kinds) { Verifier(checkpoint, kinds, result).run(progress); });
  });
}

}  // namespace journal::seal
