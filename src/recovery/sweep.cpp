#include "recovery/sweep.h"

#include <bit>

#include "life/judge.h"
#include "pg/each_row.h"
#include "pg/transaction.h"
#include "recovery/overflow.h"
#include "recovery/states.h"
#include "store/events.h"

namespace journal::recovery {
namespace {

using catalog::Kind;
using store::Event;
using store::Field;

// The managed columns of each row that the current role sees.
template <class Visit>
void each_table_row(Kind& kind, Visit&& visit) {
  const std::span<const bool> managed = kind.part<fold::Program>().managed;
  StringInfo list = makeStringInfo();
  for (int i = 0; i < static_cast<int>(managed.size()); ++i) {
    const char* name = kind.table.column_name(i);
    appendStringInfo(list, "%s%s", i > 0 ? ", " : "", managed[i] ? quote_identifier(name) : "NULL");
  }
  pg::each_row(psprintf("SELECT %s FROM %s", list->data, pg::qualified_name(kind.table.oid)), {},
               [&](const Datum* values, const bool* nulls) {
                 visit(history::Row{const_cast<Datum*>(values), const_cast<bool*>(nulls), nullptr});
               });
}

// What all passes of one sweep share.
struct Shared : Sweep {
  Visit visit;
  bool checks_schemas;
  // Only these are read from the table and kept on disk.
  fold::Fields fields;
  TupleDesc event_columns;
  MemoryContext scratch;
  LogicalTapeSet* file;
};

TupleDesc first_columns(TupleDesc columns, int count) {
  TupleDesc first = CreateTemplateTupleDesc(count);
  for (int i = 1; i <= count; ++i) {
    TupleDescCopyEntry(first, static_cast<AttrNumber>(i), columns, static_cast<AttrNumber>(i));
  }
  return first;
}

class Pass {
 public:
  Pass(Shared& shared, int depth)
      : shared_(shared),
        kind_(shared.kind),
        depth_(depth),
        states_(kind_),
        overflow_(shared.file, depth) {}

  // `next(Event&)` gives the next event, or false.
  template <class Next>
  void take_events(Next&& next) {
    // One subtransaction, which writes nothing, lasts until a reducer fails. Scans and files must
    // outlive it, so they stay with the outer resource owner.
    ResourceOwner outer = CurrentResourceOwner;
    Entry* folding = nullptr;
    const auto fold_rest = [&](fold::Owner& owner) {
      ResourceOwner inner = std::exchange(CurrentResourceOwner, outer);
      Event event{};
      event.nulls.fill(true);
      while (next(event)) {
        CHECK_FOR_INTERRUPTS();
        folding = place(event);
        if (folding == nullptr) continue;
        CurrentResourceOwner = inner;
        if (!pg::in_context(shared_.scratch, [&] { return fold_in(owner, *folding, event); })) {
          states_.set_aside(*folding);
        }
        MemoryContextReset(shared_.scratch);
        CurrentResourceOwner = outer;
        folding = nullptr;
      }
      CurrentResourceOwner = inner;
    };
    MemoryContext errors = pg::make_context("journal sweep errors");
    while (ErrorData* error = pg::in_context(
               errors, [&] { return pg::attempt([&] { fold::as_owner(kind_, fold_rest); }); })) {
      if (folding == nullptr || pg::is_transient(*error)) pg::raise_again(error);
      states_.set_aside(*std::exchange(folding, nullptr));
      MemoryContextReset(errors);
    }
    MemoryContextDelete(errors);
  }

  void take_row(const history::Row& row) {
    const Datum id = kind_.key.id_of(row.values).text_datum;
    const uint32 hash = States::hash(id);
    if (Entry* entry = states_.find(id, hash)) return visit(*entry, &row);
    if (!overflowing_) return shared_.visit({id, nullptr, &row});
    Partition& partition = overflow_.partition_of(hash);
    partition.tape->write(kind_.table.columns, row.values, row.nulls);
    ++partition.rows;
  }

  // Visits the histories that no row has come for, then sweeps what overflowed.
  void finish() {
    for (size_t position = 0; Entry* entry = states_.next_entry(position);) {
      if (!entry->visited) in_scratch([&] { visit(*entry, nullptr); });
    }
    states_.free();
    for (const Partition& partition : overflow_.partitions()) {
      if (partition.tape != nullptr) partition.tape->rewind();
    }
    for (const Partition& partition : overflow_.partitions()) {
      if (partition.tape != nullptr) sweep_partition(partition);
    }
  }

 private:
  template <class Body>
  void in_scratch(Body&& body) {
    CHECK_FOR_INTERRUPTS();
    pg::in_context(shared_.scratch, body);
    MemoryContextReset(shared_.scratch);
  }

  // The entry to fold the event into; null if the event needs no folding in this pass.
  Entry* place(const Event& event) {
    // A long id may have been stored compressed.
    const Datum id = PointerGetDatum(DatumGetTextPP(event[Field::entity_id]));
    const uint32 hash = States::hash(id);
    Entry* entry = states_.find(id, hash);
    if (entry == nullptr && !overflowing_) {
      entry = states_.add(id, hash);
      overflowing_ = states_.is_full();
    }
    if (entry == nullptr) {
      Partition& partition = overflow_.partition_of(hash);
      partition.tape->write(shared_.event_columns, event.values.data(), event.nulls.data());
      ++partition.events;
    } else {
      shared_.progress.advance();
    }
    if (id != event[Field::entity_id]) pfree(DatumGetPointer(id));
    return entry != nullptr && !entry->set_aside ? entry : nullptr;
  }

  bool fold_in(fold::Owner& owner, Entry& entry, Event event) {
    if (states_.is_overgrown()) return false;
    if (shared_.verifies) {
      const Position previous = std::exchange(entry.position, Position::of(event));
      if (!entry.position.may_follow(previous)) return false;
    }
    if (entry.replayed.version == 0) states_.start(entry);
    event.set(Field::data, JsonbPGetDatum(event.data()));
    if (shared_.checks_schemas && misfit(kind_, event)) return false;
    const Datum stored_type = event[Field::type];
    if (entry.replayed.add(owner, states_.fold(), event) != fold::Fault::none) return false;
    return !shared_.checks_schemas || event[Field::type] == stored_type || !misfit(kind_, event);
  }

  void visit(Entry& entry, const history::Row* row) const {
    entry.visited = true;
    shared_.visit({entry.id(), entry.set_aside ? nullptr : &entry.replayed, row});
  }

  void sweep_partition(Partition partition) {
    check_stack_depth();
    Pass pass(shared_, depth_ + 1);
    pass.take_events([&](Event& event) {
      if (partition.events == 0) return false;
      --partition.events;
      partition.tape->read(shared_.event_columns, event.values.data(), event.nulls.data());
      return true;
    });
    for (; partition.rows > 0; --partition.rows) {
      in_scratch([&] {
        const history::Row row = history::Row::blank(kind_);
        partition.tape->read(kind_.table.columns, row.values, row.nulls);
        pass.take_row(row);
      });
    }
    partition.tape->close();
    pass.finish();
  }

  Shared& shared_;
  Kind& kind_;
  int depth_;
  States states_;
  Overflow overflow_;
  // Once set it stays, or a history could be split between memory and disk.
  bool overflowing_ = false;
};

void take_stored_events(Pass& pass, const Shared& shared) {
  store::EventScan scan = store::Events(shared.kind).all();
  scan.only(shared.fields);
  if (shared.report_damage != nullptr) scan.past_damage(*shared.report_damage);
  pass.take_events([&](Event& event) {
    while (const Event* stored = scan.next()) {
      if (!fold::Until{.time = shared.until}.is_before(*stored)) {
        event = *stored;
        return true;
      }
      shared.progress.advance();
    }
    return false;
  });
  scan.close();
}

}  // namespace

std::optional<schema::Violation> misfit(Kind& kind, const Event& event) {
  const catalog::EventType* type = kind.find_type(event.type());
  if (type == nullptr || type->schema == nullptr) return std::nullopt;
  return schema::check(*kind.schema_of(*type), event.data());
}

void Sweep::run(Visit visit) const {
  if (access.row_security_active()) {
    progress.begin("replaying rows");
    each_table_row(kind, [&](const history::Row& row) {
      visit({kind.key.id_of(row.values).text_datum, nullptr, verifies ? &row : nullptr});
      progress.advance();
    });
    return life::each_id_shown_without_row(kind, access, [&](Datum id) {
      visit({id, nullptr, nullptr});
      progress.advance();
    });
  }

  const bool has_schemas = std::ranges::any_of(
      kind.types, [](const catalog::EventType& type) { return type.schema != nullptr; });
  constexpr fold::Fields position = fold::Fields{1} << static_cast<int>(Field::seq) |
                                    fold::Fields{1} << static_cast<int>(Field::recorded_at);
  Shared shared{*this, visit, verifies && has_schemas,
                fold::fields_folded(kind, until) | (verifies ? position : 0)};
  shared.event_columns = first_columns(
      store::event_columns(), std::min<int>(std::bit_width(shared.fields), store::field_count));
  shared.scratch = pg::make_context("journal sweep");
  progress.begin("folding events", store::Events(kind).estimated_count());
  Pass pass(shared, 0);
  take_stored_events(pass, shared);
  if (verifies && kind.has_table()) {
    pg::as_role(kind.owner, pg::Sandbox::all_rows, [&] {
      pg::set_search_path(pg::safe_search_path);
      each_table_row(kind, [&](const history::Row& row) { pass.take_row(row); });
    });
  }
  pass.finish();
  if (shared.file != nullptr) LogicalTapeSetClose(shared.file);
  MemoryContextDelete(shared.scratch);
}

}  // namespace journal::recovery
