#include "stats/count.h"

#include "common/error.h"
#include "stats/pending.h"

namespace journal::stats {
namespace {

// Where a kind's counters are, so that a write takes no lock to find them.
struct KindCounters {
  struct OfEffect {
    int32 number;
    Figures<Counter>* counters;
  };
  Figures<Counter>* own;
  pg::Vector<OfEffect> effects{};

  static KindCounters load(const catalog::Kind& kind) { return {&counters_of({kind.events.oid})}; }
};

Figures<Counter>& effect_counters(catalog::Kind& kind, int32 number) {
  auto& known = kind.part<KindCounters>().effects;
  const auto* found = std::ranges::find(known, number, &KindCounters::OfEffect::number);
  if (found != known.end()) return *found->counters;
  Figures<Counter>& counters = counters_of({kind.events.oid, number});
  pg::in_context(kind.memory, [&] { known.push_back({number, &counters}); });
  return counters;
}

}  // namespace

void count_events(catalog::Kind& kind, size_t events) {
  add_at_commit((*kind.part<KindCounters>().own)[Figure::events], static_cast<int64>(events));
}

void counting_refusals(catalog::Kind& kind, pg::Callback<void()> write) {
  // Between an error and the rollback nothing may be looked up.
  Figures<Counter>& counters = *kind.part<KindCounters>().own;
  ErrorData* error = pg::intercept(write);
  if (error == nullptr) return;
  const std::optional<Code> code = code_of(error->sqlerrcode);
  if (code == Code::conflict) pg_atomic_fetch_add_u64(&counters[Figure::conflicts], 1);
  if (code >= Code::rejected_not_found) pg_atomic_fetch_add_u64(&counters[Figure::rejections], 1);
  pg::raise_again(error);
}

void counting_refusals(pg::Texts kinds, pg::Callback<void()> write) {
  if (kinds.empty()) {
    write();
    return;
  }
  check_stack_depth();
  counting_refusals(catalog::lock_kind(kinds[0], catalog::Intent::write),
                    [&] { counting_refusals(kinds.subspan(1), write); });
}

void count_job(catalog::Kind& kind, int32 effect, Figure outcome) {
  add_at_commit(effect_counters(kind, effect)[outcome], 1);
}

void reset_jobs(catalog::Kind& kind, int32 effect) {
  for (Counter& counter : effect_counters(kind, effect).values) reset_at_commit(counter);
}

}  // namespace journal::stats
