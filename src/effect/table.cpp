#include "effect/table.h"

#include "catalog/cache.h"
#include "pg/compat.h"

extern "C" {
#include <access/heaptoast.h>
#include <storage/bufmgr.h>
#include <storage/freespace.h>
#include <storage/smgr.h>
}

namespace journal::effect {
namespace {

enum Column : uint8_t {
  id,
  seq,
  version,
  run_at,
  place,
  effect,
  attempt,
  forgiven,
  state,
  hold,
  entity_id,
  last_error,
};

Datum copy_text(Datum value) { return PointerGetDatum(DatumGetTextPCopy(value)); }

Job job_in(TupleTableSlot* slot) {
  slot_getallattrs(slot);
  const Datum* values = slot->tts_values;
  const bool* nulls = slot->tts_isnull;
  return {.id = *DatumGetUUIDP(values[id]),
          .seq = DatumGetInt64(values[seq]),
          .version = DatumGetInt64(values[version]),
          .run_at = DatumGetTimestampTz(values[run_at]),
          .place = nulls[place] ? std::nullopt : std::optional(DatumGetInt64(values[place])),
          .effect = DatumGetInt32(values[effect]),
          .attempt = DatumGetInt32(values[attempt]),
          .forgiven = DatumGetInt32(values[forgiven]),
          .state = static_cast<State>(DatumGetChar(values[state])),
          .hold = static_cast<Hold>(DatumGetChar(values[hold])),
          .entity_id = copy_text(values[entity_id]),
          .last_error = nulls[last_error] ? 0 : copy_text(values[last_error]),
          .location = slot->tts_tid};
}

Size free_space_in(Relation table, BlockNumber block) {
  const Buffer buffer = ReadBuffer(table, block);
  LockBuffer(buffer, BUFFER_LOCK_SHARE);
  Page page = BufferGetPage(buffer);
  const Size space = PageIsNew(page) ? BLCKSZ : PageGetHeapFreeSpace(page);
  UnlockReleaseBuffer(buffer);
  return space;
}

// PostgreSQL would fill every gap between old jobs, and a claim would then read and log a page for
// each job that it takes. So a full page is followed by a mostly empty one, or else by a new one.
void choose_page(Relation table, TupleTableSlot* row) {
  const Size size =
      MAXALIGN(SizeofHeapTupleHeader + BITMAPLEN(row->tts_nvalid)) +
      MAXALIGN(heap_compute_data_size(row->tts_tupleDescriptor, row->tts_values, row->tts_isnull));
  const Size needed = std::min<Size>(size, TOAST_TUPLE_THRESHOLD) +
                      RelationGetTargetPageFreeSpace(table, HEAP_DEFAULT_FILLFACTOR);
  const Size roomy = std::clamp<Size>(needed, BLCKSZ * 3 / 4, MaxHeapTupleSize);
  BlockNumber block = RelationGetTargetBlock(table);
  if (block == InvalidBlockNumber) block = GetPageWithFreeSpace(table, roomy);
  while (block != InvalidBlockNumber) {
    const Size space = free_space_in(table, block);
    if (space >= std::min(needed, roomy)) break;
    block = RecordAndGetPageWithFreeSpace(table, block, space, roomy);
  }
  RelationSetTargetBlock(table, block);
}

}  // namespace

Oid jobs_relation() {
  static catalog::PrivateRelation jobs("jobs");
  return jobs.oid();
}

void Cursor::seek(Relation table, Oid index, Snapshot snapshot, std::span<ScanKeyData> keys) {
  const auto count = static_cast<int>(keys.size());
  UnregisterSnapshot(std::exchange(snapshot_, RegisterSnapshot(snapshot)));
  pg::in_context(memory_, [&] {
    if (scan_ == nullptr) {
      scan_ = pg::begin_index_scan(table, index_open(index, AccessShareLock), snapshot_, count);
      slot_ = table_slot_create(table, nullptr);
    }
    scan_->xs_snapshot = snapshot_;
    index_rescan(scan_, keys.data(), count, nullptr, 0);
  });
}

TupleTableSlot* Cursor::next(ScanDirection direction) {
  CHECK_FOR_INTERRUPTS();
  // The index allocates as it goes, and keeps that for the next call.
  return pg::in_context(
      memory_, [&] { return index_getnext_slot(scan_, direction, slot_) ? slot_ : nullptr; });
}

void Cursor::close() {
  if (scan_ == nullptr) return;
  Relation index = scan_->indexRelation;
  ExecDropSingleTupleTableSlot(slot_);
  index_endscan(std::exchange(scan_, nullptr));
  index_close(index, NoLock);
  UnregisterSnapshot(std::exchange(snapshot_, nullptr));
}

// Indexes are told by their columns, because REINDEX CONCURRENTLY puts new ones in their place.
JobTable::JobTable() {
  table_ = table_open(jobs_relation(), RowExclusiveLock);
  List* oids = RelationGetIndexList(table_);
  for (int i = 0; i < list_length(oids); ++i) {
    Relation index = indexes_.push_back(index_open(list_nth_oid(oids, i), RowExclusiveLock));
    const Form_pg_index form = index->rd_index;
    const int last = form->indkey.values[form->indnatts - 1] - 1;
    Oid* role = last == id ? &by_id_ : last == run_at ? &by_time_ : &by_history_;
    if (form->indnatts != (last == id ? 1 : 3) || (role == &by_history_ && last != place)) {
      elog(ERROR, "the jobs table cannot have the index \"%s\"", RelationGetRelationName(index));
    }
    if (form->indisvalid) *role = RelationGetRelid(index);
  }
  list_free(oids);
}

void JobTable::close() {
  one_.close();
  line_.close();
  for (TupleTableSlot* slot : {new_row_, old_row_}) {
    if (slot != nullptr) ExecDropSingleTupleTableSlot(slot);
  }
  UnregisterSnapshot(snapshot_);
  for (Relation index : indexes_) index_close(index, NoLock);
  table_close(table_, NoLock);
}

void JobTable::look_again() {
  CommandCounterIncrement();
  UnregisterSnapshot(std::exchange(snapshot_, nullptr));
}

Snapshot JobTable::snapshot() {
  if (snapshot_ == nullptr) snapshot_ = RegisterSnapshot(GetLatestSnapshot());
  return snapshot_;
}

// That of the snapshot, so that a row which a handler has changed since is refused, not invisible.
CommandId JobTable::command() {
  const CommandId current = GetCurrentCommandId(true);
  return snapshot_ != nullptr ? snapshot_->curcid : current;
}

std::optional<Job> JobTable::find(const pg_uuid_t& job_id) {
  ScanKeyData key;
  ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_UUID_EQ, PointerGetDatum(&job_id));
  one_.seek(table_, by_id_, snapshot(), {&key, 1});
  return next(one_);
}

void JobTable::seek_queued(Cursor& cursor, int32 number, TimestampTz from, TimestampTz through) {
  std::array<ScanKeyData, 4> keys;
  ScanKeyInit(keys.data(), 1, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(number));
  ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_CHAREQ,
              CharGetDatum(static_cast<char>(State::queued)));
  ScanKeyInit(&keys[2], 3, BTGreaterEqualStrategyNumber, F_TIMESTAMPTZ_GE,
              TimestampTzGetDatum(from));
  ScanKeyInit(&keys[3], 3, BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE,
              TimestampTzGetDatum(through));
  cursor.seek(table_, by_time_, snapshot(), keys);
}

void JobTable::seek_line(int32 number, Datum id_text, int64 beyond, ScanDirection direction) {
  const bool forward = ScanDirectionIsForward(direction);
  std::array<ScanKeyData, 3> keys;
  ScanKeyInit(keys.data(), 1, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(number));
  ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_TEXTEQ, id_text);
  ScanKeyInit(&keys[2], 3, forward ? BTGreaterStrategyNumber : BTLessStrategyNumber,
              forward ? F_INT8GT : F_INT8LT, Int64GetDatum(beyond));
  line_.seek(table_, by_history_, snapshot(), keys);
  direction_ = direction;
}

std::optional<Job> JobTable::next(Cursor& cursor, ScanDirection direction) {
  TupleTableSlot* slot = cursor.next(direction);
  if (slot == nullptr) return std::nullopt;
  return job_in(slot);
}

TupleTableSlot* JobTable::slot_of(const Job& job) {
  if (new_row_ == nullptr) {
    new_row_ = pg::in_context(memory_, [&] {
      return MakeSingleTupleTableSlot(RelationGetDescr(table_), &TTSOpsVirtual);
    });
  }
  ExecClearTuple(new_row_);
  const std::array values{PointerGetDatum(&job.id),
                          Int64GetDatum(job.seq),
                          Int64GetDatum(job.version),
                          TimestampTzGetDatum(job.run_at),
                          Int64GetDatum(job.place.value_or(0)),
                          Int32GetDatum(job.effect),
                          Int32GetDatum(job.attempt),
                          Int32GetDatum(job.forgiven),
                          CharGetDatum(static_cast<char>(job.state)),
                          CharGetDatum(static_cast<char>(job.hold)),
                          job.entity_id,
                          job.last_error};
  std::ranges::copy(values, new_row_->tts_values);
  std::fill_n(new_row_->tts_isnull, values.size(), false);
  new_row_->tts_isnull[place] = !job.place;
  new_row_->tts_isnull[last_error] = job.last_error == 0;
  return ExecStoreVirtualTuple(new_row_);
}

TupleTableSlot* JobTable::row_slot() {
  if (old_row_ == nullptr) {
    old_row_ = pg::in_context(memory_, [&] { return table_slot_create(table_, nullptr); });
  }
  return old_row_;
}

// The ids are random and never change, so uniqueness needs no check.
void JobTable::index(TupleTableSlot* slot) {
  for (Relation index : indexes_) {
    const Form_pg_index form = index->rd_index;
    std::array<Datum, 3> values{};
    std::array<bool, 3> nulls{};
    for (int i = 0; i < form->indnatts; ++i) {
      values[i] = slot->tts_values[form->indkey.values[i] - 1];
      nulls[i] = slot->tts_isnull[form->indkey.values[i] - 1];
    }
    if (!form->indisready || nulls.back()) continue;
    index_insert(index, values.data(), nulls.data(), &slot->tts_tid, table_, UNIQUE_CHECK_NO, false,
                 nullptr);
  }
}

void JobTable::insert(Job& job) {
  TupleTableSlot* slot = slot_of(job);
  choose_page(table_, slot);
  table_tuple_insert(table_, slot, GetCurrentCommandId(true), TABLE_INSERT_SKIP_FSM, nullptr);
  index(slot);
  job.location = slot->tts_tid;
}

bool JobTable::try_lock(const Job& job) {
  ItemPointerData location = job.location;
  TM_FailureData failure;
  const TM_Result result = table_tuple_lock(table_, &location, snapshot(), row_slot(), command(),
                                            LockTupleExclusive, LockWaitSkip, 0, &failure);
  ExecClearTuple(old_row_);
  has_locks_ |= result == TM_Ok;
  return result == TM_Ok;
}

bool JobTable::update(Job& job) {
  TupleTableSlot* slot = slot_of(job);
  TM_FailureData failure;
  LockTupleMode lock{};
  pg::IndexWork work{};
  if (table_tuple_update(table_, &job.location, slot, command(), snapshot(), InvalidSnapshot, true,
                         &failure, &lock, &work) != TM_Ok) {
    return false;
  }
  if (work != pg::IndexWork{}) index(slot);
  job.location = slot->tts_tid;
  return true;
}

void JobTable::update_locked(Job& job) {
  if (!update(job)) elog(ERROR, "a locked job was changed");
}

bool JobTable::remove(const Job& job) {
  ItemPointerData location = job.location;
  TM_FailureData failure;
  removal_ = table_tuple_delete(table_, &location, command(), snapshot(), InvalidSnapshot, true,
                                &failure, false);
  return removal_ == TM_Ok;
}

bool JobTable::is_written_by_this_transaction(const Job& job) {
  ItemPointerData location = job.location;
  if (!table_tuple_fetch_row_version(table_, &location, SnapshotAny, row_slot())) return false;
  const TransactionId writer =
      HeapTupleHeaderGetXmin(ExecFetchSlotHeapTuple(old_row_, false, nullptr)->t_data);
  ExecClearTuple(old_row_);
  return TransactionIdIsCurrentTransactionId(writer);
}

}  // namespace journal::effect
