#include "stats/pending.h"

#include "pg/memory.h"

namespace journal::stats {
namespace {

struct Addition {
  // The nesting level of the subtransaction that it belongs to.
  int level;
  Counter* counter;
  int64 amount;

  auto target() const { return std::pair(level, reinterpret_cast<uintptr_t>(counter)); }
};

// Levels never fall along the list, so the innermost subtransaction's additions are at its end.
pg::Vector<Addition> pending;

constexpr size_t short_list = 32;
size_t merge_at = short_list;

// Leaves one addition for each level and counter, so that a long transaction needs little memory.
void merge() {
  std::ranges::sort(pending, {}, &Addition::target);
  Addition* end = pending.begin();
  for (const Addition addition : pending) {
    if (end != pending.begin() && end[-1].target() == addition.target()) {
      end[-1].amount += addition.amount;
    } else {
      *end++ = addition;
    }
  }
  pending.erase_from(end);
  merge_at = short_list + 2 * pending.size();
}

// This runs before the transaction's locks are released, which keeps its counters in place.
// COMMIT PREPARED runs no callback, so a prepared transaction counts as if it had committed.
void on_transaction(XactEvent event, void* /*unused*/) {
  if (pending.empty()) return;
  if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE) {
    if (pending.size() > 1) merge();
    for (const Addition& addition : pending)
      pg_atomic_fetch_add_u64(addition.counter, addition.amount);
    pending.clear();
  } else if (event == XACT_EVENT_ABORT) {
    pending.clear();
  }
}

void on_subtransaction(SubXactEvent event, SubTransactionId /*ending*/, SubTransactionId /*parent*/,
                       void* /*unused*/) {
  if (event != SUBXACT_EVENT_COMMIT_SUB && event != SUBXACT_EVENT_ABORT_SUB) return;
  const int level = GetCurrentTransactionNestLevel();
  Addition* own = std::ranges::lower_bound(pending, level, {}, &Addition::level);
  if (event == SUBXACT_EVENT_ABORT_SUB) {
    pending.erase_from(own);
  } else {
    for (; own != pending.end(); ++own) own->level = level - 1;
  }
}

}  // namespace

void add_at_commit(Counter& counter, int64 amount) {
  static bool is_watching = false;
  if (!std::exchange(is_watching, true)) {
    RegisterXactCallback(on_transaction, nullptr);
    RegisterSubXactCallback(on_subtransaction, nullptr);
  }
  if (pending.size() >= merge_at) merge();
  const Addition addition{GetCurrentTransactionNestLevel(), &counter, amount};
  pg::in_context(TopMemoryContext, [&] { pending.push_back(addition); });
}

void reset_at_commit(Counter& counter) {
  auto total = static_cast<int64>(pg_atomic_read_u64(&counter));
  for (const Addition& addition : pending) {
    if (addition.counter == &counter) total += addition.amount;
  }
  if (total != 0) add_at_commit(counter, -total);
}

}  // namespace journal::stats
