#include "tag/read.h"

#include "catalog/replica.h"
#include "fold/fold.h"
#include "idempotency/sources.h"
#include "pg/transaction.h"
#include "sequence/horizon.h"
#include "store/events.h"
#include "tag/definition.h"
#include "tag/locks.h"

namespace journal::tag {
namespace {

// Its writers hold nothing that a reader could wait for, short of their whole kind.
bool is_search_only(const Reach& reach) {
  return reach.can_be_written && !reach.item->tags.empty() && reach.exclusive_tags.empty();
}

std::span<const Reach> without_search_only(std::span<const Reach> reaches) {
  if (std::ranges::none_of(reaches, is_search_only)) return reaches;
  pg::Vector<Reach> rest;
  std::ranges::for_each(reaches, [&](const Reach& reach) {
    if (!is_search_only(reach)) rest.push_back(reach);
  });
  return std::span(rest);
}

bool is_in_transaction_snapshot(const Match& match) {
  store::EventScan scan = store::Events(match.kind).by_seq();
  const bool is_found = scan.find(match.event.seq(), GetTransactionSnapshot()) != nullptr;
  scan.close();
  return is_found;
}

class Reader {
 public:
  Reader(Query query, Page page, const pg::ResultSet& result)
      : query_(query), page_(page), result_(result) {}

  // A rule sees the events before its own, and waits only for their writers. Were it to wait for
  // later ones too, two rules that read each other's tags or kinds would deadlock. It needs no
  // cursor, so a tag for searching shows it all that is committed, also past the horizon.
  void for_rule(int64 seq) {
    const std::span<const Reach> reaches = reaches_of(query_, Unreadable::left_out);
    const Span span = span_through(seq - 1);
    wait_for_writers(without_search_only(reaches), span.through);
    each_committed_match(
        reaches, span, [](const Match& match) { return match.is_shown; },
        [&](const Match& match) { return add(match); });
  }

  // The definitions are read after the last seq. A change to one waits for the kind's writers, so
  // every open writer up to that seq holds the tags that these definitions call exclusive.
  void after_waiting() {
    const int64 last_drawn = sequence::last_drawn_seq();
    const std::span<const Reach> reaches = reaches_of(query_, Unreadable::left_out);
    wait_for_writers(without_search_only(reaches), span_through(last_drawn).through);
    pg::as_new_statement([&] { add_visible(reaches, last_drawn); });
  }

  void without_waiting() {
    const std::span<const Reach> reaches = reaches_of(query_, Unreadable::left_out);
    pg::as_new_statement([&] {
      for (const Item& item : IsolationUsesXactSnapshot() ? query_ : Query{}) {
        for (const std::string_view tag : item.tags) require_visible(definitions_of(tag));
      }
      add_visible(reaches, PG_INT64_MAX);
    });
  }

 private:
  Span span_through(int64 through) const {
    if (!page_.backwards) return {page_.after_seq, through};
    return {0, page_.after_seq > 0 ? std::min(through, page_.after_seq - 1) : through,
            BackwardScanDirection};
  }

  void add_visible(std::span<const Reach> reaches, int64 through) {
    // A logical replica has no horizon, and takes no write that could rely on one.
    if ((RecoveryInProgress() || std::ranges::any_of(reaches, is_search_only)) &&
        !catalog::is_replica()) {
      through = std::min(through, sequence::horizon());
    }
    each_match(reaches, span_through(through), GetActiveSnapshot(),
               [&](const Match& match) { return add(match); });
  }

  bool add(const Match& match) {
    if (page_.max_count == 0) return false;
    if (!match.is_shown) return true;
    if (idempotency::sources.innermost() != nullptr) {
      idempotency::note_source(idempotency::history_name(match.kind.name, match.event.entity_id()));
    }
    fold::upcast(match.kind, match.event);
    result_.add(match.event.values.data(), match.event.nulls.data());
    return --page_.max_count > 0;
  }

  Query query_;
  Page page_;
  const pg::ResultSet& result_;
};

}  // namespace

void read(Query query, Page page, const pg::ResultSet& result) {
  Reader reader(query, page, result);
  if (const int64* seq = judged_seq.innermost()) {
    reader.for_rule(*seq);
  } else if (IsolationUsesXactSnapshot() || RecoveryInProgress() || catalog::is_replica()) {
    reader.without_waiting();
  } else {
    reader.after_waiting();
  }
}

void each_committed_match(std::span<const Reach> reaches, Span span,
                          pg::Callback<bool(const Match&)> counts,
                          pg::Callback<bool(const Match&)> visit) {
  int64 all_seen_through = span.through;
  if (IsolationUsesXactSnapshot()) {
    pg::as_new_statement([&] { all_seen_through = sequence::horizon(); });
  }
  pg::with_latest_snapshot([&] {
    // Under SERIALIZABLE an ordinary snapshot leaves predicate locks on whole pages of the index,
    // and those would fail the writers of neighbouring tags. The tags' own locks make them
    // needless.
    Snapshot index_snapshot = IsolationIsSerializable() ? SnapshotSelf : GetActiveSnapshot();
    each_match(reaches, {all_seen_through, span.through}, index_snapshot, [&](const Match& match) {
      if (!counts(match) || is_in_transaction_snapshot(match)) return true;
      ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                      errmsg("could not serialize access: an event that matches the query was "
                             "written after this transaction's snapshot"),
                      errhint("Retry the transaction.")));
      return false;
    });
    each_match(reaches, span, index_snapshot, visit);
  });
}

}  // namespace journal::tag
