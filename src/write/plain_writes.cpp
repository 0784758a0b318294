#include "write/plain_writes.h"

#include "common/error.h"
#include "common/settings.h"
#include "pg/partition.h"
#include "projection/inline.h"
#include "stats/count.h"
#include "write/guard.h"
#include "write/recording.h"

extern "C" {
#include <catalog/partition.h>
#include <parser/parse_relation.h>
}

namespace journal::write {
namespace {

using catalog::Kind;
using history::Row;

// No larger than an entry of PostgreSQL's trigger queue. A tuple that the write lacks is invalid.
struct Note {
  Oid table;
  ItemPointerData before;
  ItemPointerData after;
};

// The notes of this transaction, and how many of them have been recorded.
//
// A subtransaction that aborts takes back its own writes, and also the events that it stored for
// earlier ones. So the first time that one touches the list, it saves where the list stood.
class Notes {
 public:
  bool empty() const { return recorded_ == notes_.size(); }
  std::span<Note> waiting() const { return std::span(notes_).subspan(recorded_); }

  void add(const Note& note) {
    save();
    pg::in_context(TopTransactionContext, [&] { notes_.push_back(note); });
  }
  Note take() {
    save();
    return notes_[recorded_++];
  }
  // For a waiting note that the current subtransaction has added.
  void remove(Note& note) {
    std::shift_left(&note, notes_.end(), 1);
    notes_.pop_back();
  }

  // Starts afresh, unless a rollback could still need some of the notes.
  void compact() {
    const auto is_settled = [](const Saved& saved) { return saved.recorded == saved.count; };
    if (!empty() || !std::ranges::all_of(saved_, is_settled)) return;
    if (notes_.data() != nullptr) pfree(std::exchange(notes_, {}).data());
    saved_.clear();
    recorded_ = 0;
  }

  // Later subtransactions have higher ids, and each has at most one entry.
  void end(SubTransactionId ending, SubTransactionId parent, bool is_abort) {
    if (saved_.empty() || saved_.back().in < ending) return;
    const Saved saved = saved_.back();
    saved_.pop_back();
    if (is_abort) {
      notes_.erase_from(notes_.begin() + std::min(saved.count, notes_.size()));
      recorded_ = saved.recorded;
    } else if (saved_.empty() || saved_.back().in != parent) {
      saved_.push_back({parent, saved.count, saved.recorded});
    }
  }

 private:
  struct Saved {
    SubTransactionId in;
    size_t count;
    size_t recorded;
  };
  void save() {
    const SubTransactionId now = GetCurrentSubTransactionId();
    if (!saved_.empty() && saved_.back().in == now) return;
    pg::in_context(TopTransactionContext, [&] {
      saved_.push_back({now, notes_.size(), recorded_});
    });
  }

  pg::Vector<Note> notes_;
  size_t recorded_ = 0;
  pg::Vector<Saved> saved_;
} notes;

// Reads the tuples of the entity table or of one partition, in the entity table's order of columns.
class TupleReader {
 public:
  TupleReader(const Kind& kind, Oid table)
      : kind_(&kind), table_(table_open(table, NoLock)), slot_(table_slot_create(table_, nullptr)) {
    if (table == kind.table.oid) return;
    numbers_ = pg::make_array<int>(kind.table.columns->natts);
    for (int i = 0; i < std::ssize(numbers_); ++i) {
      numbers_[i] = attnameAttNum(table_, kind.table.column_name(i), false);
    }
  }
  Oid table() const { return RelationGetRelid(table_); }

  // Null for an invalid location. The transaction that wrote a tuple keeps it from being pruned.
  const Row* read(ItemPointerData location) {
    if (!ItemPointerIsValid(&location)) return nullptr;
    if (!table_tuple_fetch_row_version(table_, &location, SnapshotAny, slot_)) {
      elog(ERROR, "could not read a row that this transaction wrote");
    }
    HeapTuple tuple = ExecCopySlotHeapTuple(slot_);
    if (numbers_.empty()) return pg::make<Row>(Row::of(*kind_, tuple));
    Row* row = pg::make<Row>(Row::blank(*kind_));
    const auto values = pg::make_array<Datum>(table_->rd_att->natts);
    const auto nulls = pg::make_array<bool>(table_->rd_att->natts);
    heap_deform_tuple(tuple, table_->rd_att, values.data(), nulls.data());
    for (int i = 0; i < std::ssize(numbers_); ++i) {
      if (numbers_[i] == InvalidAttrNumber) continue;
      row->values[i] = values[numbers_[i] - 1];
      row->nulls[i] = nulls[numbers_[i] - 1];
    }
    return row;
  }
  // Whether nothing has replaced or deleted the tuple that was read last.
  bool is_current() const { return table_tuple_satisfies_snapshot(table_, slot_, SnapshotSelf); }

  void close() const {
    ExecDropSingleTupleTableSlot(slot_);
    table_close(table_, NoLock);
  }

 private:
  const Kind* kind_;
  Relation table_;
  TupleTableSlot* slot_;
  std::span<int> numbers_;
};

Kind& kind_of(Oid table) {
  Kind* kind = catalog::find_kind(pg::root_of(table), catalog::Intent::write);
  if (kind == nullptr || !kind->records_direct_writes) {
    Error(Code::bad_definition,
          "table \"%s\" has the triggers of a tracked table, but no such kind", get_rel_name(table))
        .hint("Finish the restore, or call journal.track.")
        .raise();
  }
  return *kind;
}

// Takes the waiting notes for as long as they are of this kind and there is room.
void gather(fold::Owner& owner, Kind& kind, Recording& recording) {
  // Updates that change nothing take memory too.
  constexpr int max_notes = 1024;
  pg::Vector<TupleReader> readers;
  for (int count = 0; count < max_notes && !notes.empty() && !recording.is_full(); ++count) {
    CHECK_FOR_INTERRUPTS();
    const Oid table = notes.waiting().front().table;
    TupleReader* reader = std::ranges::find(readers, table, &TupleReader::table);
    if (reader == readers.end()) {
      if (count > 0 && pg::root_of(table) != kind.table.oid) break;
      reader = &readers.push_back({kind, table});
    }
    const Note note = notes.take();
    const Row* before = reader->read(note.before);
    const Row* after = reader->read(note.after);
    std::optional<store::RowLocation> location;
    if (after != nullptr && kind.has_version_column() && reader->is_current()) {
      location = {table, note.after};
    }
    recording.add(owner, before, after, location);
  }
  for (const TupleReader& reader : readers) reader.close();
}

// Returns the numbers that it has drawn.
projection::SeqRange record_batch(Projections projections, Cause cause) {
  projection::SeqRange drawn{};
  catalog::with_kind(kind_of(notes.waiting().front().table), [&](Kind& kind) {
    Recording recording(kind, cause);
    fold::as_owner(kind, [&](fold::Owner& owner) { gather(owner, kind, recording); });
    const std::span<const store::Event> events = recording.commit(projections);
    if (!events.empty()) drawn = {events.front().seq() - 1, events.back().seq()};
  });
  return drawn;
}

pg::Texts kinds_waiting() {
  pg::Vector<Oid> tables;
  pg::Vector<std::string_view> kinds;
  for (const Note& note : notes.waiting()) {
    if (std::ranges::count(tables, note.table) > 0) continue;
    const std::string_view kind = kind_of(tables.push_back(note.table)).name;
    if (std::ranges::count(kinds, kind) == 0) kinds.push_back(kind);
  }
  return kinds;
}

// Only a trigger's WHEN clause passes system columns of its old and new row as they are. Anywhere
// else, a role that may see this function could claim writes that it has not made.
bool is_when_clause(const FmgrInfo& function) {
  if (function.fn_expr == nullptr || !IsA(function.fn_expr, FuncExpr)) return false;
  return std::ranges::all_of(pg::items<Node>(castNode(FuncExpr, function.fn_expr)->args),
                             [](Node* argument) {
                               if (IsA(argument, Const))
                                 return castNode(Const, argument)->constisnull;
                               return IsA(argument, Var) && castNode(Var, argument)->varattno < 0 &&
                                      (castNode(Var, argument)->varno == INNER_VAR ||
                                       castNode(Var, argument)->varno == OUTER_VAR);
                             });
}

void on_transaction(XactEvent event, void* /*unused*/) {
  if ((event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) && !notes.empty()) {
    elog(ERROR, "writes to a tracked table were not recorded");
  }
  if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE) {
    notes = {};
  }
}

void on_subtransaction(SubXactEvent event, SubTransactionId ending, SubTransactionId parent,
                       void* /*unused*/) {
  if (event == SUBXACT_EVENT_ABORT_SUB || event == SUBXACT_EVENT_COMMIT_SUB) {
    notes.end(ending, parent, event == SUBXACT_EVENT_ABORT_SUB);
  }
}

// Inline projections wait until all is recorded. If a handler then writes to a tracked table, that
// write is the only one in the list, and it alone gets the handler's cause and meta.
void record_notes(Cause cause) {
  if (notes.empty()) return;
  MemoryContext memory = pg::make_context("journal plain writes");
  // A context keeps its first block when it is reset. For many batches that block is large enough
  // for one, or malloc would return the memory to the kernel and fault it in again each time.
  const size_t first_block = notes.waiting().size() > 1024 ? size_t{2} << 20 : 0;
  MemoryContext scratch =
      AllocSetContextCreateInternal(memory, "journal recording", first_block,
                                    ALLOCSET_DEFAULT_INITSIZE, ALLOCSET_DEFAULT_MAXSIZE);
  const auto record_all = [&](Projections projections) {
    pg::Vector<projection::SeqRange> drawn;
    while (!notes.empty()) {
      const projection::SeqRange range =
          pg::in_context(scratch, [&] { return record_batch(projections, cause); });
      MemoryContextReset(scratch);
      if (range.through > 0) drawn.push_back(range);
    }
    return std::span<const projection::SeqRange>(drawn);
  };
  pg::in_context(memory, [&] {
    if (notes.waiting().size() == 1 || projection::is_projecting()) {
      record_all(Projections::run);
    } else {
      const pg::Texts kinds = kinds_waiting();
      stats::counting_refusals(kinds, [&] {
        projection::store_many_and_project(kinds, notes.waiting().size(),
                                           [&] { return record_all(Projections::left_to_caller); });
      });
    }
  });
  MemoryContextDelete(memory);
  notes.compact();
}

void note_every_row(Relation table, bool is_inserted) {
  if (table->rd_rel->relkind != RELKIND_RELATION) return;
  // DDL takes all that is committed, whatever the transaction's snapshot shows.
  CommandCounterIncrement();
  Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
  TableScanDesc scan = table_beginscan(table, snapshot, 0, nullptr);
  TupleTableSlot* slot = table_slot_create(table, nullptr);
  while (table_scan_getnextslot(scan, ForwardScanDirection, slot)) {
    CHECK_FOR_INTERRUPTS();
    Note note{RelationGetRelid(table)};
    (is_inserted ? note.after : note.before) = slot->tts_tid;
    notes.add(note);
  }
  ExecDropSingleTupleTableSlot(slot);
  table_endscan(scan);
  UnregisterSnapshot(snapshot);
}

}  // namespace

bool note_plain_write(FunctionCallInfo call, Oid table, ItemPointer before, ItemPointer after) {
  // A row that moves to another partition is a delete and an insert. PostgreSQL also evaluates the
  // clause for the update as a whole, which has no tuples of its own.
  if ((before != nullptr && !ItemPointerIsValid(before)) ||
      (after != nullptr && !ItemPointerIsValid(after))) {
    return false;
  }
  // Each statement has the clause anew, for each table that it writes.
  static bool recorded = true;
  static bool exempt = false;
  void*& verdict = call->flinfo->fn_extra;
  const bool is_first = verdict == nullptr;
  if (is_first) {
    if (!is_when_clause(*call->flinfo)) pg::deny("only the journal's triggers may note a write");
    verdict = is_exempt(table, before == nullptr) ? &exempt : &recorded;
  }
  if (verdict == &exempt) return is_first;
  notes.add({table, before != nullptr ? *before : ItemPointerData{},
             after != nullptr ? *after : ItemPointerData{}});
  return is_first;
}

// The note need not be the last: a rule's action writes after it, in the same statement.
void forget_own_write(TriggerEvent operation, store::RowLocation version) {
  const std::span<Note> waiting = notes.waiting();
  const auto own = std::find_if(waiting.rbegin(), waiting.rend(), [&](Note& note) {
    ItemPointer noted = operation == TRIGGER_EVENT_INSERT ? &note.after : &note.before;
    return note.table == version.table && ItemPointerIsValid(noted) &&
           ItemPointerEquals(noted, &version.tid);
  });
  if (own != waiting.rend()) notes.remove(*own);
}

bool has_plain_writes() { return !notes.empty(); }

void record_plain_writes() { record_notes(Cause::write); }

void record_truncate(Relation table) {
  note_every_row(table, false);
  record_plain_writes();
}

void record_migrated_partition(Relation table, Migrated migrated) {
  record_plain_writes();
  note_every_row(table, migrated == Migrated::in);
  record_notes(Cause::migration);
}

void watch_transactions_for_plain_writes() {
  RegisterXactCallback(on_transaction, nullptr);
  RegisterSubXactCallback(on_subtransaction, nullptr);
}

}  // namespace journal::write
