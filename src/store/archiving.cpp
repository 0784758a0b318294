// The calls of store::Events that are about archiving and trimming.
#include "common/error.h"
#include "pg/role.h"
#include "pg/table_writer.h"
#include "store/archive.h"
#include "store/events.h"

extern "C" {
#include <catalog/dependency.h>
#include <commands/extension.h>
}

namespace journal::store {
namespace {

Archive::Trimmed trimmed(const catalog::Kind& kind) {
  const std::optional<Archive> archive = Archive::of(kind);
  return archive ? archive->trimmed() : Archive::Trimmed{};
}

// Archiving is no deletion that the table's own triggers should hear of. But pg_repack learns from
// a trigger what has changed while it copies the table, and would bring back a row that it missed.
// That trigger has no WHEN clause. One that has is a user's, whose code would run as the caller.
bool is_not_repacks(const Trigger& trigger) {
  if (trigger.tgqual != nullptr) return true;
  const Oid repack = get_extension_oid("pg_repack", true);
  return !OidIsValid(repack) || getExtensionOfObject(ProcedureRelationId, trigger.tgfoid) != repack;
}

}  // namespace

Head Events::archived_head(const catalog::EntityId& id, Snapshot snapshot) const {
  const std::optional<Archive> archive = Archive::of(kind_);
  if (!archive) return {};
  const auto last = outer_entry(archive->under(snapshot), id.text, BackwardScanDirection);
  if (!last) return {};
  return {last->version, last->seq, last->recorded_at, last->is_row_deleted, true};
}

void Events::take_live(Range seqs, pg::Callback<bool(const Event&, Remove)> take) const {
  EventScan scan = live_range(seqs, ForwardScanDirection);
  // Opening the table's indexes simplifies their expressions, which can run the owner's functions.
  pg::TableWriter* writer = nullptr;
  pg::as_role(kind_.owner, pg::Sandbox::restricted, [&] {
    writer = pg::TableWriter::open(
        {.relation = scan.table_, .skips = is_not_repacks, .fires_triggers_at_once = true},
        nullptr);
  });
  const auto remove = [&] { return writer->remove(scan.slot_->tts_tid, LockWaitSkip) == TM_Ok; };
  const Event* event = scan.next();
  while (event != nullptr && take(*event, remove)) event = scan.next();
  writer->close(nullptr);
  scan.close();
}

bool Events::has_live_before(const Event& event) const {
  EventScan scan =
      live_history(catalog::EntityId::stored(event[Field::entity_id]),
                   {event.version() - 2, event.version() - 1}, BackwardScanDirection, SnapshotSelf);
  const bool found = scan.next() != nullptr;
  scan.close();
  return found;
}

int64 Events::count_live() const {
  EventScan scan(kind_, InvalidOid, ForwardScanDirection);
  int64 count = 0;
  while (scan.next_slot() != nullptr) ++count;
  scan.close();
  return count;
}

void Events::wait_for_live(int64 seq) const {
  EventScan scan = live_range({seq - 1, seq}, ForwardScanDirection);
  if (scan.next() != nullptr) {
    ItemPointerData location = scan.slot_->tts_tid;
    TM_FailureData failure;
    table_tuple_lock(scan.table_, &location, GetActiveSnapshot(), scan.slot_,
                     GetCurrentCommandId(true), LockTupleExclusive, LockWaitBlock, 0, &failure);
  }
  scan.close();
}

void Events::clear_archive() const {
  if (const std::optional<Archive> archive = Archive::of(kind_)) archive->clear();
}

TrimMark Events::trim_mark(const catalog::EntityId& id) const {
  const std::optional<Archive> archive = Archive::of(kind_);
  if (!archive) return {};
  const auto first =
      outer_entry(archive->under(GetActiveSnapshot()), id.text, ForwardScanDirection);
  if (!first || first->state == block::State::stored) return {};
  return {first->version, first->recorded_at, first->state == block::State::replaced};
}

void Events::refuse_trimmed(const catalog::EntityId& id, TrimMark mark) const {
  Error(Code::trimmed, "the history now starts at version " INT64_FORMAT, mark.first_version())
      .about(kind_.name, id.text)
      .with("first_version", mark.first_version())
      .raise();
}

int64 Events::highest_trimmed_seq() const { return trimmed(kind_).highest_seq; }

void Events::require_untrimmed_after_seq(int64 seq) const {
  const int64 highest = highest_trimmed_seq();
  if (seq >= highest) return;
  Error(Code::trimmed, "the events are whole only after seq " INT64_FORMAT, highest)
      .about(kind_.name)
      .with("after_seq", highest)
      .raise();
}

void Events::require_untrimmed_after_time(TimestampTz time) const {
  const TimestampTz newest = trimmed(kind_).newest_at;
  if (time >= newest) return;
  const char* start = pstrdup(timestamptz_to_str(newest));
  Error(Code::trimmed, "the histories now start at %s", start)
      .about(kind_.name)
      .with("starts_at", start)
      .raise();
}

}  // namespace journal::store
