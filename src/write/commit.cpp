#include "write/commit.h"

#include "catalog/tables.h"
#include "common/settings.h"
#include "effect/enqueue.h"
#include "history/policies.h"
#include "idempotency/sources.h"
#include "life/ends.h"
#include "pg/uuid.h"
#include "projection/inline.h"
#include "sequence/sequence.h"
#include "stats/count.h"
#include "store/events.h"
#include "store/provenance.h"
#include "store/statement.h"
#include "write/adoption.h"
#include "write/agreement.h"
#include "write/decide.h"
#include "write/recording.h"
#include "write/row_writer.h"
#include "write/tags.h"

namespace journal::write {
namespace {

using store::Event;
using store::Field;

struct Guards {
  static Guards load(const catalog::Kind& kind) {
    catalog::require_guards(kind);
    return {};
  }
};

Datum uuid_datum(const pg_uuid_t& uuid) { return UUIDPGetDatum(pg::make<pg_uuid_t>(uuid)); }

void trace_written(std::span<const Event> events) {
  for (const Event& event : events) {
    trace("wrote %s to %s %s as version %lld", pg::clip(event.type()), pg::clip(event.kind()),
          pg::clip(event.entity_id()), static_cast<long long>(event.version()));
  }
}

}  // namespace

Commit::Commit(catalog::Kind& kind, const history::Access& access, Source source)
    : kind_(kind), access_(access), source_(source), common_{} {
  kind.part<Guards>();
  const store::Provenance& provenance = store::current_provenance();
  const Datum command = uuid_datum(provenance.command_id ? *provenance.command_id : pg::new_uuid());
  common_.set(Field::kind, kind.name_datum);
  common_.set(Field::command_id, command);
  common_.set(Field::correlation_id,
              provenance.correlation_id ? uuid_datum(*provenance.correlation_id) : command);
  common_.set(Field::cause_seq, Int64GetDatum(provenance.cause_seq.value_or(0)),
              !provenance.cause_seq);
  common_.set(Field::erased_at, 0, true);
}

std::span<const Event> Commit::run(std::span<Change> changes, Projections projections) {
  std::span<const Event> events;
  stats::counting_refusals(kind_, [&] { events = write(changes, projections); });
  stats::count_events(kind_, events.size());
  return events;
}

// The order matters in two places. A seq is drawn only once the history is locked and the tags are
// held, so that within a history, and within an exclusive tag, seq order is commit order. And
// inline projections wait for the end of the statement, so that they see the events, the rows and
// what the tables' AFTER triggers have done.
std::span<const Event> Commit::write(std::span<Change> changes, Projections projections) {
  for (Change& change : changes) {
    lock(change);
    check(change, *change.history);
  }
  tags_ = CommitTags::hold(*this, kind_, changes, common_);
  const std::span<const Event> events = unstored_ = make_events(changes);
  if (tags_ != nullptr) tags_->check_condition(events);

  const auto each_change = [&](auto&& visit) {
    std::span<const Event> rest = events;
    for (Change& change : changes) {
      visit(change, rest.first(change.drafts.size()));
      rest = rest.subspan(change.drafts.size());
    }
  };

  const auto fold_and_store = [&] {
    each_change([&](Change& change, std::span<const Event> own) {
      // A BEFORE trigger on an earlier row may have updated the application's columns of this one.
      if (&change != changes.data() && change.history->row && kind_.table.needs_executor) {
        history::refresh_row(*change.history);
      }
      fold(change, own);
    });
    store_events();
    each_change([&](Change& change, std::span<const Event> own) {
      if (change.has_effects) effect::queue_jobs(kind_, own);
      if (change.folded_row && source_ != Source::import) {
        record_trigger_changes(*change.history, *change.folded_row);
      }
    });
  };
  const auto as_statement = [&] {
    pg::as_new_statement([&] {
      source_ == Source::import ? fold_and_store() : store::as_one_statement(fold_and_store);
    });
    if (tracing && source_ != Source::import) trace_written(events);
  };
  if (projections == Projections::run) {
    projection::store_and_project(kind_, events, as_statement);
  } else {
    as_statement();
  }
  return events;
}

void Commit::lock(Change& change) const {
  const auto take_lock = [&] {
    change.history.emplace(history::lock_history(kind_, change.id, access_));
  };
  if (!change.history) take_lock();
  if (source_ == Source::append && adopt_if_unknown(*change.history)) take_lock();
}

void Commit::check(const Change& change, const history::History& history) {
  culprit_ = change.drafts.data();
  check_expected_version(history, change.expected_version);
  if (source_ == Source::adoption) {
    check_adoptable(history);
  } else if (source_ != Source::recording && kind_.is_entity && !change.unstored_row) {
    check_row_agrees(history);
  }
  culprit_ = nullptr;
}

std::span<Event> Commit::make_events(std::span<const Change> changes) const {
  size_t count = 0;
  for (const Change& change : changes) count += change.drafts.size();
  const auto events = pg::make_array<Event>(count);
  const TimestampTz now = GetCurrentTimestamp();
  int64 next_seq =
      source_ != Source::import && count > 0 ? sequence::next_seq(static_cast<int64>(count)) : 0;

  Event* event = events.data();
  for (const Change& change : changes) {
    int64 version = source_ == Source::adoption ? 0 : change.history->version();
    TimestampTz time = change.history->head.recorded_at;
    for (const Draft& draft : change.drafts) {
      CHECK_FOR_INTERRUPTS();
      const catalog::EventType* type = kind_.find_type(draft.type);
      // The clock may be set back, but a history's times never are.
      time = draft.recorded_at.value_or(std::max(now, time));
      *event = draft.common != nullptr ? *draft.common : common_;
      event->set(Field::seq, Int64GetDatum(draft.seq != 0 ? draft.seq : next_seq++));
      event->set(Field::id, uuid_datum(draft.id != nullptr ? *draft.id : pg::new_uuid(now)));
      event->set(Field::entity_id, change.id.text_datum);
      event->set(Field::version, Int64GetDatum(++version));
      event->set(Field::type, type != nullptr ? type->name_datum : pg::text_datum(draft.type));
      event->set(Field::data, JsonbPGetDatum(draft.data));
      event->set(Field::meta, JsonbPGetDatum(draft.meta));
      event->set(Field::recorded_at, TimestampTzGetDatum(time));
      ++event;
    }
  }
  return events;
}

void Commit::fold(Change& change, std::span<const Event> events) {
  history::History& history = *change.history;
  if (source_ == Source::adoption) {
    adopt_row(history, events[0]);
  } else if (source_ != Source::recording) {
    decide(*this, change, events);
  } else if (!events.empty()) {
    life::note_recorded(kind_, history.id, history.head, events[0], change.drafts[0].before);
  }
  culprit_ = nullptr;
  if (!events.empty()) history.head = store::Head::of(events.back());
  if (change.sets_version_of) store_version(kind_, *change.sets_version_of, history.head.version);
}

void Commit::store_events() {
  if (unstored_.empty()) return;
  idempotency::note_written(unstored_, source_ == Source::recording);
  if (tags_ != nullptr) tags_->store(unstored_);
  const std::span<const Event> events = std::exchange(unstored_, {});
  const store::Events table(kind_);
  using Policies = store::Events::Policies;
  // An entity's privileges and policies are its row's. A stream's are its events'.
  if (kind_.is_entity) return table.insert(events, Policies::passed);
  // A policy judges each event with those before it stored.
  const size_t step = access_.row_security_active() ? 1 : events.size();
  for (size_t i = 0; i < events.size(); i += step) {
    const bool has_passed = history::plainly_accepts(kind_, access_, events[i]);
    if (has_passed) access_.report(ACL_INSERT);
    table.insert(events.subspan(i, step), has_passed ? Policies::passed : Policies::applied);
  }
}

void Commit::before_row() {
  // A plain INSERT of the same key takes no gate. It holds the key and then writes its event, so
  // here too the key must come first, or the two could deadlock.
  if (source_ == Source::append && !kind_.records_direct_writes) store_events();
}

}  // namespace journal::write
