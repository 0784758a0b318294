// One kind's stored events: the live ones in its events table, and those in its archive. Nothing
// outside this folder knows the tables that hold them, their indexes or their columns.
//
// Reads are under the active snapshot, and show events as they were stored, with no upcast. Apart
// from the calls that say so, nothing here checks a privilege or a policy: see history::Access.
#pragma once

#include "store/conditions.h"
#include "store/scan.h"

namespace journal::store {

// A history's newest event.
struct Head {
  int64 version = 0;  // 0: there is none
  int64 seq = 0;
  TimestampTz recorded_at = DT_NOBEGIN;
  // It is a row.deleted.
  bool is_row_deleted = false;
  // It has left the events table, for the archive or for good.
  bool is_archived = false;

  static Head of(const Event& event) {
    return {event.version(), event.seq(), event.recorded_at(),
            event.type() == catalog::name_of(catalog::BuiltIn::deleted)};
  }
};

// The newest event that trimming took from a history.
struct TrimMark {
  int64 version = 0;  // 0: there is none
  TimestampTz recorded_at = DT_NOBEGIN;
  // A row.adopted stands in its place.
  bool is_replaced = false;

  int64 first_version() const { return is_replaced ? version : version + 1; }
};

struct Shape;

// Make one where it is needed: that costs nothing. The kind must be locked.
class Events {
 public:
  // Raises BAD_DEFINITION if the events table has lost its shape.
  explicit Events(catalog::Kind& kind);

  // In version order, which is also seq order.
  EventScan history(const catalog::EntityId& id, Versions versions = {},
                    ScanDirection direction = ForwardScanDirection,
                    Snapshot snapshot = GetActiveSnapshot()) const;
  // The same for conditions that name one entity_id. It may give events that fail the others.
  EventScan history(std::span<const Condition> conditions, ScanDirection direction) const;
  // The events with after < seq <= through, in that order.
  EventScan range(int64 after, int64 through, ScanDirection direction = ForwardScanDirection) const;
  // In no particular order, through whichever B-tree fits best, the owner's own included. It gives
  // every event that meets the conditions, and may give others.
  EventScan search(std::span<const Condition> conditions) const;
  // In the order that is cheapest to read, which is mostly the order of writing.
  EventScan all() const;
  // For EventScan::find.
  EventScan by_seq() const;
  int64 estimated_count() const;
  int64 count_live() const;

  // The newest event, also if it has been trimmed. If it is live, `visit(const Head&, const
  // pg::Tuple&)` gets it with the tuple whose lock stands for it. A version that is `likely` to
  // exist spares reading the index below it.
  template <class Visit>
  Head head(const catalog::EntityId& id, int64 likely, Snapshot snapshot, Visit&& visit) const {
    EventScan scan = live_history(id, likely > 1 ? Versions{likely - 1} : Versions{},
                                  BackwardScanDirection, snapshot);
    Head found;
    if (const Event* event = scan.next()) {
      found = Head::of(*event);
      visit(found, scan.tuple());
    }
    scan.close();
    if (found.version == 0) found = archived_head(id, snapshot);
    return found.version < likely && likely > 1 ? head(id, 0, snapshot, visit) : found;
  }

  int64 highest_trimmed_seq() const;
  TrimMark trim_mark(const catalog::EntityId& id) const;
  [[noreturn]] void refuse_trimmed(const catalog::EntityId& id, TrimMark mark) const;
  // These raise TRIMMED if a trim has removed an event that is past that point.
  void require_untrimmed_after_seq(int64 seq) const;
  void require_untrimmed_after_time(TimestampTz time) const;

  // These are for locked histories, inside as_one_statement.
  enum class Policies : bool { passed, applied };
  void insert(std::span<const Event> events, Policies policies) const;
  // Stores its type, data, meta and erased_at, by an UPDATE that triggers and replicas see.
  void rewrite(const Event& event) const;
  // For a TRUNCATE of the events table.
  void clear_archive() const;
  // Deletes all that is committed of one history, or of all if `id` is null. Returns how many.
  int64 remove(const catalog::EntityId* id) const;

  // These are for archiving. `take` gets live events in seq order until it returns false. `Remove`
  // deletes the event's row and fires no trigger but pg_repack's, or is false if somebody has
  // locked or changed it.
  using Remove = pg::Callback<bool()>;
  void take_live(Range seqs, pg::Callback<bool(const Event&, Remove)> take) const;
  bool has_live_before(const Event& event) const;
  // Locks the row of that event, if it has one.
  void wait_for_live(int64 seq) const;

  // These apply the privileges and policies of the events table, as the current role.
  bool policies_show(int64 seq) const;
  bool policies_show(const catalog::EntityId& id, const Head& head) const;
  // Raises unless the policies would let the role insert that stored event.
  void require_policies_accept(const catalog::EntityId& id, int64 version) const;
  void each_shown(pg::Callback<void(Datum entity_id, int64 version)> visit) const;
  // In byte order, each once. It can use an index that the owner has put on meta.
  void each_id_with_meta(Jsonb* match, pg::Callback<void(Datum entity_id)> visit) const;

  // Raises if the events need this index, and there is no other that could take its place.
  void refuse_if_needed(Oid index) const;

 private:
  EventScan live_history(const catalog::EntityId& id, Versions versions, ScanDirection direction,
                         Snapshot snapshot) const;
  EventScan live_range(Range seqs, ScanDirection direction) const;
  Head archived_head(const catalog::EntityId& id, Snapshot snapshot) const;
  void each_archived(Fields fields, pg::Callback<void(const Event&)> visit) const;
  bool policies_show_archived(const Event& event) const;
  EventScan through_index(Oid index, std::span<const Condition> conditions,
                          ScanDirection direction) const;

  catalog::Kind& kind_;
  const Shape& shape_;
};

}  // namespace journal::store
