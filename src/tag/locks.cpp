#include "tag/locks.h"

#include "history/access.h"
#include "history/gate.h"
#include "pg/error.h"
#include "sequence/writers.h"
#include "tag/definition.h"

extern "C" {
#include <access/subtrans.h>
}

namespace journal::tag {
namespace {

using sequence::OpenTransaction;

// A tag is the same in every kind, so its gate belongs to no table.
constexpr Oid gate_scope = InvalidOid;

bool may_write(catalog::Kind& kind) {
  return history::Access(kind).has_any(kind.is_entity ? history::any_write : ACL_INSERT);
}

void wait_for(TransactionId transaction) {
  XactLockTableWait(transaction, nullptr, nullptr, XLTW_None);
}

// A writer of a matching event holds all of the tags, so nobody else is worth waiting for. Waiting
// for the subtransaction that took a tag ends when that is rolled back, and the event with it.
void wait_for_holder(pg::Texts tags, std::span<const OpenTransaction> writers) {
  TransactionId holder = InvalidTransactionId;
  TransactionId top = InvalidTransactionId;
  for (const std::string_view tag : tags) {
    holder = history::gate_holder(gate_scope, tag);
    if (!TransactionIdIsValid(holder)) return;
    const TransactionId before = std::exchange(top, SubTransGetTopmostTransaction(holder));
    if (TransactionIdIsValid(before) && before != top) return;
  }
  if (std::ranges::count(writers, top, &OpenTransaction::transaction) > 0) wait_for(holder);
}

void wait_for_writers_of(const catalog::Kind& kind, std::span<const OpenTransaction> writers) {
  LOCKTAG table;
  SET_LOCKTAG_RELATION(table, MyDatabaseId, kind.events.oid);
  int count = 0;
  VirtualTransactionId* lockers = GetLockConflicts(&table, ShareLock, &count);
  for (const OpenTransaction& writer : writers) {
    const auto is_writer = [&](const VirtualTransactionId& locker) {
      return VirtualTransactionIdEquals(locker, writer.virtual_id);
    };
    if (std::any_of(lockers, lockers + count, is_writer)) wait_for(writer.transaction);
  }
  pfree(lockers);
}

template <class Chosen>
void wait_by_kind(std::span<const Reach> reaches, std::span<const OpenTransaction> writers,
                  Chosen&& is_chosen) {
  if (writers.empty()) return;
  pg::Vector<const catalog::Kind*> done;
  for (const Reach& reach : reaches) {
    if (!reach.can_be_written || !is_chosen(reach) || std::ranges::count(done, reach.kind) > 0)
      continue;
    wait_for_writers_of(*done.push_back(reach.kind), writers);
  }
}

void wait_for_imports_among(std::span<const OpenTransaction> writers,
                            std::span<const Reach> reaches) {
  pg::Vector<OpenTransaction> imports;
  for (const OpenTransaction& writer : writers) {
    if (writer.has_drawn_ahead) imports.push_back(writer);
  }
  wait_by_kind(reaches, std::span(imports), [](const Reach&) { return true; });
}

}  // namespace

void hold(std::span<std::string_view> tags) {
  std::ranges::sort(tags);
  for (const std::string_view tag : std::span(tags.begin(), pg::unique(tags))) {
    CHECK_FOR_INTERRUPTS();
    history::hold_gate(gate_scope, tag);
  }
}

bool require_right_to_hold(std::string_view tag) {
  const Definition* exclusive = nullptr;
  for (const Definition& definition : definitions_of(tag)) {
    if (!definition.is_exclusive) continue;
    exclusive = &definition;
    catalog::Kind* kind = catalog::find_kind(definition.kind, catalog::Intent::read);
    if (kind != nullptr && may_write(*kind)) return true;
  }
  if (exclusive == nullptr) return false;
  pg::deny("permission denied to hold the tag \"%s\": the role may write none of its kinds",
           exclusive->name.data());
}

void require_right_to_hold(catalog::Kind& kind) {
  if (may_write(kind)) return;
  pg::deny("permission denied to hold the kind \"%s\": the role may not write it",
           kind.name.data());
}

void lock_tags(pg::Texts tags) {
  PreventCommandIfReadOnly("journal.lock_tags");
  AcceptInvalidationMessages();
  pg::Vector<std::string_view> exclusive;
  for (const std::string_view tag : tags) {
    CHECK_FOR_INTERRUPTS();
    if (require_right_to_hold(tag)) exclusive.push_back(tag);
  }
  hold(std::span(exclusive));
}

void wait_for_writers(std::span<const Reach> reaches, int64 through) {
  const std::span<const OpenTransaction> writers = sequence::open_writers_through(through);
  if (writers.empty()) return;
  pg::Texts last;
  for (const Reach& reach : reaches) {
    if (!reach.can_be_written || reach.exclusive_tags.empty()) continue;
    if (!std::ranges::equal(reach.exclusive_tags, last)) {
      wait_for_holder(last = reach.exclusive_tags, writers);
    }
  }
  wait_by_kind(reaches, writers, [](const Reach& reach) { return reach.exclusive_tags.empty(); });
  wait_for_imports_among(writers, reaches);
}

void wait_for_imports(std::span<const Reach> reaches, int64 through) {
  wait_for_imports_among(sequence::open_writers_through(through), reaches);
}

}  // namespace journal::tag
