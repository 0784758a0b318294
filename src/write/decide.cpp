#include "write/decide.h"

#include "fold/fold.h"
#include "pg/error.h"
#include "store/rows.h"
#include "write/drafts.h"

namespace journal::write {
namespace {

using fold::Owner;
using fold::Reducer;
using fold::Step;
using pg::Code;
using store::Event;

enum class Rules : bool { skipped, checked };

class Decision {
 public:
  Decision(const store::History& history, std::span<const Event> events,
           const store::Access& access, Rules rules, size_t& next)
      : history_(history),
        kind_(history.kind),
        program_(kind_.part<fold::Program>()),
        events_(events),
        access_(access),
        outer_(CurrentMemoryContext),
        scratch_(pg::make_context("journal fold")),
        rules_(rules),
        next_(next) {}

  RowChanges run() {
    ErrorContextCallback context{error_context_stack, name_the_event, this};
    error_context_stack = &context;
    if (kind_.is_entity) {
      fold_entity();
    } else {
      check_stream();
    }
    error_context_stack = context.previous;
    MemoryContextDelete(scratch_);
    return changes_;
  }

 private:
  static void name_the_event(void* argument) {
    const auto& self = *static_cast<const Decision*>(argument);
    if (self.next_ >= self.events_.size()) return;
    errcontext("event \"%s\" of %s %s", pg::clip(self.events_[self.next_].type()),
               self.kind_.name.data(), pg::clip(self.history_.id.text));
  }

  // Passes the next event to `step` as its type reads today, with its reducer.
  template <class Take>
  void take_next(Owner& owner, Take&& step) {
    CHECK_FOR_INTERRUPTS();
    pg::in_context(scratch_, [&] {
      Event event = events_[next_];
      if (const catalog::EventType* type = kind_.find_type(event.type())) {
        old_forms_.clear();
        for (; type->upcast_to != nullptr; type = type->upcast_to) {
          const Reducer& old = program_.of(*type);
          if (old.require != nullptr)
            pg::in_context(outer_, [&] { old_forms_.push_back({&old, event}); });
          fold::upcast_once(owner, old, event);
          check_data(kind_, history_.id, *type->upcast_to, event.data(), next_);
        }
        step(program_.of(*type), event);
      }
    });
    MemoryContextReset(scratch_);
    ++next_;
  }

  void check_rule(Owner& owner, const Reducer& reducer, const Event& event,
                  const store::Row* row) const {
    if (reducer.require == nullptr || reducer.require->is_true(owner, {event, row})) return;
    std::string_view rule = reducer.type->require_as_written;
    rule.remove_prefix(std::min(rule.size(), rule.find_first_not_of(" \t\r\n")));
    rule = rule.substr(0, rule.find_last_not_of(" \t\r\n") + 1);
    pg::Error(Code::rejected_conflict, "%s requires %s", reducer.type->name.data(),
              pg::clip(rule, 300))
        .about(kind_.name, history_.id.text)
        .with("type", reducer.type->name)
        .with("version", event.version() - 1)
        .raise();
  }

  // An event of an old type must pass the rule of each type that it reads as.
  void check_rules(Owner& owner, const Reducer& reducer, const Event& event,
                   const store::Row* row) const {
    if (rules_ == Rules::skipped) return;
    for (const OldForm& old : old_forms_) check_rule(owner, *old.reducer, old.event, row);
    check_rule(owner, reducer, event, row);
  }

  void check_stream() {
    fold::as_owner(kind_, [&](Owner& owner) {
      while (next_ < events_.size()) {
        take_next(owner, [&](const Reducer& reducer, const Event& event) {
          check_rules(owner, reducer, event, nullptr);
        });
      }
    });
  }

  void check_step(Step step, const Event& event) const {
    if (step == Step::no_row || step == Step::row_exists) {
      (step == Step::no_row ? pg::Error(Code::no_row, "\"%s\" needs a row, and there is none",
                                        pg::clip(event.type()))
                            : pg::Error(Code::row_exists, "\"%s\" creates a row, and there is one",
                                        pg::clip(event.type())))
          .about(kind_.name, history_.id.text)
          .with("type", event.type())
          .with("version", event.version() - 1)
          .raise();
    }
    access_.require_any(step == Step::create   ? ACL_INSERT
                        : step == Step::update ? ACL_UPDATE
                                               : ACL_DELETE);
    if (step == Step::create && access_.is_policed() && event.version() > 1)
      store::deny_by_policy(kind_);
  }

  void fold_entity() {
    const fold::Fold fold(kind_);
    fold::State state{history_.row.value_or(store::Row{}), history_.row.has_value()};
    while (next_ < events_.size()) {
      // Defaults are the caller's to evaluate, and a rule later in the batch may read them.
      if (!state.exists) {
        state = fold.start(history_.id, events_[next_].version() - 1);
        store::fill_defaults(kind_, state.row, program_.managed);
      }
      fold::as_owner(kind_, [&](Owner& owner) { fold_until_delete(owner, fold, state); });
    }
  }

  void fold_until_delete(Owner& owner, const fold::Fold& fold, fold::State& state) {
    bool changed = false;
    bool removed = false;
    while (next_ < events_.size() && !removed) {
      take_next(owner, [&](const Reducer& reducer, const Event& event) {
        const Step step = fold.decide(owner, reducer, state, event);
        check_step(step, event);
        check_rules(owner, reducer, event, &state.row);
        removed = step == Step::remove;
        if (removed) return;
        fold.apply(owner, step, reducer, state, event);
        changed = true;
      });
    }
    if (changed) changes_.push_back(state.row);
    if (removed) changes_.push_back(std::nullopt);
    state.exists = !removed;
  }

  struct OldForm {
    const Reducer* reducer;
    Event event;
  };

  const store::History& history_;
  catalog::Kind& kind_;
  const fold::Program& program_;
  std::span<const Event> events_;
  const store::Access& access_;
  MemoryContext outer_;
  MemoryContext scratch_;
  Rules rules_;
  size_t& next_;
  pg::Vector<OldForm> old_forms_;
  pg::Vector<std::optional<store::Row>> changes_;
};

}  // namespace

RowChanges decide(const store::History& history, std::span<const Event> events,
                  const store::Access& access) {
  size_t reached = 0;
  return Decision(history, events, access, Rules::checked, reached).run();
}

RowChanges decide_without_rules(const store::History& history, std::span<const Event> events,
                                const store::Access& access, size_t& reached) {
  reached = 0;
  return Decision(history, events, access, Rules::skipped, reached).run();
}

void change_row(store::History& history, RowChanges changes, const store::Access& access) {
  for (const std::optional<store::Row>& row : changes) {
    if (row) {
      store::store_row(history, *row, history.kind.part<fold::Program>().managed, access);
    } else {
      store::delete_row(history, access);
    }
  }
}

}  // namespace journal::write
