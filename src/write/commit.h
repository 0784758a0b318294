// The one way by which events are stored, whoever brings them.
#pragma once

#include "history/history.h"

namespace journal::tag {
class Condition;
}

namespace journal::write {

class CommitTags;

// An event that is not yet written. It has been checked as far as it can be without its history.
struct Draft {
  std::string_view type;
  Jsonb* data;
  Jsonb* meta = nullptr;
  // An import may bring these. If one draft has a seq, all have.
  int64 seq = 0;
  const pg_uuid_t* id = nullptr;
  std::optional<TimestampTz> recorded_at{};
  // Takes the place of Commit::common.
  const store::Event* common = nullptr;
  // Of a built-in event: the whole row on either side, where there is one at hand.
  const history::Row* before = nullptr;
  const history::Row* after = nullptr;
};

// What a commit does to one history.
struct Change {
  catalog::EntityId id;
  std::span<const Draft> drafts;
  std::optional<int64> expected_version{};
  // Set if the caller has just locked it. Afterwards it is as the commit has left it.
  std::optional<history::History> history{};

  bool has_effects = true;
  // For a recording: the row whose version column is to follow the history.
  std::optional<store::RowLocation> sets_version_of{};
  // The row that the reducers gave, which a trigger may have changed on its way into the table.
  std::optional<history::Row> folded_row{};

  // For an import that cuts a long history into several commits. A row that one of them creates is
  // handed on to the next in `unstored_row`, and only the last stores it.
  bool has_more = false;
  std::optional<history::Row> unstored_row{};

  // Only the first change of a commit may have one.
  const tag::Condition* condition = nullptr;
  // The rest of a batch that takes several commits. Their tags are held from the first one on.
  std::span<const Draft> later_drafts{};
};

enum class Source : uint8_t {
  // Rules judge the events, and reducers change the row.
  append,
  // One event that describes a row which is already there. It has no effects.
  adoption,
  // Events that happened elsewhere. They pass no rules and have no effects. The importer wraps all
  // its commits in one statement, and runs the projections afterwards.
  import,
  // Built-in events for what has happened to rows already. A history may come several times.
  recording,
};

enum class Projections : bool { run, left_to_caller };

// All that one Commit stores has one command id. The kind is locked for writing, and open.
class Commit {
 public:
  Commit(catalog::Kind& kind, const history::Access& access, Source source);

  // Each history may come once. Returns the events in the order of the drafts.
  std::span<const store::Event> run(std::span<Change> changes,
                                    Projections projections = Projections::run);

  // For the fold, before it writes a row: triggers on the events table come before those on the
  // row.
  void before_row();
  void blame(const Draft* draft) { culprit_ = draft; }
  const history::Access& access() const { return access_; }
  Source source() const { return source_; }
  const store::Event& common() const { return common_; }

  // After an error: the draft that it is about, or null if it is about none in particular.
  const Draft* culprit() const { return culprit_; }

 private:
  std::span<const store::Event> write(std::span<Change> changes, Projections projections);
  void lock(Change& change) const;
  void check(const Change& change, const history::History& history);
  std::span<store::Event> make_events(std::span<const Change> changes) const;
  void fold(Change& change, std::span<const store::Event> events);
  void store_events();

  catalog::Kind& kind_;
  const history::Access& access_;
  Source source_;
  // What all the events have in common: their kind, and where they come from.
  store::Event common_;
  std::span<const store::Event> unstored_;
  const CommitTags* tags_ = nullptr;
  const Draft* culprit_ = nullptr;
};

}  // namespace journal::write
