#include "feed/policies.h"
#include "feed/view.h"
#include "history/access.h"
#include "pg/error.h"
#include "sequence/horizon.h"
#include "store/merge.h"

namespace journal::feed {
namespace {

using store::Condition;
using store::Field;

bool admits_kind(const Condition& condition, std::string_view name) {
  if (condition.field != Field::kind) return true;
  if (!condition.is_array) return pg::view(condition.value) == name;
  ArrayIterator names = array_create_iterator(DatumGetArrayTypeP(condition.value), 0, nullptr);
  Datum value = 0;
  for (bool is_null = false; array_iterate(names, &value, &is_null);) {
    if (!is_null && pg::view(value) == name) return true;
  }
  return false;
}

class ViewScan {
 public:
  explicit ViewScan(ForeignScanState* node)
      : node_(node),
        plan_(ViewPlan::of(castNode(ForeignScan, node->ss.ps.plan)->fdw_private)),
        operands_(
            ExecInitExprList(castNode(ForeignScan, node->ss.ps.plan)->fdw_exprs, &node->ss.ps)),
        memory_(pg::make_context("journal.events")) {}

  TupleTableSlot* next() {
    if (!is_started_) pg::in_context(memory_, [&] { under_query_snapshot([&] { start(); }); });
    TupleTableSlot* result = ExecClearTuple(node_->ss.ss_ScanTupleSlot);
    while (const store::Event* stored = pg::in_context(memory_, [&] { return next_stored(); })) {
      if (!is_shown(*stored)) continue;
      std::ranges::copy(stored->values, result->tts_values);
      std::ranges::copy(stored->nulls, result->tts_isnull);
      constexpr int seq = static_cast<int>(Field::seq);
      result->tts_isnull[seq] = DatumGetInt64(result->tts_values[seq]) > horizon_.value_or(0);
      return ExecStoreVirtualTuple(result);
    }
    return result;
  }

  void stop() {
    if (merged_) merged_->close();
    if (search_) search_->close();
    merged_.reset();
    search_.reset();
    kinds_ = {};
    policies_ = {};
    searched_ = 0;
    is_started_ = false;
    MemoryContextReset(memory_);
  }

 private:
  template <class Body>
  void under_query_snapshot(Body&& body) {
    PushActiveSnapshot(node_->ss.ps.state->es_snapshot);
    body();
    PopActiveSnapshot();
  }

  // False if one is NULL, which no event can meet.
  bool evaluate_operands() {
    for (size_t i = 0; i < plan_.conditions.size(); ++i) {
      bool is_null = false;
      ExprState* operand = pg::items<ExprState>(operands_)[i];
      const Datum value = ExecEvalExpr(operand, node_->ss.ps.ps_ExprContext, &is_null);
      if (is_null) return false;
      int16 length = 0;
      bool by_value = false;
      get_typlenbyval(exprType(reinterpret_cast<Node*>(operand->expr)), &length, &by_value);
      plan_.conditions[i].value = length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value))
                                               : datumCopy(value, by_value, length);
    }
    return true;
  }

  void start() {
    is_started_ = true;
    if (!evaluate_operands()) return;
    if (plan_.reads_seq && !horizon_) horizon_ = sequence::horizon();

    // The list of kinds must be no older than the snapshot.
    AcceptInvalidationMessages();
    for (const catalog::StoredKind& stored : catalog::stored_kinds()) {
      const auto admits = [&](const Condition& each) { return admits_kind(each, stored.name); };
      if (!std::ranges::all_of(plan_.conditions, admits)) continue;
      if (catalog::Kind* kind = history::lock_if_readable(stored)) {
        kinds_.push_back(kind);
        policies_.push_back(Policies(*kind));
      }
    }
    if (plan_.direction != NoMovementScanDirection) start_merge();
  }

  void start_merge() {
    const std::span kinds(kinds_.data(), kinds_.size());
    if (std::ranges::any_of(plan_.conditions, names_one_id)) {
      merged_.emplace(kinds, plan_.conditions, plan_.order, plan_.direction);
      return;
    }
    const store::Range seqs = store::range_of(plan_.conditions, Field::seq);
    const int64 end = plan_.settled_only ? horizon_.value_or(0) : PG_INT64_MAX;
    merged_.emplace(kinds, std::max<int64>(seqs.after, 0), std::min(seqs.through, end),
                    plan_.direction);
  }

  const store::Event* next_stored() {
    if (merged_) return merged_->next();
    for (; searched_ < kinds_.size(); ++searched_) {
      if (!search_) {
        under_query_snapshot(
            [&] { search_ = store::Events(*kinds_[searched_]).search(plan_.conditions); });
      }
      if (const store::Event* event = search_->next()) return event;
      search_->close();
      search_.reset();
    }
    return nullptr;
  }

  bool is_shown(const store::Event& stored) {
    Policies& policies = policies_[merged_ ? merged_->kind_index() : searched_];
    if (!policies.bind()) return true;
    bool shown = false;
    under_query_snapshot([&] { shown = policies.show(stored); });
    ResetExprContext(node_->ss.ps.ps_ExprContext);
    return shown;
  }

  ForeignScanState* node_;
  ViewPlan plan_;
  List* operands_;
  // Holds what lasts until the next rescan.
  MemoryContext memory_;
  std::optional<int64> horizon_;

  bool is_started_ = false;
  pg::Vector<catalog::Kind*> kinds_;
  pg::Vector<Policies> policies_;
  std::optional<store::MergedScan> merged_;
  std::optional<store::EventScan> search_;
  size_t searched_ = 0;
};

ViewScan& scan_of(ForeignScanState* node) { return *static_cast<ViewScan*>(node->fdw_state); }

void begin(ForeignScanState* node, int /*flags*/) { node->fdw_state = pg::make<ViewScan>(node); }

TupleTableSlot* iterate(ForeignScanState* node) {
  return pg::reading_caches([&] { return pg::boundary([&] { return scan_of(node).next(); }); },
                            node->ss.ps.state->es_query_cxt);
}

void stop(ForeignScanState* node) { scan_of(node).stop(); }

void explain(ForeignScanState* node, ExplainState* output) {
  const ViewPlan plan = ViewPlan::of(castNode(ForeignScan, node->ss.ps.plan)->fdw_private);
  const auto name_of = [&](Field field) {
    TupleDesc view = RelationGetDescr(node->ss.ss_currentRelation);
    return NameStr(TupleDescAttr(view, static_cast<int>(field))->attname);
  };
  if (plan.direction != NoMovementScanDirection) {
    const char* suffix = plan.direction == BackwardScanDirection ? " DESC" : "";
    ExplainPropertyText("Order", psprintf("%s%s", name_of(plan.order), suffix), output);
  }
  List* columns = NIL;
  for (const Condition& condition : plan.conditions) {
    columns = list_append_unique_ptr(columns, name_of(condition.field));
  }
  if (columns != NIL) ExplainPropertyList("Search By", columns, output);
}

}  // namespace

void set_view_scanning(FdwRoutine& routine) {
  routine.BeginForeignScan = begin;
  routine.IterateForeignScan = iterate;
  routine.ReScanForeignScan = stop;
  routine.EndForeignScan = stop;
  routine.ExplainForeignScan = explain;
}

}  // namespace journal::feed
